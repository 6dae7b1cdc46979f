"""The admin's care of the store: check it, back it up, and erase from it."""

import time
from contextlib import closing
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dgxlens.datadir import DataDir, backup_files
from dgxlens.datadir.recorder_lock import RecorderLock
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Caller, Nothing, Right, operation
from dgxlens.recorder.erasure import Receipt, collect_receipt, place_order
from dgxlens.records import Query
from dgxlens.store import Checked

ERASE_PATIENCE_SECONDS = 600


class CheckRequest(Struct):
    cursor: str | None = None


@operation("GET /check", Right.ADMIN, audited=False)
def check_store(data: DataDir, caller: Caller, request: CheckRequest) -> Checked:
    """Part of a check of every stored body, and of the file."""
    return data.log.check(request.cursor)


@operation("GET /backup", Right.ADMIN, media_type="application/vnd.sqlite3")
def back_up(data: DataDir, caller: Caller, request: Nothing) -> Path:
    """The store as one file."""
    if caller.output is None:
        raise UserError("a backup is a file. Take it with `dgxlens backup FILE`.")
    backup_files.back_up(data.path, data.log, caller.output)
    return caller.output


@operation("DELETE /exchanges", Right.ADMIN)
def erase_exchanges(data: DataDir, caller: Caller, request: Query) -> Receipt:
    """Erase what the filters match, for good."""
    if replace(request, hide_own=False) == Query() or request.grep is not None:
        raise UserError("say what to erase by window, agent or another filter, but not by text.")
    stall_seconds = data.log.stall_seconds()
    try:
        order = place_order(data.path, request)
    except OSError as error:
        raise UserError(f"cannot ask the recorder to erase: {error}") from None
    deadline = time.monotonic() + ERASE_PATIENCE_SECONDS
    while (receipt := collect_receipt(data.path, order)) is None:
        if time.monotonic() > deadline:
            raise UserError("the erasure has not ended yet. The recorder will finish it by itself.")
        if not data.health().recorder_alive:
            _stand_in_for_recorder(data.path, stall_seconds)
        time.sleep(0.1)
    return receipt


def _stand_in_for_recorder(folder: Path, stall_seconds: float | None) -> None:
    from dgxlens.detect.context import STALL_SECONDS
    from dgxlens.recorder.retention import Retention
    from dgxlens.recorder.session import Session

    with closing(RecorderLock(folder)) as lock:
        if lock.acquire():
            for_ever, limit = Retention(days=0, max_size=0), stall_seconds or STALL_SECONDS
            with closing(Session(folder, for_ever, lock, limit)) as session:
                while session.round() or session.erasing:
                    lock.beat()
                    time.sleep(0.05)
                lock.beat()
