"""`dgxlens report`: say that a check of an exchange passed or failed, or list what was said.

A client that checks what an agent did can report the result, which alerts only
if the budget has a rule on `report:NAME`. With no ID the command lists the
latest reports, and the options choose among them.
"""

import argparse
import heapq
from datetime import UTC, datetime, tzinfo

from dgxlens.cli import flags, sources
from dgxlens.client.fleet import Fleet
from dgxlens.errors import NotFound, UserError
from dgxlens.operations.budget import add_report, list_reports
from dgxlens.records.report import Report, Result
from dgxlens.records.times import moment_of
from dgxlens.text.terminal import RED, as_json, clock, note, print_columns, say

_DETAIL_SHOWN = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, text = parser.add_argument, flags.given_text
    add(
        "id",
        nargs="?",
        type=text,
        metavar="ID",
        help="the reply's id, its X-Request-Id, or the id in the log",
    )
    add("--check", type=text, metavar="NAME", help="what was checked, such as read-back")
    add("--result", choices=[each.value for each in Result], help="how the check came out")
    add("--detail", type=text, default=None, metavar="TEXT", help="kept with the report")
    add("--agent", type=text, metavar="A", help="list only this agent's")
    add("--since", metavar="T", help="list those from this time on")
    add("-n", "--limit", type=int, default=100, metavar="N", help="at most 1,000 (default: 100)")
    add("--format", choices=("text", "json"), default="text")
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    zone = flags.zone_of(args)
    if args.id and not (args.check and args.result):
        raise UserError("add --check NAME and --result pass|fail. `dgxlens show ID` reads them.")
    with sources.opened(args) as fleet:
        reports = _send(fleet, args) if args.id else _latest(fleet, args, zone)
        if args.format == "json":
            for report in reports:
                say(as_json(report))
        elif reports:
            _print(reports, zone)
        return fleet.exit_status


def _send(fleet: Fleet, args: argparse.Namespace) -> list[Report]:
    detail = args.detail or ""
    fields = {"exchange": args.id, "check": args.check, "result": args.result, "detail": detail}
    claim = add_report.validated(fields)
    unknown, queued = UserError("no host could be asked."), False
    for sidecar in fleet.sidecars:
        with fleet.excusing(sidecar):
            try:
                if report := sidecar.call(add_report, claim).report:
                    return [report]
                queued = True
            except NotFound as error:
                unknown = error
    if not queued:
        raise unknown
    note("the report is queued: it waits for the recorder, or for its exchange to end")
    return []


def _latest(fleet: Fleet, args: argparse.Namespace, zone: tzinfo | None) -> list[Report]:
    since = args.since and moment_of(args.since, datetime.now(UTC), zone)
    wanted = {"agent": args.agent, "check": args.check and args.check.lower(), "since": since}
    query = list_reports.validated(wanted | {"result": args.result, "limit": args.limit})
    found = [each for _, listed in fleet.call(list_reports, query) for each in listed.reports]
    if not found:
        note("no report matches")
    return heapq.nlargest(query.limit, found, key=lambda report: report.at)[::-1]


def _print(reports: list[Report], zone: tzinfo | None) -> None:
    print_columns(
        ["TIME", "ID", "AGENT", "CHECK", "RESULT", "DETAIL"],
        [
            [clock(r.at, zone), r.exchange, r.agent, r.check, r.result, r.detail[:_DETAIL_SHOWN]]
            for r in reports
        ],
        [RED if report.result is Result.FAIL else None for report in reports],
    )
