"""Findings in groups: of one log, and of several."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from dgxlens.records import Finding, Pattern, Query, Trend
from dgxlens.store.database import from_micros, scalar, to_micros
from dgxlens.store.ids import exchange_id
from dgxlens.store.selection import ANY_FINDING, conditions

DAYS = 14
_DAY = 86_400 * 10**6
_MARKED_CHANGE = 1.5  # times as many, and at least three more or fewer


def patterns(db: sqlite3.Connection, query: Query) -> list[Pattern]:
    end = to_micros(min(filter(None, (query.until, datetime.now(UTC)))))
    where, values = conditions(replace(query, finding=None, pattern=None))
    kind = None if query.finding == ANY_FINDING else query.finding
    for column, wanted in (("kind", kind), ("pattern", query.pattern)):
        if wanted is not None:
            where += f" AND f.{column} = ?"
            values.append(wanted)
    # Each part is one agent's share of one day.
    parts = db.execute(
        f"""
        WITH parts AS (
            SELECT pattern, agent, min(max(0, (? - f.started) / {_DAY}), {DAYS}) AS age,
                count(*) AS count, sum(muted) AS muted,
                min(f.started) AS first, max(f.started) AS last, max(f.rowid) AS example
            FROM findings AS f CROSS JOIN exchanges AS e ON e.id = f.exchange
            WHERE {where} GROUP BY pattern, agent, age
        )
        SELECT agent, age, count, parts.muted, first, last, runs.name, number, json
        FROM parts CROSS JOIN findings AS f ON f.rowid = example
            CROSS JOIN (SELECT id, run, number FROM exchanges) AS e ON e.id = f.exchange
            CROSS JOIN runs ON runs.id = run
        """,
        (end, *values),
    )
    whole = merged(_part(*part) for part in parts)
    return in_order(_with_trend(each, is_new=_began(db, each) > end - _DAY) for each in whole)


def merged(parts: Iterable[Pattern]) -> list[Pattern]:
    """Join those of one name. A pattern is new only if it is new everywhere."""
    by_name = defaultdict(list)
    for part in parts:
        by_name[part.name].append(part)
    return in_order(map(_joined, by_name.values()))


def in_order(found: Iterable[Pattern]) -> list[Pattern]:
    """The new ones first, and then by how lately each began."""
    return sorted(found, key=lambda each: (each.trend is Trend.NEW, each.first_seen), reverse=True)


def _part(
    agent: str,
    age: int,
    count: int,
    muted: int,
    first: int,
    last: int,
    run: str,
    number: int,
    stored: str,
) -> Pattern:
    finding = msgspec.json.decode(stored, type=Finding)
    return Pattern(
        name=finding.pattern,
        kind=finding.kind,
        count=count,
        muted=muted,
        agents=(agent,),
        first_seen=from_micros(first),
        last_seen=from_micros(last),
        trend=Trend.STEADY,
        days=tuple(count * (day == age) for day in reversed(range(DAYS))),
        example=exchange_id(run, number),
        finding=finding,
    )


def _joined(parts: Sequence[Pattern]) -> Pattern:
    joined = replace(
        max(parts, key=lambda part: part.last_seen),
        count=sum(part.count for part in parts),
        muted=sum(part.muted for part in parts),
        agents=tuple(sorted({agent for part in parts for agent in part.agents})),
        first_seen=min(part.first_seen for part in parts),
        days=tuple(map(sum, zip(*(part.days for part in parts), strict=False))),
    )
    return _with_trend(joined, is_new=all(part.trend is Trend.NEW for part in parts))


def _began(db: sqlite3.Connection, pattern: Pattern) -> int:
    """In the whole log, whatever the window."""
    return int(scalar(db, "SELECT min(started) FROM findings WHERE pattern = ?", pattern.name))


def _with_trend(pattern: Pattern, *, is_new: bool) -> Pattern:
    before, latest = pattern.days[-2:]
    fewer, more = sorted((before, latest))
    if is_new or not latest:
        trend = Trend.NEW if is_new else Trend.QUIET
    elif fewer and (more < fewer * _MARKED_CHANGE or more - fewer < 3):
        trend = Trend.STEADY
    else:
        trend = Trend.RISING if latest > before else Trend.FALLING
    return replace(pattern, trend=trend)
