"""The incidents of one data folder. Every read looks whether a closed one's signal is back."""

from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from dgxlens.datadir import DataDir
from dgxlens.errors import Conflict, UserError
from dgxlens.incidents.sightings import keep_exchanges, seen_since
from dgxlens.records.incident import Event, Incident, Listing, Round, State, Step
from dgxlens.records.phrases import clock

PROGRAM = "dgxlens"
MOST_EVENTS = 1000


def incident(data: DataDir, incident_id: str) -> Incident:
    return _watched(data, data.incidents[incident_id].read())


def listing(data: DataDir) -> Listing:
    kept, unread = data.incidents.read_all()
    found = sorted(kept, key=lambda each: each.detected_at, reverse=True)
    return Listing(incidents=tuple(_watched(data, each) for each in found), unread=tuple(unread))


def update(data: DataDir, incident_id: str, change: Callable[[Incident], Incident]) -> Incident:
    """`change` gets the incident as it is under the lock, so it must be quick."""
    return data.incidents[incident_id].update(lambda kept: with_next_step(change(kept)))


def with_next_step(worked: Incident) -> Incident:
    is_worked_on = worked.state is State.OPEN and worked.signal is not None
    to_take = (step for step in Step if getattr(worked.rounds[-1], step) is None)
    return replace(worked, step=next(to_take) if is_worked_on else None)


def with_event(worked: Incident, by: str, what: str, text: str = "") -> Incident:
    event = Event(at=datetime.now(UTC), by=by, what=what, text=text)
    return replace(worked, events=(*worked.events, event))


def refuse_if_full(worked: Incident) -> None:
    if len(worked.events) >= MOST_EVENTS:
        raise Conflict(
            f"{worked.id} has {MOST_EVENTS:,} entries in its timeline, and takes no more notes or"
            " proofs. It can still be closed with --unproven or --dismiss."
        )


def with_round(worked: Incident, current: Round) -> Incident:
    return replace(worked, rounds=(*worked.rounds[:-1], current))


def reopened(closed: Incident, by: str, why: str) -> Incident:
    again = replace(
        closed,
        state=State.OPEN,
        verdict=None,
        ended_at=None,
        watched_from=None,
        first_suspect_wrong=None,
        reopened=closed.reopened + 1,
        rounds=(*closed.rounds, Round()),
    )
    return with_next_step(with_event(again, by, "reopened", why))


def _watched(data: DataDir, closed: Incident) -> Incident:
    if not (closed.signal and closed.watched_from):
        return closed
    try:
        back = seen_since(data.log, closed.signal, closed.watched_from)
    except UserError as error:
        return replace(closed, warning=f"whether its signal is back is not known: {error}")
    if back is None:
        return closed
    why = f"The signal is back: {back.id}, at {clock(back.started_at, UTC)}."

    def reopen(kept: Incident) -> Incident:
        is_as_read = kept.watched_from == closed.watched_from  # or another reader came first
        return reopened(kept, PROGRAM, why) if is_as_read else kept

    try:
        keep_exchanges(data, closed)
        return update(data, closed.id, reopen)
    except UserError as error:
        return replace(reopen(closed), warning=f"that it has reopened is not saved: {error}")
