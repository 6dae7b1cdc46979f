"""Step 1: bind the signal, find its sightings, and choose the requests that a fix must pass."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace

from dgxlens.detect import KINDS
from dgxlens.errors import NotFound, UserError
from dgxlens.incidents.sightings import patterns_of, sightings, signal_of
from dgxlens.records import Entry, Exchange, Finding, Query
from dgxlens.records.incident import Opening, Sightings, Signal
from dgxlens.records.own import REPLAY, REPLAY_HEADER, is_own
from dgxlens.records.phrases import clock, counted, kind_named
from dgxlens.replay.judging import rate_in
from dgxlens.replay.stored import StoredRequest
from dgxlens.store import Log, Order
from dgxlens.store.ids import split_id
from dgxlens.wire import header

_NEW_ORIGINALS = 5  # in one round
_MOST_ORIGINALS = 20
_CANDIDATES = 100


def bind(log: Log, opening: Opening) -> tuple[Signal, Entry]:
    """The signal that the subject stands for, and an exchange that shows it."""
    subject = kind_named(opening.subject.strip())
    agent = None if is_own(opening.agent or "") else opening.agent
    if split_id(subject):
        example: Entry = (shown := log.exchange(subject))
        finding = _chosen(example, opening.finding)
        if original := _original_of(log, shown, finding.kind):
            example, finding = original, _chosen(original, finding.kind)
        if agent not in (None, example.agent):
            raise UserError(f"{example.id} is from {example.agent}. Leave --agent out.")
        return signal_of(finding, agent), example
    if subject in KINDS:
        signal = Signal(kind=subject, agent=agent)
    elif found := log.patterns(Query(pattern=subject, agent=agent)):
        signal = signal_of(found[0].finding, agent)
    else:
        raise NotFound(
            f"{subject[:80]!r} is no exchange, pattern or kind of finding in this log."
            " `dgxlens patterns` lists what has been seen."
        )
    for example in sightings(log, signal, Order.NEWEST):
        return signal, example
    raise NotFound(f"the log has no {subject}. `dgxlens incident add` enters one by hand.")


def query(log: Log, signal: Signal, example: Entry | None, before: Sightings | None) -> Sightings:
    """`before` is the last round's. Its originals stay, and it stands in if all else is erased."""
    now = datetime.now(UTC)
    latest = list(islice(sightings(log, signal, Order.NEWEST), _CANDIDATES))
    shown = [example, *latest] if example else latest
    if not shown and before:
        return replace(before, at=now, summary="The log no longer holds a sighting.")
    patterns = patterns_of(log, signal, None)
    times = [moment for each in patterns for moment in (each.first_seen, each.last_seen)]
    times += [before.first_seen, before.last_seen] if before else []
    times += [entry.started_at for entry in shown]
    count = max(1, sum(each.count for each in patterns))
    agents = sorted({shown[0].agent, *(agent for each in patterns for agent in each.agents)})
    originals = _originals(log, before.originals if before else (), shown)
    return Sightings(
        at=now,
        summary=f"{signal.pattern or signal.kind}: {counted(count, 'sighting')} from"
        f" {counted(len(agents), 'agent')}, the last at {clock(max(times), UTC)}."
        + ("" if originals else " None has a request that can be sent again."),
        count=count,
        agents=tuple(agents),
        first_seen=min(times),
        last_seen=max(times),
        originals=originals,
        rate=rate_in(log, log.exchange(shown[0].id), signal.kind),
        reproduced=before.reproduced if before else None,
    )


def _original_of(log: Log, tried: Exchange, kind: str) -> Exchange | None:
    """A replay's try stands for the agent's exchange, if that has the finding too."""
    if tried.agent == REPLAY:
        with suppress(UserError):
            original = log.exchange(header(tried.request_headers, REPLAY_HEADER.lower()))
            return original if any(each.kind == kind for each in original.findings) else None
    return None


def _chosen(example: Entry, wanted: str | None) -> Finding:
    for finding in example.findings:
        if wanted is None or finding.kind == kind_named(wanted):
            return finding
    has = ", ".join(finding.kind for finding in example.findings)
    raise UserError(
        f"{example.id} has no such finding. It has: {has}."
        if has
        else f"{example.id} has no finding, so there is no signal to follow."
        " `dgxlens incident add` enters an incident by hand."
    )


def _originals(log: Log, earlier: Sequence[str], shown: Sequence[Entry]) -> tuple[str, ...]:
    """Different requests, and from different agents first."""
    first_of_each = {entry.agent: entry.id for entry in reversed(shown)}.values()
    candidates = sorted((entry.id for entry in shown), key=lambda name: name not in first_of_each)
    room = min(_NEW_ORIGINALS, _MOST_ORIGINALS - len(earlier))
    fresh = (name for name in _distinct(log, [*earlier, *candidates]) if name not in earlier)
    return (*earlier, *islice(fresh, room))


def _distinct(log: Log, ids: Iterable[str]) -> Iterator[str]:
    bodies = set()
    for exchange_id in ids:
        try:
            body = StoredRequest.read(log, exchange_id).body
        except UserError:  # not stored, or erased
            continue
        if body not in bodies:
            bodies.add(body)
            yield exchange_id
