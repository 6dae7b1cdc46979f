"""Find a signal in the log."""

import hashlib
import heapq
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from operator import attrgetter

from dgxlens.datadir import DataDir
from dgxlens.records import Entry, Finding, Pattern, Query
from dgxlens.records.incident import Incident, Signal, State
from dgxlens.records.own import is_own
from dgxlens.store import Log, Order

MOST_KEPT = 1000  # of an incident's exchanges, beside its first and its originals
_PAGE = 200
_extent = attrgetter("first_seen", "last_seen", "count")


def signal_of(finding: Finding, agent: str | None) -> Signal:
    likeness = _likeness_of(finding)
    return Signal(kind=finding.kind, pattern=finding.pattern, likeness=likeness, agent=agent)


def finding_of(entry: Entry, signal: Signal) -> Finding | None:
    return next((finding for finding in entry.findings if _is(finding, signal)), None)


def covers(signal: Signal, other: Signal) -> bool:
    is_as_wide = signal.likeness in (None, other.likeness) and signal.agent in (None, other.agent)
    return signal.kind == other.kind and is_as_wide


def incident_of(
    pattern: Pattern, incidents: Sequence[Incident], among: Iterable[Pattern] = ()
) -> Incident | None:
    """The one that speaks for all of the pattern, and not for one of its agents alone.

    A fix is proven by a rerun with no fault of any kind. So it also speaks for a pattern that came
    with its own `among` these, as a leak brings its tokens along.
    """
    signal = signal_of(pattern.finding, pattern.agents[0] if len(pattern.agents) == 1 else None)
    own = (each for each in incidents if each.signal and covers(each.signal, signal))
    theirs = (incident_of(each, incidents) for each in among if _extent(each) == _extent(pattern))
    fixed = (each for each in theirs if each and each.state is State.FIXED)
    return next(chain(own, fixed), None) if incidents else None


def sightings(
    log: Log, signal: Signal, order: Order, since: datetime | None = None
) -> Iterator[Entry]:
    """In the agents' traffic, which dgxlens's own is no part of."""
    queries = [Query(finding=signal.kind, agent=signal.agent, since=since)]
    if signal.likeness:  # by the index of patterns, past any number of others of its kind
        names = (pattern.name for pattern in patterns_of(log, signal, since))
        queries = [Query(pattern=name, agent=signal.agent, since=since) for name in names]
    parts = (_entries(log, query, order) for query in queries)
    merged = heapq.merge(*parts, key=lambda entry: entry.started_at, reverse=order is Order.NEWEST)
    return (entry for entry in merged if not is_own(entry.agent))


def seen_since(log: Log, signal: Signal, since: datetime) -> Entry | None:
    """The first sighting from then on that is not muted. With none, it costs one quick query."""
    if any(each.count > each.muted for each in patterns_of(log, signal, since)):
        for entry in sightings(log, signal, Order.OLDEST, since):
            if (finding := finding_of(entry, signal)) and finding.muted is None:
                return entry
    return None


def patterns_of(log: Log, signal: Signal, since: datetime | None) -> list[Pattern]:
    found = log.patterns(Query(finding=signal.kind, agent=signal.agent, since=since))
    return [pattern for pattern in found if _is(pattern.finding, signal)]


def keep_exchanges(data: DataDir, worked: Incident) -> None:
    """Exempt them from retention. A dismissed incident lets its own go."""
    ids: set[str] = set()
    if worked.signal and worked.state is not State.DISMISSED:
        first = islice(sightings(data.log, worked.signal, Order.OLDEST), 1)
        latest = islice(sightings(data.log, worked.signal, Order.NEWEST), MOST_KEPT)
        ids.update(entry.id for entry in (*first, *latest))
        ids.update(name for each in worked.rounds if each.query for name in each.query.originals)
        ids.update(name for each in worked.rounds if each.rerun for name in each.rerun.replies)
    data.hold(f"incident-{worked.id}", sorted(ids))


def _entries(log: Log, query: Query, order: Order) -> Iterator[Entry]:
    page = log.page(query, order, _PAGE)
    yield from page.exchanges
    while page.next:
        page = log.page(query, order, _PAGE, page.next)
        yield from page.exchanges


def _likeness_of(finding: Finding) -> str:
    return hashlib.sha256(finding.signature.encode()).hexdigest()[:16]


def _is(finding: Finding, signal: Signal) -> bool:
    return finding.kind == signal.kind and signal.likeness in (None, _likeness_of(finding))
