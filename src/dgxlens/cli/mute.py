"""`dgxlens mute`: keep one kind of finding from alerting for one agent, or list the mutes.

A mute is for one kind of finding and one agent, and needs a reason and an end.
A muted finding raises no alert, but is still recorded, spends the budget and
can make an outcome `wrong`. With no KIND the command lists the mutes.

    dgxlens mute truncated --agent titler --reason "cut on purpose" --until 30d
"""

import argparse
from datetime import UTC, datetime

from msgspec.structs import asdict

from dgxlens.cli import flags, sources
from dgxlens.client import SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.findings import UnmuteRequest, add_mute, list_mutes, remove_mute
from dgxlens.records import Mute, Query
from dgxlens.records.times import moment_of
from dgxlens.store import Order
from dgxlens.text.terminal import as_json, clock, line, note, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", nargs="?", type=flags.given_text, metavar="KIND", help="a kind of finding")
    add("--agent", type=flags.given_text, metavar="A", help="as `dgxlens log` names it")
    add("--reason", type=flags.given_text, metavar="TEXT", help="kept with each muted finding")
    add("--until", metavar="T", help="when it ends: 12h, 7d or 2027-01-31")
    add("--remove", action="store_true", help="end it now")
    add("--format", choices=("text", "json"), default="text")
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    kind, zone = args.kind and flags.kind_named(args.kind), flags.zone_of(args)
    _require_flags(args)
    with sources.opened(args) as fleet:
        if args.remove:
            _remove(fleet, kind, args.agent)
        elif kind:
            until = moment_of(args.until, datetime.now(UTC), zone, ahead=True)
            _add(fleet, Mute(kind=kind, agent=args.agent, reason=args.reason, until=until))
        listed = _in_force(fleet)
        listed = [(sidecar, mute) for sidecar, mute in listed if args.agent in (None, mute.agent)]
        for sidecar, mute in listed:
            whose = f"{sidecar.name}: " if fleet.several else ""
            text = f"{mute.kind} is muted for {mute.agent} until {clock(mute.until, zone)}"
            as_text = line(f"{whose}{text}: {mute.reason}")
            say(
                as_json({"log": sidecar.name, **asdict(mute)}) if args.format == "json" else as_text
            )
        if not listed:
            note(f"nothing is muted for {args.agent}" if args.agent else "nothing is muted")
        return fleet.exit_status


def _require_flags(args: argparse.Namespace) -> None:
    if not args.kind and (args.remove or args.reason or args.until):
        raise UserError("name the kind of finding: dgxlens mute KIND --agent A ...")
    needed = ["agent"] if args.remove else ["agent", "reason", "until"] if args.kind else []
    if missing := [f"--{flag}" for flag in needed if not getattr(args, flag)]:
        raise UserError(f"add {' and '.join(missing)}. A mute has an agent, a reason and an end.")


def _in_force(fleet: Fleet) -> list[tuple[SidecarClient, Mute]]:
    answers = fleet.call(list_mutes, Nothing())
    return [(sidecar, mute) for sidecar, in_force in answers for mute in in_force.mutes]


def _add(fleet: Fleet, mute: Mute) -> None:
    if not mute.holds_at(datetime.now(UTC)):
        raise UserError("--until has passed. Give a length such as 7d, or a day to come.")
    fleet.call(add_mute, mute)
    if not any(fleet.entries(Query(agent=mute.agent), Order.NEWEST, 1)):
        note(f"warning: the log has no agent named {mute.agent} so far")


def _remove(fleet: Fleet, kind: str, agent: str) -> None:
    if not any((each.kind, each.agent) == (kind, agent) for _, each in _in_force(fleet)):
        raise UserError(f"{kind} is not muted for {agent}. `dgxlens mute` lists the mutes.")
    fleet.call(remove_mute, UnmuteRequest(kind, agent))
