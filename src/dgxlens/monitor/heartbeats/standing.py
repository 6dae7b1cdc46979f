"""A job's ledger and the time ▶ its state, and a sentence that says why."""

from datetime import datetime

from dgxlens.monitor.budget.reading import RUN_OVERRUN
from dgxlens.monitor.heartbeats.ledger import Ending, JobHistory
from dgxlens.monitor.heartbeats.schedule import described, due_after, must_end_by
from dgxlens.records.budget import Job, Severity
from dgxlens.records.heartbeat import Heartbeat, State
from dgxlens.records.phrases import roughly


def standing(job: Job, ledger: JobHistory, now: datetime) -> Heartbeat:
    since = max(filter(None, (ledger.beat, ledger.declared_at)), default=now)
    due = due_after(job, since, ends_a_run=since == ledger.closed_at)
    state, summary = _state(job, ledger, due, now)
    return Heartbeat(
        name=job.name,
        state=state,
        summary=summary,
        schedule=described(job),
        due_at=due,
        last_beat=ledger.beat,
        last_success=ledger.last.get(Ending.SUCCESS),
        last_failure=ledger.last.get(Ending.FAILURE),
        last_overrun=ledger.last.get(Ending.OVERRUN),
        running_since=min(ledger.running.values(), default=None),
        runs={ending.value: ledger.runs.get(ending, 0) for ending in Ending},
        on_each_host=job.on_each_host,
    )


def _state(job: Job, ledger: JobHistory, due: datetime, now: datetime) -> tuple[State, str]:
    starts = sorted(ledger.running.values())
    late = [start for start in starts if must_end_by(job, start) < now]
    overdue = now > due + job.grace and len(late) == len(starts)
    if late and not (overdue and _may_overrun(job)):
        return State.OVERRUN, f"A run began {roughly(now - late[0])} ago, and has not ended."
    if ledger.beat is None:
        if overdue:
            return State.NEVER, f"It has never run, and was due {roughly(now - due)} ago."
        return State.WAITING, f"It has not run yet, and is due {_when(due, now)}."
    if overdue:
        last = roughly(now - ledger.beat)
        return State.MISSED, f"It was due {roughly(now - due)} ago, and last seen {last} ago."
    if ledger.latest in (Ending.FAILURE, Ending.OVERRUN):
        status = "" if ledger.exit_status is None else f", with exit status {ledger.exit_status}"
        ago = roughly(now - ledger.last.get(ledger.latest, now))
        if ledger.latest is Ending.FAILURE:
            return State.FAILED, f"Its latest run failed {ago} ago{status}."
        return State.OVERRUN, f"A run took too long {ago} ago, and none has ended well since."
    if starts:
        return State.OK, f"It has been running for {roughly(now - starts[0])}."
    return State.OK, f"It was seen {roughly(now - ledger.beat)} ago, and is due {_when(due, now)}."


def _may_overrun(job: Job) -> bool:
    """Then a run that hangs for ever must at least show as missed."""
    rules = (rule for rule in job.rules if rule.detector == RUN_OVERRUN)
    return any(rule.rate or rule.severity is Severity.IGNORE for rule in rules)


def _when(due: datetime, now: datetime) -> str:
    return f"in {roughly(due - now)}" if due > now else "now"
