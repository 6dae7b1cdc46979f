"""The log at a glance: a histogram, a row for each agent, and who is stuck or unanswered."""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

from dgxlens.records import Entry, Outcome, Query
from dgxlens.records.health import Unanswered
from dgxlens.records.window import AgentRow, Bucket, Histogram
from dgxlens.store import paging, tallies
from dgxlens.store.database import from_micros, scalar, to_micros
from dgxlens.store.tallies import Scope

MOST_BUCKETS = 500
_SECOND, _MINUTE, _HOUR = 10**6, 60 * 10**6, 3600 * 10**6
_ROUND_WIDTHS = [
    *(count * unit for unit in (_SECOND, _MINUTE) for count in (1, 2, 5, 10, 20, 30)),
    *(count * _HOUR for count in (1, 2, 3, 6, 12)),
]
_LAST_MOMENT = 253_402_300_799 * _SECOND  # of the year 9999
_FAILURES = (Outcome.FAILED, Outcome.INTERRUPTED)
# A POST that names no model, to a route of no API.
_STRAY = "ifnull(status, 0) IN (401, 403, 404, 405) AND model IS NULL AND path NOT LIKE '%/v1%'"


def histogram(db: sqlite3.Connection, query: Query, buckets: int, minutes_east: int) -> Histogram:
    edges = _edges(db, query, buckets, minutes_east * _MINUTE)
    counted = tallies.count(db, tallies.scope_of(query), query, edges, "outcome")
    notes = ("The counts leave the search for text out.",) if query.grep else ()
    return Histogram(buckets=_buckets(_moments(edges), (row[:3] for row in counted)), notes=notes)


def agents(db: sqlite3.Connection, window: Query, buckets: int, limit: int) -> list[AgentRow]:
    """The busiest first."""
    edges = _edges(db, window, buckets)
    parts, totals, tokens = defaultdict(list), Counter[str](), Counter[str]()
    for scope, sign in ((Scope.EXCHANGES, 1), (Scope.PROBES, -1)):
        counted = tallies.count(db, scope, window, edges, "agent, outcome", ours=False)
        for slot, agent, outcome, count, used, *_ in counted:
            parts[agent].append((slot, outcome, sign * count))
            totals[agent] += sign * count
            tokens[agent] += int(used)
    rows, moments = [], _moments(edges)
    for agent in sorted(+totals, key=lambda agent: (-totals[agent], agent))[:limit]:
        over_time = _buckets(moments, parts[agent])
        latest = "SELECT max(started) FROM exchanges WHERE agent = ? AND started < ?"
        row = AgentRow(
            agent=agent,
            total=totals[agent],
            wrong=sum(bucket.wrong for bucket in over_time),
            failed=sum(bucket.failed for bucket in over_time),
            unjudged=sum(bucket.unjudged for bucket in over_time),
            tokens=tokens[agent],
            last_seen=from_micros(scalar(db, latest, agent, edges[-1])),
            buckets=over_time,
        )
        rows.append(row)
    return rows


def unanswered(db: sqlite3.Connection, since: datetime) -> list[Unanswered]:
    """The latest first. A client that left once its reply had begun was being answered."""
    of_agents = f"""
        outcome <> 'ok' AND outcome IN ('failed', 'interrupted', 'refused', 'abandoned')
        AND started >= :since AND NOT probe AND {tallies.NOT_OURS} AND NOT ({_STRAY})
        AND (outcome <> 'abandoned' OR first_token IS NULL)
    """
    rows = db.execute(
        f"""
        WITH lost AS (
            SELECT agent, outcome, started, duration FROM exchanges WHERE {of_agents}
        ), served AS (
            SELECT agent, (
                SELECT started FROM exchanges WHERE agent = lost.agent AND started <= :now
                    AND NOT probe AND +outcome IN ('ok', 'wrong', 'unjudged')
                ORDER BY started DESC LIMIT 1
            ) AS at FROM lost GROUP BY agent
        )
        SELECT agent, outcome, count(*), sum(started > ifnull(at, 0)), max(started),
            max((started > ifnull(at, 0)) * duration), at IS NOT NULL
        FROM lost JOIN served USING (agent) GROUP BY agent, outcome ORDER BY max(started) DESC
        """,
        {"since": to_micros(since), "now": time.time_ns() // 1000},
    )
    return [
        Unanswered(
            agent=agent,
            outcome=Outcome(outcome),
            count=count,
            in_a_row=in_a_row,
            last_at=from_micros(last),
            longest_ms=longest / 1000,
            was_served=bool(was_served),
        )
        for agent, outcome, count, in_a_row, last, longest, was_served in rows
    ]


def stuck(db: sqlite3.Connection, since: datetime, limit: int) -> list[Entry]:
    """The last turn of each conversation that was still circling then, the newest first."""
    rows = db.execute(
        f"""
        SELECT e.id FROM findings AS f CROSS JOIN exchanges AS e ON e.id = f.exchange
        WHERE kind = 'stuck' AND f.started >= ? AND {tallies.NOT_OURS} AND NOT EXISTS (
            SELECT 1 FROM exchanges AS later
            WHERE later.conversation = e.conversation AND later.id > e.id AND +later.agent = e.agent
                AND +later.outcome IN ('ok', 'wrong')
        ) GROUP BY +e.conversation ORDER BY max(f.started) DESC LIMIT ?
        """,
        (to_micros(since), limit),
    ).fetchall()
    found = (paging.select_one(db, row) for (row,) in rows)
    return [paging.entry(row) for row in found if row]


def _edges(db: sqlite3.Connection, query: Query, buckets: int, offset: int = 0) -> list[int]:
    """Of about this many buckets: never more than one over, and perhaps half as many."""
    latest = scalar(db, "SELECT max(started) FROM exchanges") or 0  # the clock may have been ahead
    until = to_micros(query.until) if query.until else max(time.time_ns() // 1000, latest + 1)
    earliest = "SELECT min(started) FROM exchanges"
    since = to_micros(query.since) if query.since else scalar(db, earliest) or until
    since, until = max(since, 0), min(until, _LAST_MOMENT)
    if since >= until:
        return []
    least = (until - since) // max(1, min(buckets, MOST_BUCKETS))
    least -= least // 1000  # "the last day" is a day and a moment by the time that it gets here
    whole_days = least + -least % (24 * _HOUR)
    width = next((width for width in _ROUND_WIDTHS if width >= least), whole_days)
    return [since, *range(since - (since + offset) % width + width, until, width), until]


def _moments(edges: list[int]) -> list[datetime]:
    return [from_micros(edge) for edge in edges]


def _buckets(edges: list[datetime], counts: Iterable[tuple[int, str, int]]) -> tuple[Bucket, ...]:
    buckets = tuple(Bucket(since=since, until=until) for since, until in pairwise(edges))
    for slot, outcome, count in counts:
        bucket = buckets[slot]
        bucket.total += count
        if outcome in _FAILURES:
            bucket.failed += count
        elif outcome == Outcome.WRONG:
            bucket.wrong += count
        elif outcome == Outcome.UNJUDGED:
            bucket.unjudged += count
    return buckets
