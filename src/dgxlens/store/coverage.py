"""Which part of a window the log can speak for."""

import sqlite3
import time
from collections.abc import Iterator
from datetime import datetime

from dgxlens.records import Coverage, Gap
from dgxlens.store.database import fact, from_micros, scalar, to_micros

NOT_RUNNING = "not-running"


def coverage(
    db: sqlite3.Connection, since: datetime | None, until: datetime | None, live: datetime | None
) -> Coverage:
    """`live` is the moment up to which a recorder now at work has taken everything in."""
    host = scalar(db, "SELECT host FROM runs WHERE host <> '' ORDER BY seen DESC") or ""
    runs = db.execute("SELECT started, seen FROM runs ORDER BY started").fetchall()
    if not runs:
        return Coverage(host=host)
    known = [*db.execute("SELECT since, until, reason, lost FROM gaps"), *_between(runs)]
    first = min([runs[0][0], *(gap[0] for gap in known)])
    first = max(first, fact(db, "horizon") or 0, to_micros(since) if since else 0)
    last = max(*(seen for _, seen in runs), to_micros(live) if live else 0)
    last = min(last, time.time_ns() // 1000, to_micros(until) if until else last)
    if first > last:
        return Coverage(host=host)
    gaps = [
        Gap(since=from_micros(began), until=from_micros(ended), reason=reason, lost=lost)
        for began, ended, reason, lost in sorted(known, key=lambda gap: gap[0])
        if began <= last and ended >= first
    ]
    return Coverage(host=host, since=from_micros(first), until=from_micros(last), gaps=tuple(gaps))


def _between(runs: list[tuple[int, int]]) -> Iterator[tuple[int, int, str, None]]:
    """When no relay ran. In a redeploy the runs overlap, and leave none."""
    watched_until = runs[0][1]
    for started, seen in runs[1:]:
        if started > watched_until:
            yield watched_until, started, NOT_RUNNING, None
        watched_until = max(watched_until, seen)
