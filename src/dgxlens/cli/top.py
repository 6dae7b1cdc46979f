"""`dgxlens top`: who uses the server, and where its time goes.

It shows each agent's requests, tokens, share of cached tokens, waits and cost.
On a terminal it renews itself until Ctrl-C. A cost of `$4.10 + 3 unknown`
leaves out three exchanges whose provider, model or tokens are not known.
"""

import argparse
import shutil
import sys
import time

from dgxlens.cli import flags, sources
from dgxlens.cli.answers import Answer
from dgxlens.client.fleet import Fleet
from dgxlens.operations.speed import LoadsRequest, list_loads
from dgxlens.records import Query
from dgxlens.records.speed import Load, by_day, joined
from dgxlens.records.times import EXAMPLES
from dgxlens.text.loads import KEY, table, tables_by_day
from dgxlens.text.terminal import DIM, as_json, clock, note, paint, say

_REFRESH_SECONDS = 2
_CLEAR = "\x1b[H\x1b[2J"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    since = f"from this time on: {EXAMPLES} (default: %(default)s)"
    parser.add_argument("--since", metavar="T", default="24h", help=since)
    parser.add_argument("--until", metavar="T", help="up to this time")
    parser.add_argument("--agent", type=flags.given_text, metavar="A", help="only this agent")
    parser.add_argument(
        "--upstream", type=flags.given_text, metavar="NAME", help="only this upstream"
    )
    parser.add_argument("--daily", action="store_true", help="for each day apart, in UTC")
    parser.add_argument("--once", action="store_true", help="print once, also on a terminal")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    is_once = args.once or args.until or args.daily
    is_live = sys.stdout.isatty() and args.format == "text" and not is_once
    window = flags.window_of(args)
    with sources.opened(args) as fleet:
        while is_live:
            _draw(fleet, args)
            time.sleep(_REFRESH_SECONDS)
        loads = _loads(fleet, window, args)
        rows = tables_by_day(loads) if args.daily else table(loads)
        for row in map(as_json, loads) if args.format == "json" else rows:
            say(row)
        if not loads:
            note("no agent has called in this window")
        elif args.format == "text":
            note(" ".join(KEY))
        Answer(fleet, window, flags.zone_of(args)).say_what_it_covers()
        return fleet.exit_status


def _draw(fleet: Fleet, args: argparse.Namespace) -> None:
    window, zone = flags.window_of(args), flags.zone_of(args)
    rows = list(table(_loads(fleet, window, args))) or ["No agent has called."]
    title = f"Since {clock(window.since, zone)}. Ctrl-C ends it." if window.since else ""
    room = max(2, shutil.get_terminal_size().lines - len(KEY) - 6)
    say("\n".join([_CLEAR + title, *rows[:room], "", *(paint(row, DIM) for row in KEY)]))
    Answer(fleet, window, zone).say_what_it_covers()


def _loads(fleet: Fleet, window: Query, args: argparse.Namespace) -> list[Load]:
    request = LoadsRequest(window.since, window.until, args.agent, args.upstream, args.daily)
    loads = [load for _, found in fleet.call(list_loads, request) for load in found.loads]
    return [load for day in by_day(loads).values() for load in day] if args.daily else joined(loads)
