"""`dgxlens erase`: remove an agent's, a window's or a text's records from the disk, for good.

It needs at least one filter; `--until now` matches everything. The exchanges
and their replays go from the store, its indexes, the spool and the sidecar's
metrics, which takes free space of twice the store's size. It warns of all that
it had to leave, such as exchanges that were still under way, and never reaches
backups, exports, traces or Prometheus. A later request that repeats erased text
still holds it, so erase a secret with `--grep`.
"""

import argparse
import sys
from datetime import UTC, datetime

from msgspec.structs import asdict, replace

from dgxlens.cli import flags, sources
from dgxlens.cli.answers import Answer
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.operations.storage import erase_exchanges
from dgxlens.recorder.erasure import Receipt
from dgxlens.records import Query
from dgxlens.records.phrases import clock
from dgxlens.text.terminal import as_json, counted, line, note, say

_FOR_EVER = datetime(9999, 1, 1, tzinfo=UTC)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_arguments(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    query = flags.query_of(args)
    if query == Query():
        raise UserError("say what to erase, as with --agent or --since. `--until now` is all.")
    if (args.until or "").strip().lower() == "now":  # also what a wrong clock has dated later
        query = replace(query, until=_FOR_EVER)
    with sources.opened(args) as fleet:
        if not args.yes:
            _confirm(sum(1 for _ in Answer(Fleet(fleet.sidecars), query, None).oldest_first()))
        for sidecar, receipt in fleet.each(lambda sidecar: sidecar.call(erase_exchanges, query)):
            _report(sidecar.name, receipt, args.format)
        return fleet.exit_status


def _report(name: str, receipt: Receipt, output: str) -> None:
    if output == "json":
        say(as_json({"log": name, **asdict(receipt)}))
    else:
        say(line(f"{name}: erased {counted(receipt.erased, 'exchange')}"))
    if not receipt.rewritten:
        note(
            "warning: the store could not be rewritten, so parts of them may remain on the disk."
            " Free twice the store's size, and erase again."
        )
    if receipt.still_open:
        under_way = counted(receipt.still_open, "exchange")
        note(f"warning: {under_way} had not ended. Erase again if they might match.")
    if receipt.unsearched:
        note(f"warning: {counted(receipt.unsearched, 'exchange')} could not be searched whole")
    for file in receipt.not_reached:
        note(f"warning: {file} in the data folder may hold them too. Delete it.")
    if receipt.still_named_in:
        files = ", ".join(receipt.still_named_in)
        note(f"these records in the data folder are kept, and still name what was erased: {files}")
    if receipt.last_backup:
        latest = clock(receipt.last_backup, None)
        note(f"warning: backups are not erased from. The latest was taken at {latest}.")


def _confirm(matching: int) -> None:
    doomed = counted(matching, "exchange")
    if not sys.stdin.isatty():
        raise UserError(f"this would erase {doomed} for good. Add --yes to do so.")
    print(f"Erase {doomed} for good? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("nothing was erased.")
