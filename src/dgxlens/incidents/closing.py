"""`close`: take the steps that are left. The incident is fixed, or goes back to the first."""

from datetime import UTC, datetime

from msgspec.structs import replace

from dgxlens.datadir import DataDir
from dgxlens.errors import Conflict, UserError
from dgxlens.incidents import book, implement, query, recovery, rerun, restart
from dgxlens.incidents.opening import FALSIFIED_BY, first_suspect_was_wrong, prepared
from dgxlens.incidents.sightings import keep_exchanges, seen_since, sightings
from dgxlens.records import Deployment
from dgxlens.records.incident import (
    Closing,
    Hypothesis,
    Incident,
    Rerun,
    Restart,
    Round,
    Sightings,
    Signal,
    State,
    Verification,
)
from dgxlens.records.phrases import clock
from dgxlens.replay.judging import NEED_A_HISTORY
from dgxlens.replay.redaction import public_text
from dgxlens.replay.replaying import Sender
from dgxlens.store import Log, Order
from dgxlens.store.reading import read


def close_incident(data: DataDir, incident_id: str, closing: Closing, by: str) -> Incident:
    """A refusal is no error: the incident comes back open, with the verdict in its last round."""
    worked = book.incident(data, incident_id)
    if closing.state is State.OPEN:
        raise UserError("an incident closes as fixed, unproven or dismissed.")
    if worked.state is closing.state:
        return replace(worked, warning=worked.warning or "it was closed already")
    if worked.state is not State.OPEN:
        raise Conflict(f"{worked.id} is closed already, as {worked.state}.")
    if closing.state is not State.FIXED:
        closed = _close_without_proof(data, worked, closing, by)
    elif worked.signal is None:
        raise UserError(
            f"{worked.id} was entered by hand, so it has no request to rerun and cannot be proven"
            " fixed. Close it with --unproven REASON."
        )
    elif data.deploys().under_way:
        raise Conflict("a deploy is under way, and may yet be taken back. Close when it has ended.")
    else:
        book.refuse_if_full(worked)
        worked = prepared(data, worked)
        done = _take_the_steps(data, worked, closing)
        closed = book.update(
            data, worked.id, lambda kept: _judged(kept, _merged(kept, worked, done), closing, by)
        )
    if closed.signal:
        keep_exchanges(data, closed)
    return closed


def _take_the_steps(data: DataDir, worked: Incident, closing: Closing) -> Round:
    signal, done = worked.signal, worked.rounds[-1]
    if not (signal and done.query):
        raise Conflict(f"another close of {worked.id} came first. See `dgxlens incident show`.")
    now, failing = restart.process_now(data), restart.failing_processes(worked)
    seen = query.query(data.log, signal, None, done.query)  # with the sightings that came since
    if closing.changes:
        live = restart.new_requests(data.log, now, signal, seen, closing.changes)
    else:
        live = restart.new_process(now, failing, seen.last_seen)
    was = _failing_deployment(data.log, signal, done.query)
    was = replace(was, release=was.release or (failing[-1].release if failing else None))
    standing = _left_standing(worked)
    told = implement.given(standing.implement, done.implement, closing.diff)
    change = implement.implement(
        data, done.query.last_seen, was, now.release, closing.changes, told
    )
    if signal.kind in NEED_A_HISTORY:
        live, again, verdict = recovery.proof(data.log, worked, signal, seen, live)
    else:
        again, verdict = _proof(data, signal, seen, live, closing)
    return replace(
        done,
        query=seen,
        reason=done.reason or standing.reason or _likeliest(done),
        implement=change,
        restart=live,
        rerun=again,
        verify=verdict,
    )


def _proof(
    data: DataDir, signal: Signal, seen: Sightings, live: Restart, closing: Closing
) -> tuple[Rerun | None, Verification]:
    if obstacle := rerun.obstacle(data.log, seen):
        return None, rerun.refusal(obstacle, unknown=True)
    if live.took_effect_at is None:
        if closing.changes:
            return None, rerun.refusal("The agents' traffic does not prove the change.")
        is_unknown = not (live.process.started_at or live.process.deployed_at)
        refusal = rerun.refusal("No new process is proven.", unknown=is_unknown)
        return None, replace(refusal, notes=tuple(rerun.client_hint(data.log, seen)))
    sender = Sender.through(data, closing.key)
    again, verdict = rerun.rerun(sender, data.log, signal, seen, closing.changes, closing.tries)
    if verdict.proven and (back := seen_since(data.log, signal, live.took_effect_at)):
        summary = (
            f"The rerun was clean, but an agent has met {signal.kind} since the fix:"
            f" {back.id}, at {clock(back.started_at, UTC)}."
        )
        return again, rerun.refusal(summary, falsified=True)
    return again, verdict


def _merged(kept: Incident, worked: Incident, done: Round) -> Round:
    """`kept` is the incident now, with any note that came while `worked` was being proven."""
    if kept.state is not State.OPEN or len(kept.rounds) != len(worked.rounds):
        raise Conflict(f"another close of {kept.id} came first. See `dgxlens incident show`.")
    current, before = kept.rounds[-1], worked.rounds[-1]
    if done.implement and current.implement and current.implement != before.implement:
        late = current.implement.noted.removeprefix(
            before.implement.noted if before.implement else ""
        )
        noted = f"{done.implement.noted}\n{late.strip()}".strip()
        done = replace(done, implement=replace(done.implement, noted=noted))
    return replace(done, reason=current.reason or done.reason)


def _judged(kept: Incident, done: Round, closing: Closing, by: str) -> Incident:
    verdict, live, seen, why = done.verify, done.restart, done.query, done.reason
    if not (verdict and live and seen and why):
        raise ValueError("a step was left out")
    # A layer that was named for a refuted hypothesis does not stand for the fix that worked.
    layer = why.layer if why.by == book.PROGRAM and _was_refuted(kept) else None
    judged = replace(
        book.with_round(kept, done),
        verdict=verdict,
        layer=closing.layer or layer or kept.layer,
    )
    if not (verdict.proven and live.took_effect_at):
        judged = replace(judged, rounds=(*judged.rounds, Round()))
        return book.with_event(judged, by, "refused", verdict.summary)
    judged = replace(
        judged,
        state=State.FIXED,
        ended_at=live.took_effect_at,
        watched_from=max(live.took_effect_at, seen.last_seen + restart.INSTANT),
    )
    judged = replace(judged, first_suspect_wrong=first_suspect_was_wrong(judged))
    return book.with_event(judged, by, "closed", f"Fixed. {verdict.summary}")


def _close_without_proof(data: DataDir, worked: Incident, closing: Closing, by: str) -> Incident:
    if not (reason := (closing.reason or "").strip()):
        raise UserError(f"say why it is {closing.state}: only a proof needs no reason.")
    if closing.changes or closing.diff:
        raise UserError("--set and --diff belong to a proof. Tell of the change in the reason.")
    now = datetime.now(UTC)

    def closed(kept: Incident) -> Incident:
        if kept.state is not State.OPEN:
            raise Conflict(f"{kept.id} is closed already, as {kept.state}.")
        is_watched = kept.signal and closing.state is State.UNPROVEN
        kept = replace(
            kept,
            state=closing.state,
            layer=closing.layer or kept.layer,
            ended_at=now,
            watched_from=now if is_watched else None,
        )
        kept = replace(kept, first_suspect_wrong=first_suspect_was_wrong(kept))
        text = f"{closing.state.capitalize()}. {public_text(reason)}"
        return book.with_event(kept, by, "closed", text)

    return book.update(data, worked.id, closed)


def _left_standing(worked: Incident) -> Round:
    """The hypothesis of a round that was refused before it could be put to the test."""
    before = worked.rounds[-2] if len(worked.rounds) > 1 else Round()
    is_untested = before.verify and not (before.verify.proven or before.verify.falsified)
    return before if is_untested else Round()


def _was_refuted(worked: Incident) -> bool:
    return any(each.verify and each.verify.falsified for each in worked.rounds)


def _likeliest(done: Round) -> Hypothesis:
    related = done.correlate
    return Hypothesis(
        at=datetime.now(UTC),
        summary=(related.cause if related else None) or "Nobody gave a hypothesis.",
        layer=related.layer if related else None,
        falsified_by=FALSIFIED_BY,
        by=book.PROGRAM,
    )


def _failing_deployment(log: Log, signal: Signal, seen: Sightings) -> Deployment:
    for entry in sightings(log, signal, Order.OLDEST, seen.last_seen):
        return read(log, entry).deployment or Deployment()
    return Deployment()
