"""`dgxlens patterns`: findings in groups, the new ones first.

A pattern is the findings that share a kind, a cause and a signature, such as
the marker that leaked. It has the same name on every host, and
`dgxlens log --pattern NAME` lists its exchanges. Probes and replays count only
when `--agent` names them.

The trend is about the window's last 24 hours. A pattern is `new` if they hold
its first finding in the whole log, and `quiet` if they hold none. It is
`rising` or `falling` if they differ markedly from the 24 hours before, and
otherwise `steady`.
"""

import argparse
from collections.abc import Iterator
from datetime import tzinfo

from msgspec.structs import replace

from dgxlens.cli import flags, sources
from dgxlens.cli.answers import Answer
from dgxlens.client.fleet import Fleet
from dgxlens.operations.findings import list_patterns, refuse_an_unknown_kind
from dgxlens.records import Pattern, Query, Trend
from dgxlens.store.patterns import merged
from dgxlens.text.terminal import (
    BOLD,
    RED,
    as_json,
    clock,
    counted,
    line,
    note,
    paint,
    say,
    took,
)
from dgxlens.text.transcript import explanation, field

_MOST_NAMES = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_arguments(parser, grep=False)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    query, zone = flags.query_of(args), flags.zone_of(args)
    with sources.opened(args) as fleet:
        patterns = merged(_of_each_log(fleet, query))
        for pattern in patterns:
            for row in [as_json(pattern)] if args.format == "json" else _rows(pattern, zone):
                say(row)
        if not patterns:
            refuse_an_unknown_kind(query)
            note("no finding matches")
        Answer(fleet, query, zone).say_what_it_covers()
        return fleet.exit_status


def _of_each_log(fleet: Fleet, query: Query) -> Iterator[Pattern]:
    for sidecar, found in fleet.call(list_patterns, query):
        hosts = (sidecar.name,) if fleet.several else ()
        yield from (replace(pattern, hosts=hosts) for pattern in found.patterns)


def _some_of(names: tuple[str, ...]) -> str:
    others = len(names) - _MOST_NAMES
    return line(", ".join(names[:_MOST_NAMES]) + (f" and {others:,} more" * (others > 0)))


def _rows(pattern: Pattern, zone: tzinfo | None) -> Iterator[str]:
    count = counted(pattern.count, "finding") + (f", {pattern.muted:,} muted" * bool(pattern.muted))
    is_alarming = pattern.trend in (Trend.NEW, Trend.RISING) and not pattern.finding.is_advice
    trend = paint(pattern.trend, RED if is_alarming else None)
    yield f"{paint(line(pattern.name), BOLD)}  {trend}  {count}"
    if pattern.hosts:
        yield from field("hosts", _some_of(pattern.hosts))
    yield from field("agents", _some_of(pattern.agents))
    yield from field("first seen", clock(pattern.first_seen, zone))
    yield from field("last seen", clock(pattern.last_seen, zone))
    yield from field("last 7 days", " ".join(f"{count:,}" for count in pattern.days[-7:]))
    if pattern.lost_ms_a_day:
        yield from field("costs", f"about {took(pattern.lost_ms_a_day)} a day")
    yield from field("example", pattern.example)
    yield from explanation(pattern.finding, zone)
    yield ""
