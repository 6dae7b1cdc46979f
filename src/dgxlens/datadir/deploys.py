"""The deploy history, as the sidecar finds it beside its `--deployment` file."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from dgxlens.datadir.json_files import format_of
from dgxlens.datadir.whereabouts import SidecarAddress
from dgxlens.errors import UserError
from dgxlens.records import Deployment
from dgxlens.records.rollout import Deploy, DeployHistory, RolloutMarker

FORMAT = 1
_Record = TypeVar("_Record")


class _Schedule(msgspec.Struct):
    verify_interval_seconds: int


def deploy_history(data: Path) -> DeployHistory:
    """Empty for a sidecar that no playbook deployed. Never raises: see `unread`."""
    try:
        deployment_file = SidecarAddress.read(data).deployment_file
    except UserError as error:
        return DeployHistory(unread=(str(error),))
    return history_beside(Path(deployment_file)) if deployment_file else DeployHistory()


def history_beside(deployment_file: Path) -> DeployHistory:
    unread: list[str] = []

    def content(path: Path) -> bytes:
        try:
            return path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except FileNotFoundError:
            return b""
        except OSError as error:
            unread.append(f"{path.name}: {error.strerror}")
            return b""

    def decoded(text: bytes, shape: type[_Record], place: str) -> _Record | None:
        if not text.strip():
            return None
        try:
            if (found := format_of(text)) > FORMAT:
                raise ValueError(f"format {found} is newer than this dgxlens. Upgrade it")
            return msgspec.json.decode(text, type=shape)
        except (ValueError, RecursionError) as error:
            unread.append(f"{place}: {error}")
            return None

    def record(name: str, shape: type[_Record]) -> _Record | None:
        return decoded(content(deployment_file.with_name(name)), shape, name)

    lines = content(deployment_file.with_name("deploys.jsonl")).splitlines()
    deploys = [decoded(line, Deploy, f"deploys.jsonl:{n}") for n, line in enumerate(lines, 1)]
    live = record(deployment_file.name, Deployment)
    marker = record("rollout.json", RolloutMarker)
    schedule = record("schedule.json", _Schedule)
    is_alive = marker and marker.expires_at.astimezone(UTC) > datetime.now(UTC)
    return DeployHistory(
        live=live,
        deploys=tuple(filter(None, reversed(deploys))),
        under_way=marker if is_alive else None,
        verify_interval_seconds=(schedule.verify_interval_seconds or None) if schedule else None,
        unread=tuple(unread),
    )
