"""`dgxlens backup`: one moment of a log and its folder's records, while the sidecar runs.

A backup is one SQLite file, which `--data` can read. It holds the log,
incidents, pins, mutes, verdicts, heartbeats and the action log, and no token.
It has the exact bytes of every body, secrets included. With `--no-bodies`, the
other exchanges keep their line in the log and their findings, with the
evidence.
"""

import argparse
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from dgxlens.cli import flags, sources
from dgxlens.cli.answers import Answer
from dgxlens.client import LocalClient, SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.operations.storage import BackupRequest, back_up
from dgxlens.records import Query
from dgxlens.text.terminal import counted, line, note, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a new file; --data reads it")
    parser.add_argument(
        "--no-bodies", action="store_true", help="keep only the bodies that pins and incidents need"
    )
    parser.add_argument(
        "--keep",
        type=flags.number_from(1, 10_000),
        metavar="N",
        help="FILE is a folder: name the backup by its time, and keep the latest N there",
    )
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    file, request = args.file, BackupRequest(args.no_bodies)
    with sources.opened(args) as fleet:
        sidecar = fleet.only("a backup holds one host's log")
        try:
            if args.keep:
                file = _add_to_folder(sidecar, request, args.file, args.keep)
            else:
                sidecar.call(back_up, request, output=file)
        except OSError as error:
            wanted = "a folder" if args.keep else "a new file"
            raise UserError(f"cannot write {file}: {error.strerror}. Name {wanted}.") from None
    say(line(f"wrote {file}, {file.stat().st_size:,} bytes"))
    with LocalClient(file) as copy:
        Answer(Fleet([copy]), Query(), None).say_what_it_covers()
        held = Counter(name.partition("/")[0] for name in copy.folder.log.backup_files() or ())
    note(
        f"it holds {counted(held['incidents'], 'incident')} and {counted(held['pins'], 'pin')},"
        f" {counted(held['heartbeats'], 'heartbeat')}, and no token"
    )
    if not held["actions.jsonl"]:  # it would have this very backup
        note("warning: this sidecar's backups lack mutes, verdicts, heartbeats and the action log")
    return 0


def _add_to_folder(sidecar: SidecarClient, request: BackupRequest, folder: Path, keep: int) -> Path:
    """An older backup goes only once the new one is whole."""
    kind = "no-bodies" if request.no_bodies else "whole"
    draft = folder / f".{kind}.part"
    draft.unlink(missing_ok=True)
    sidecar.call(back_up, request, output=draft)
    new = draft.rename(folder / f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S}Z.sqlite")
    others = sorted(set(folder.glob(f"{kind}-{'[0-9]' * 8}T*Z.sqlite")) - {new}, reverse=True)
    for old in others[keep - 1 :]:
        old.unlink()
    return new
