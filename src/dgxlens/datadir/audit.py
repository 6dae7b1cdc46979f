"""`DIR/actions.jsonl`: who did what, for everything that is more than a query.

An action is written when it begins and again when it ends, so one that a crash cut short is still
there. The file is not in the store: it outlives an erasure and a restore, and waits for no lock.
What was refused has a file of its own, so that no reader can push an action out.
"""

import getpass
import logging
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dgxlens.datadir.json_files import decode_up_to, hand_over, sole_writer_of
from dgxlens.errors import UserError

FILE_NAME = "actions.jsonl"
OLDER_FILE_NAME = "actions.1.jsonl"
REFUSALS_FILE_NAME = "refusals.jsonl"
OLDER_REFUSALS_FILE_NAME = "refusals.1.jsonl"
REFUSED = "refused"
FORMAT = 1
MAX_FILE_BYTES = 4 << 20  # of each of the two
MAX_REFUSALS_FILE_BYTES = 1 << 20
LONGEST_TEXT = 500

log = logging.getLogger(__name__)


class Action(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    at: datetime
    by: str  # a token's name, or local:USER for someone who has the data folder
    what: str
    detail: str = ""
    result: str = "unfinished"  # or done, failed or refused


@dataclass
class AuditResult:
    """For an action that can fail without raising."""

    failed: bool = False


@contextmanager
def logged(
    data: Path, what: str, detail: str = "", *, by: str | None = None
) -> Iterator[AuditResult]:
    """Around an action. `detail` should name things, and never quote a prompt."""
    action, attempt = _begun(what, detail, by or local_user()), AuditResult()
    _append(data, action)
    try:
        yield attempt
    except BaseException:
        attempt.failed = True
        raise
    finally:
        _append(data, replace(action, result="failed" if attempt.failed else "done"))


def refused(data: Path, what: str, detail: str = "", *, by: str) -> None:
    _append(data, replace(_begun(what, detail, by), result=REFUSED))


def latest(data: Path, limit: int = 100, by: str | None = None) -> list[Action]:
    """The newest first."""
    actions = {
        action.id: action
        for name in (OLDER_FILE_NAME, FILE_NAME, OLDER_REFUSALS_FILE_NAME, REFUSALS_FILE_NAME)
        for action in _read(data / name)
        if by in (None, action.by)
    }
    return newest(actions.values(), limit)


def newest(actions: Iterable[Action], limit: int) -> list[Action]:
    """Refusals get half of the places at most, unless actions leave them more."""
    every = sorted(actions, key=lambda action: action.at, reverse=True)
    room = max(limit // 2, limit - sum(action.result != REFUSED for action in every))
    surplus = set([action.id for action in every if action.result == REFUSED][room:])
    return [action for action in every if action.id not in surplus][:limit]


def local_user() -> str:
    try:
        return f"local:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user has no name
        return f"local:{os.getuid()}"


def _begun(what: str, detail: str, by: str) -> Action:
    return Action(
        id=secrets.token_hex(8),
        at=datetime.now(UTC),
        by=_shortened(by),
        what=_shortened(what),
        detail=_shortened(detail),
    )


def _append(data: Path, action: Action) -> None:
    """A full disk must not keep anyone from the erasure that would free it."""
    path, older, most = data / FILE_NAME, data / OLDER_FILE_NAME, MAX_FILE_BYTES
    if action.result == REFUSED:
        path, older = data / REFUSALS_FILE_NAME, data / OLDER_REFUSALS_FILE_NAME
        most = MAX_REFUSALS_FILE_BYTES
    if not data.is_dir():  # a backup
        return
    try:
        with sole_writer_of(path):
            if path.exists() and path.stat().st_size >= most:
                path.replace(older)
            flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
            with open(os.open(path, flags, 0o600), "ab") as file:
                hand_over(path)
                torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
                file.write((b"\n" if torn else b"") + msgspec.json.encode(action) + b"\n")
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        log.error("cannot write %s: %s. It lacks %r", path, error.strerror, action)


def _read(path: Path) -> Iterator[Action]:
    try:
        lines = path.read_bytes().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    for line in lines:
        with suppress(ValueError):  # torn by a crash or a full disk
            yield decode_up_to(FORMAT, line, Action, path)


def _shortened(text: str) -> str:
    return text[:LONGEST_TEXT].encode(errors="replace").decode()
