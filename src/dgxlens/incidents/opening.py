"""`open` and `note`, and incidents that are entered by hand."""

import secrets
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from dgxlens.datadir import DataDir
from dgxlens.errors import Conflict, UserError
from dgxlens.incidents import book, implement, query
from dgxlens.incidents.correlate import correlate
from dgxlens.incidents.rerun import reproduce
from dgxlens.incidents.restart import came_after
from dgxlens.incidents.sightings import covers, keep_exchanges
from dgxlens.records.incident import (
    Hypothesis,
    Incident,
    Note,
    Opening,
    Outside,
    Round,
    Sightings,
    Signal,
    State,
)
from dgxlens.replay.redaction import public_text
from dgxlens.replay.replaying import Sender

FALSIFIED_BY = "With the fix live, the original requests still show the signal."

_CAUGHT_BY = "wire log"
_CLOCK_SKEW = timedelta(minutes=5)


def open_incident(data: DataDir, opening: Opening, by: str) -> Incident:
    """A signal has one incident: if there is one already, this gives it."""
    signal, example = query.bind(data.log, opening)
    if known := _following(data, signal):
        return _as_it_stands(data, known, by)
    seen = query.query(data.log, signal, example, None)
    related = correlate(data, signal, None, example)
    opened = Incident(
        id=_new_id(),
        title=public_text(opening.title or _title_of(signal, seen)),
        host=example.host,
        signal=signal,
        layer=related.layer,
        first_suspect=opening.suspect,
        caught_by=opening.caught_by or _CAUGHT_BY,
        began_at=seen.first_seen,
        detected_at=datetime.now(UTC),
        rounds=(Round(query=seen, correlate=related),),
    )
    opened = book.with_next_step(book.with_event(opened, by, "opened", seen.summary))
    with data.incidents.locked():
        if known := _following(data, signal):  # opened by another, a moment ago
            return known
        keep_exchanges(data, opened)
        data.incidents[opened.id].write(opened)
    try:
        tally = reproduce(Sender.through(data, opening.key), data.log, signal, seen, opening.tries)
    except UserError as error:
        return replace(opened, warning=f"it was not replayed: {error}")
    if tally and not tally.present and came_after(related.process, seen.last_seen):
        warning = f"the server has restarted since, and may have a fix already: {tally.summary}"
        return replace(opened, warning=warning)  # so these were no replays before the fix

    def with_tally(kept: Incident) -> Incident:
        first = replace(kept.rounds[0], query=replace(seen, reproduced=tally))
        return replace(kept, rounds=(first, *kept.rounds[1:]))

    return book.update(data, opened.id, with_tally) if tally else opened


def enter_incident(data: DataDir, outside: Outside, by: str) -> Incident:
    now = datetime.now(UTC)
    detected_at = outside.detected_at or min(now, outside.ended_at or now)
    if any(moment < outside.began_at for moment in (detected_at, outside.ended_at or detected_at)):
        raise UserError("it was detected, or it ended, before it began. Check --began.")
    if max(detected_at, outside.ended_at or now) > now + _CLOCK_SKEW:
        raise UserError("its detection or its end is in the future. Leave out what is to come.")
    entered = Incident(
        id=_new_id(),
        title=public_text(outside.title),
        state=State.UNPROVEN if outside.ended_at else State.OPEN,
        layer=outside.layer,
        first_suspect=outside.first_suspect,
        caught_by=outside.caught_by,
        began_at=outside.began_at,
        detected_at=detected_at,
        ended_at=outside.ended_at,
    )
    entered = book.with_event(entered, by, "entered", public_text(outside.text or ""))
    entered = replace(entered, first_suspect_wrong=first_suspect_was_wrong(entered))
    with data.incidents.locked():
        data.incidents[entered.id].write(entered)
    return entered


def add_note(data: DataDir, incident_id: str, note: Note, by: str) -> Incident:
    if not (note.text or note.hypothesis or note.falsified_by or note.layer or note.diff):
        raise UserError("the note is empty. Give a text, --hypothesis, --layer or --diff.")
    if note.falsified_by and not note.hypothesis:
        raise UserError("--falsified-by says what would refute a hypothesis. Add --hypothesis.")
    prepared(data, book.incident(data, incident_id))
    return book.update(data, incident_id, lambda kept: _noted(kept, note, by))


def prepared(data: DataDir, worked: Incident) -> Incident:
    """Take the first two steps again, if the incident has gone back to them."""
    if not worked.signal or worked.state is not State.OPEN or worked.rounds[-1].query:
        return worked
    latest = worked.events[::-1]
    closed_at = next((event.at for event in latest if event.what == "closed"), None)
    before = next(each.query for each in reversed(worked.rounds) if each.query)
    seen = query.query(data.log, worked.signal, None, before)
    related = correlate(data, worked.signal, closed_at)
    keep_exchanges(data, worked)
    if (last := worked.rounds[-2]).correlate and last.verify and not last.verify.proven:
        # It is the same onset, and the process that began before it can no longer be asked.
        earlier = last.correlate
        related = replace(related, summary=earlier.summary, changes_before=earlier.changes_before)

    def begun(kept: Incident) -> Incident:
        if kept.rounds[-1].query:
            return kept
        return book.with_round(kept, replace(kept.rounds[-1], query=seen, correlate=related))

    return book.update(data, worked.id, begun)


def first_suspect_was_wrong(closed: Incident) -> bool | None:
    """It was, if the fault lay in another layer, or its hypothesis was refuted and given up."""
    if closed.state is State.OPEN or not (closed.first_suspect and closed.layer):
        return None
    tried = [(each.reason, each.verify) for each in closed.rounds if each.reason]
    first = next((why.summary for why, _ in tried if why.by != book.PROGRAM), None)
    last = tried[-1][0].summary if tried else None
    refuted = any(why.summary == first and verdict and verdict.falsified for why, verdict in tried)
    return closed.first_suspect != closed.layer or (refuted and first != last)


def _noted(kept: Incident, note: Note, by: str) -> Incident:
    book.refuse_if_full(kept)
    is_worked_on = kept.signal and kept.state is State.OPEN
    if note.diff and not is_worked_on:
        raise Conflict(f"{kept.id} is closed or was entered by hand, so it takes no diff.")
    said = [note.text, note.hypothesis and f"Hypothesis: {note.hypothesis}"]
    said += [note.falsified_by and f"Falsified by: {note.falsified_by}"]
    said += [note.layer and f"Layer: {note.layer}.", note.diff and "A change was noted."]
    noted = replace(kept, layer=note.layer or kept.layer)
    if kept.state is State.OPEN and (note.layer or note.hypothesis):
        noted = replace(noted, first_suspect=kept.first_suspect or noted.layer)
    if is_worked_on:
        noted = book.with_round(noted, _round_with(noted, note, by))
    noted = replace(noted, first_suspect_wrong=first_suspect_was_wrong(noted))
    return book.with_event(noted, by, "noted", public_text("\n".join(filter(None, said))))


def _round_with(noted: Incident, note: Note, by: str) -> Round:
    current = noted.rounds[-1]
    if note.hypothesis:
        hypothesis = Hypothesis(
            at=datetime.now(UTC),
            summary=public_text(note.hypothesis),
            layer=noted.layer,
            falsified_by=public_text(note.falsified_by or FALSIFIED_BY),
            by=by,
        )
        current = replace(current, reason=hypothesis)
    if note.diff:
        current = replace(current, implement=implement.given(current.implement, note.diff))
    return current


def _following(data: DataDir, signal: Signal) -> Incident | None:
    kept, _ = data.incidents.read_all()
    return next((each for each in kept if each.signal and covers(each.signal, signal)), None)


def _as_it_stands(data: DataDir, known: Incident, by: str) -> Incident:
    if known.state is State.DISMISSED:
        book.update(data, known.id, lambda kept: book.reopened(kept, by, "It was opened again."))
    current = prepared(data, book.incident(data, known.id))
    stands = "it is open" if current.state is State.OPEN else "it has not been seen since it closed"
    return replace(current, warning=current.warning or f"this signal had an incident, and {stands}")


def _title_of(signal: Signal, seen: Sightings) -> str:
    others = len(seen.agents) - 3
    return f"{signal.kind} for {', '.join(seen.agents[:3])}" + f" and {others} more" * (others > 0)


def _new_id() -> str:
    return f"inc-{secrets.token_hex(3)}"  # random, so that hosts need not agree
