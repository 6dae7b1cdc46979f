"""`dgxlens report`: say that a check of an exchange passed or failed, or list what was said."""

import argparse
import heapq
from datetime import UTC, datetime, tzinfo
from typing import TypeVar

import msgspec
from msgspec import Struct

from dgxlens.cli import flags, sources
from dgxlens.cli.sources import Source, Sources
from dgxlens.cli.text.terminal import RED, as_json, clock, note, print_columns, say
from dgxlens.errors import NotFound, UserError
from dgxlens.recorder.report_queue import hand_in
from dgxlens.records.report import Acknowledgement, Claim, Report, ReportQuery, Reports, Result
from dgxlens.records.times import moment_of
from dgxlens.web.local import LocalLog

_Record = TypeVar("_Record", bound=Struct)
_DETAIL_SHOWN = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no ID it lists the latest reports, and the flags choose among them."
    add, text = parser.add_argument, flags.given_text
    add("id", nargs="?", type=text, metavar="ID", help="the reply's, the request's or the log's")
    add("--check", type=text, metavar="NAME", help="what was checked, such as read-back")
    add("--result", choices=[each.value for each in Result])
    add("--detail", type=text, default=None, metavar="TEXT", help="kept with the report")
    add("--agent", type=text, metavar="A")
    add("--since", metavar="T")
    add("-n", "--limit", type=int, default=100, metavar="N", help="at most 1,000 (default: 100)")
    add("--format", choices=("text", "json"), default="text")
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    zone = flags.zone_of(args)
    if args.id and not (args.check and args.result):
        raise UserError("add --check NAME and --result pass|fail. `dgxlens show ID` reads them.")
    with sources.opened(args) as opened:
        reports = _send(opened, args) if args.id else _latest(opened, args, zone)
        if args.format == "json":
            for report in reports:
                say(as_json(report))
        elif reports:
            _print(reports, zone)
        return opened.exit_status


def _send(opened: Sources, args: argparse.Namespace) -> list[Report]:
    detail = args.detail or ""
    claim = _valid(Claim, exchange=args.id, check=args.check, result=args.result, detail=detail)
    unknown, queued = UserError("no host could be asked."), False
    for log in opened.logs:
        with opened.excusing(log):
            try:
                if report := _hand_in(log, claim).report:
                    return [report]
                queued = True
            except NotFound as error:
                unknown = error
    if not queued:
        raise unknown
    note("the report is queued: it waits for the recorder, or for its exchange to end")
    return []


def _hand_in(log: Source, claim: Claim) -> Acknowledgement:
    if not isinstance(log, LocalLog):
        return log.ask(Acknowledgement, "POST", "/reports", body=claim)
    if not log.data.is_dir():
        raise UserError(f"{log.data} is a backup, which is never changed.")
    return hand_in(log.data, claim, "local")


def _latest(opened: Sources, args: argparse.Namespace, zone: tzinfo | None) -> list[Report]:
    since = args.since and moment_of(args.since, datetime.now(UTC), zone)
    wanted = {"agent": args.agent, "check": args.check and args.check.lower(), "since": since}
    query, found = _valid(ReportQuery, result=args.result, limit=args.limit, **wanted), []
    for log in opened.logs:
        with opened.excusing(log):
            if isinstance(log, LocalLog):
                found += log.reports(query)
            else:
                found += log.ask(Reports, "GET", "/reports", params=query).reports
    if not found:
        note("no report matches")
    return heapq.nlargest(query.limit, found, key=lambda report: report.at)[::-1]


def _valid(shape: type[_Record], **fields: object) -> _Record:
    try:
        return msgspec.convert(fields, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"bad argument: {error}".replace("$.", "")) from None


def _print(reports: list[Report], zone: tzinfo | None) -> None:
    print_columns(
        ["TIME", "ID", "AGENT", "CHECK", "RESULT", "DETAIL"],
        [
            [clock(r.at, zone), r.exchange, r.agent, r.check, r.result, r.detail[:_DETAIL_SHOWN]]
            for r in reports
        ],
        [RED if report.result is Result.FAIL else None for report in reports],
    )
