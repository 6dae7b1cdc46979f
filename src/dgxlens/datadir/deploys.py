"""The deploy history, as the sidecar finds it beside its `--deployment` file."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from dgxlens.datadir.json_files import decode_record
from dgxlens.errors import UserError
from dgxlens.records import Deployment
from dgxlens.records.rollout import Deploy, DeployHistory, RolloutMarker

_Record = TypeVar("_Record")


class _Schedule(msgspec.Struct):
    verify_interval_seconds: int


def history_beside(deployment_file: Path) -> DeployHistory:
    unread: list[str] = []

    def content(path: Path) -> bytes:
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            unread.append(f"{path.name}: {error.strerror}")
            return b""

    def decoded(text: bytes, shape: type[_Record], place: str) -> _Record | None:
        if not text.strip():
            return None
        try:
            return decode_record(text, shape, place)
        except UserError as error:
            unread.append(str(error))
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
