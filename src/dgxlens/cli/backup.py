"""`dgxlens backup`: one moment of a log, as a file, while the sidecar runs."""

import argparse
from collections import Counter
from pathlib import Path

from dgxlens.cli import sources
from dgxlens.cli.answers import Answer
from dgxlens.cli.text.terminal import counted, line, note, say
from dgxlens.client import LocalClient
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.storage import back_up
from dgxlens.records import Query


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a new file; --data reads it")
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with sources.opened(args) as fleet:
        sidecar = fleet.only("a backup holds one host's log")
        try:
            sidecar.call(back_up, Nothing(), output=args.file)
        except OSError as error:
            raise UserError(
                f"cannot write {args.file}: {error.strerror}. Name a new file."
            ) from None
    say(line(f"wrote {args.file}, {args.file.stat().st_size:,} bytes"))
    with LocalClient(args.file) as copy:
        Answer(Fleet([copy]), Query(), None).say_what_it_covers()
        _say_what_else_it_holds(copy.folder.log.enclosures())
    return 0


def _say_what_else_it_holds(files: dict[str, bytes] | None) -> None:
    if files is None:
        note(
            "warning: left out are the data folder's incidents/, pins/ and holds/. Copy those too."
        )
    else:
        held = Counter(name.partition("/")[0] for name in files)
        note(
            f"it holds {counted(held['incidents'], 'incident')} and {counted(held['pins'], 'pin')}"
        )
    note("the data folder's other files are left out: mutes, verdicts, heartbeats, actions, tokens")
