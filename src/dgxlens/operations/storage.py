"""The admin's care of the store: check it, back it up, restore it, and erase from it."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from dgxlens.datadir import DataDir, backup_files
from dgxlens.datadir.recorder_lock import RecorderLock
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Caller, Right, operation
from dgxlens.recorder import restoring
from dgxlens.recorder.erasure import Receipt, collect_receipt, place_order
from dgxlens.records import Coverage, Query
from dgxlens.store import Checked, Log, StoreError

PATIENCE_SECONDS = 600
PIECE_BYTES = 720 << 10  # in base64 it still fits a request's body

_T = TypeVar("_T")


class CheckRequest(Struct):
    cursor: str | None = None


class BackupRequest(Struct):
    no_bodies: bool = False


class Piece(Struct, forbid_unknown_fields=True):
    offset: Annotated[int, Meta(ge=0)]
    content: Annotated[bytes, Meta(max_length=PIECE_BYTES)]


class Received(Struct):
    size: int


class RestoreRequest(Struct, forbid_unknown_fields=True):
    sha256: str  # of all the pieces


@operation("GET /check", Right.ADMIN, audited=False)
def check_store(data: DataDir, caller: Caller, request: CheckRequest) -> Checked:
    """Part of a check of every stored body, and of the file."""
    checked = data.log.check(request.cursor)
    if any(damage.id is None for damage in checked.damage):
        data.report_damage()
    return checked


@operation("GET /backup", Right.ADMIN, media_type="application/vnd.sqlite3")
def back_up(data: DataDir, caller: Caller, request: BackupRequest) -> Path:
    """The store and the folder's records, as one file."""
    if caller.output is None:
        raise UserError("a backup is a file. Take it with `dgxlens backup FILE`.")
    backup_files.back_up(data, caller.output, bodies=not request.no_bodies)
    return caller.output


@operation("POST /restore/pieces", Right.ADMIN, audited=False)
def add_piece(data: DataDir, caller: Caller, request: Piece) -> Received:
    """Take the next piece of a backup that is to be restored."""
    restoring.receive(data.path, request.offset, request.content)
    return Received(request.offset + len(request.content))


@operation("POST /restore", Right.ADMIN)
def restore_backup(data: DataDir, caller: Caller, request: RestoreRequest) -> Coverage:
    """Put the backup whose pieces have come in the store's place."""

    def is_done() -> bool:
        with suppress(StoreError):
            if not restoring.is_waiting(data.path):
                with Log(data.path) as log:
                    return log.backup_files() is None
        return False

    data.close()
    restoring.make_ready(data.path, request.sha256)
    _wait_for_recorder(data, "restore", is_done)
    return data.log.coverage(None, None)


@operation("DELETE /exchanges", Right.ADMIN)
def erase_exchanges(data: DataDir, caller: Caller, request: Query) -> Receipt:
    """Erase what the filters match, for good."""
    is_blank = request.grep is not None and not request.grep.strip()  # which is in every text
    if replace(request, hide_own=False) == Query() or is_blank:
        raise UserError("say what to erase: a window, an agent, some text or another filter.")
    last_row = data.log.last_row()
    data.close()
    try:
        order = place_order(data.path, request, last_row)
    except OSError as error:
        raise UserError(f"cannot ask the recorder to erase: {error}") from None
    receipt = _wait_for_recorder(data, "erasure", lambda: collect_receipt(data.path, order))
    what = back_up.described({})
    backups = (
        each for each in data.audit.latest(10**6) if (each.what, each.result) == (what, "done")
    )
    return replace(receipt, last_backup=next((each.at for each in backups), None))


def _wait_for_recorder(data: DataDir, job: str, result: Callable[[], _T | None]) -> _T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (done := result()):
        if time.monotonic() > deadline:
            raise UserError(f"the {job} has not ended yet. The recorder will finish it by itself.")
        if not data.health().recorder_alive:
            _stand_in_for_recorder(data.path)
        time.sleep(0.1)
    return done


def _stand_in_for_recorder(folder: Path) -> None:
    from dgxlens.detect.context import STALL_SECONDS
    from dgxlens.recorder.retention import Retention
    from dgxlens.recorder.session import Session

    with closing(RecorderLock(folder)) as lock:
        if lock.acquire():
            if restoring.is_waiting(folder):
                restoring.take_over(folder)
            with Log(folder) as log:
                limit = log.stall_seconds() or STALL_SECONDS
            with closing(Session(folder, Retention(days=0, max_size=0), lock, limit)) as session:
                while session.round() or session.erasing:
                    lock.beat()
                    time.sleep(0.05)
                lock.beat()
