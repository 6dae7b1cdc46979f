"""`dgxlens restore`: bring a backup back, whether or not the sidecar runs.

Name the log to replace with `--data`, `--host` or `--url`. The file is on this
machine, and is checked before anything changes. The sidecar may be running, and
traffic flows meanwhile. What came after the backup shows as a gap, and what was
erased after it comes back. `dgxlens manual backup` has the details.
"""

import argparse
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dgxlens.cli import sources
from dgxlens.client import LocalClient, SidecarClient
from dgxlens.errors import UserError
from dgxlens.operations.server import ActionsRequest, list_actions
from dgxlens.operations.storage import (
    PIECE_BYTES,
    Piece,
    RestoreRequest,
    add_piece,
    erase_exchanges,
    restore_backup,
)
from dgxlens.recorder.restoring import NOT_A_BACKUP
from dgxlens.records import Coverage, Query
from dgxlens.records.phrases import clock, span
from dgxlens.store import Log, Order, StoreError
from dgxlens.store.copying import LEFT_OUT
from dgxlens.text.terminal import as_json, line, note, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="as `dgxlens backup` wrote it")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    saved, lacks_bodies = _look_at(args.file)
    with _target(args) as sidecar:
        covered = sidecar.call(restore_backup, RestoreRequest(_send(args.file, sidecar)))
        actions = sidecar.call(list_actions, ActionsRequest(limit=10_000)).actions
    lost = next((gap for gap in reversed(covered.gaps) if gap.reason == "restored"), None)
    if args.format == "json":
        say(as_json({"log": sidecar.name, "restored": saved, "lost": lost}))
    else:
        say(line(f"{sidecar.name}: restored {args.file}"))
    if lost:
        note(f"the log has a gap after the backup: {span(lost.since, lost.until, None)}")
    if lacks_bodies:
        note("warning: this backup has no bodies, so the log now lacks its prompts and replies")
    note("any earlier log is kept beside it; `dgxlens manual backup` shows how to go back to that")
    for action in actions:
        if action.what == erase_exchanges.described({}) and lost and action.at > lost.since:
            note(f"warning: the erasure of {clock(action.at, None)} is undone: {action.detail}")
    return 0


def _look_at(file: Path) -> tuple[Coverage, bool]:
    """What it covers, and whether it was taken without bodies."""
    if not file.is_file() or not file.stat().st_size:
        raise UserError(f"{file} is empty, or not a file. Name one that `dgxlens backup` wrote.")
    if Path(f"{file}-wal").exists() and Path(f"{file}-wal").stat().st_size:
        raise UserError(f"{file} is a store in use. Copy it with `dgxlens backup` first.")
    try:
        with Log(file) as log:
            latest = (log.exchange(one.id) for one in log.page(Query(), Order.NEWEST, 10).exchanges)
            omitted = {one.request_body.omitted for one in latest}
            return log.coverage(None, None), LEFT_OUT.omitted in omitted
    except StoreError as error:
        if error.problem != "store-damaged":
            raise
        raise UserError(f"{file}: {NOT_A_BACKUP}.") from None


@contextmanager
def _target(args: argparse.Namespace) -> Iterator[SidecarClient]:
    """A folder need not be there yet, and its store may be damaged."""
    if folder := sources.folder_of(args):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot make the folder {folder}: {error.strerror}.") from None
        with LocalClient(folder) as local:
            yield local
    elif args.host or args.url:
        with sources.opened(args) as fleet:
            yield fleet.only("a backup holds one server's log")
    else:
        raise UserError("say whose log this replaces: --data DIR, --host NAME or --url URL.")


def _send(file: Path, sidecar: SidecarClient) -> str:
    """Returns its SHA-256."""
    digest, offset = hashlib.sha256(), 0
    with file.open("rb") as opened:
        while content := opened.read(PIECE_BYTES):
            offset = sidecar.call(add_piece, Piece(offset, content)).size
            digest.update(content)
    return digest.hexdigest()
