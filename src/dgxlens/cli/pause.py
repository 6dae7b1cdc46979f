"""`dgxlens pause`: refuse the requests of an agent, client or conversation, or list the pauses.

The caller's open streams are cut, and its requests get an error with the
reason, which clients do not retry. A pause outlasts a restart. With no agent,
client or conversation, the command lists the pauses.

Only a pause by client binds a caller that lies about its name. Many agents are
named only in the body, so during a pause a request waits for the recorder to
say who sent it. If that takes too long it passes, and is cut once its sender is
known. A client whose bodies are not recorded always passes, unless the header
or the path names it.
"""

import argparse
from datetime import UTC, datetime
from ipaddress import ip_address
from itertools import islice

from msgspec.structs import asdict

from dgxlens.cli import flags, sources
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.pauses import add_pause, as_logged, list_pauses
from dgxlens.records import Query
from dgxlens.records.pause import PauseRequest, Target
from dgxlens.records.times import moment_of
from dgxlens.store import Order
from dgxlens.text.terminal import as_json, clock, line, note, say

_LATEST = 50  # exchanges, which show whether callers have keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choice(parser, required=False)
    add = parser.add_argument
    add("--for", dest="length", metavar="D", help="such as 30m or 2d; else until it is resumed")
    add("--reason", type=flags.given_text, metavar="TEXT", help="the refused client is told it")


def add_choice(parser: argparse.ArgumentParser, *, required: bool) -> None:
    add = parser.add_mutually_exclusive_group(required=required).add_argument
    add("--agent", type=flags.given_text, metavar="A", help="as `dgxlens log` names it")
    add("--client", type=flags.given_text, metavar="C", help="a key's name, or an address")
    add("--conversation", type=flags.given_text, metavar="ID", help="a conversation's id")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def chosen(args: argparse.Namespace) -> Target:
    return as_logged(Target(agent=args.agent, client=args.client, conversation=args.conversation))


def run(args: argparse.Namespace) -> int:
    is_an_order = any((args.agent, args.client, args.conversation, args.reason, args.length))
    order = _order(args) if is_an_order else None
    with sources.opened(args) as fleet:
        if order:
            fleet.call(add_pause, order)
            _warn_of_a_typo(fleet, order)
        return show(fleet, args)


def _warn_of_a_typo(fleet: Fleet, target: Target) -> None:
    whose = Query(agent=target.agent, client=target.client, conversation=target.conversation)
    if any(fleet.entries(whose, Order.NEWEST, 1)):
        return
    latest = islice(fleet.entries(Query(hide_own=True), Order.NEWEST, _LATEST), _LATEST)
    if _is_an_address(target.client) and not all(_is_an_address(it.client) for _, it in latest):
        note("this holds for every key that is used from there. The log has only the keys' names.")
    else:
        note(line(f"warning: the log has nothing of {target.subject} so far"))


def _is_an_address(client: str | None) -> bool:
    try:
        return bool(ip_address(client or ""))
    except ValueError:
        return False


def show(fleet: Fleet, args: argparse.Namespace) -> int:
    answers, zone = fleet.call(list_pauses, Nothing()), flags.zone_of(args)
    listed = [(sidecar, pause) for sidecar, answer in answers for pause in answer.pauses]
    for sidecar, pause in listed:
        whose = f"{sidecar.name}: " if fleet.several else ""
        until = clock(pause.until, zone) if pause.until else "it is resumed"
        text = f"{whose}{pause.subject} is paused by {pause.by} until {until}. {pause.reason}"
        record = {"log": sidecar.name, **asdict(pause)}
        say(as_json(record) if args.format == "json" else line(text.rstrip()))
    if not listed:
        note("nothing is paused")
    return fleet.exit_status


def _order(args: argparse.Namespace) -> PauseRequest:
    now, until = datetime.now(UTC), None
    if args.length is not None:
        until = moment_of(args.length, now, flags.zone_of(args), ahead=True)
        if until <= now:
            raise UserError("--for must be a length of time, such as 30m or 2d.")
    return PauseRequest(**asdict(chosen(args)), reason=args.reason or "", until=until)
