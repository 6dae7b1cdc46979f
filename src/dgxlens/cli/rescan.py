"""`dgxlens rescan`: run today's detectors over the stored log.

Run it after an upgrade. It rewrites findings and outcomes while the sidecar
runs, raises no alert, changes no metric, and is safe to stop and to repeat.
With `--data` this command's detectors judge, and otherwise the sidecar's, so
deploy first.

An exchange without bodies keeps its findings, as does one on which a detector
fails; the latter makes the exit status 2. `tool-vanished` and
`thinking-inactive` need an agent's whole history, so they are judged only with
no filter but `--agent`.
"""

import argparse

from msgspec.structs import asdict

from dgxlens.cli import flags, sources
from dgxlens.cli.answers import Answer
from dgxlens.operations.findings import RescanRequest, rescan_exchanges
from dgxlens.records import Rescanned
from dgxlens.text.terminal import as_json, counted, line, note, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run", action="store_true", help="say what would change, and leave it"
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_arguments(parser, grep=False)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    query, faults = flags.query_of(args), False
    with sources.opened(args) as fleet:
        request = RescanRequest(**asdict(query), dry_run=args.dry_run)
        for sidecar, tally in fleet.each(lambda sidecar: sidecar.call(rescan_exchanges, request)):
            if args.format == "json":
                say(as_json({"log": sidecar.name, "dry_run": args.dry_run, **asdict(tally)}))
            else:
                _report(sidecar.name, tally, args.dry_run)
            _warn(tally)
            faults |= bool(tally.faults)
        Answer(fleet, query, flags.zone_of(args)).say_what_it_covers()
        return fleet.exit_status or 2 * faults


def _report(name: str, tally: Rescanned, dry_run: bool) -> None:
    changes = {"added": tally.added, "removed": tally.removed, "revised": tally.revised}
    ending = "" if any(changes.values()) else ", and nothing has changed"
    say(line(f"{name}: {counted(tally.exchanges, 'exchange')} rescanned{ending}"))
    for verb, by_kind in changes.items():
        for kind, count in sorted(by_kind.items()):
            say(line(f"  {kind}: {count:,} {'would be ' if dry_run else ''}{verb}"))


def _warn(tally: Rescanned) -> None:
    if tally.unreadable:
        unreadable = counted(tally.unreadable, "exchange")
        note(f"warning: {unreadable} could not be judged: a body is damaged or not stored")
    for kind, count in tally.faults.items():
        note(f"warning: the detector of {kind} failed on {counted(count, 'exchange')}")
    if tally.left_alone:
        kinds = " and ".join(tally.left_alone)
        note(f"{kinds} were left alone: they need an agent's whole history")
