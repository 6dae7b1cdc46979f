"""The jobs of a data folder: list them, and take a ping."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dgxlens.datadir import whereabouts
from dgxlens.errors import NotFound, UserError
from dgxlens.monitor.budget.fields import advice
from dgxlens.monitor.budget.live import budget_file, live_budget
from dgxlens.monitor.heartbeats.ledger import JobHistory, change_ledger, read_ledger
from dgxlens.monitor.heartbeats.schedule import described
from dgxlens.monitor.heartbeats.standing import standing
from dgxlens.records import Outcome, Query
from dgxlens.records.budget import Job
from dgxlens.records.heartbeat import Heartbeat, Ping
from dgxlens.records.report import CHECK_NAME
from dgxlens.store import Log, Order, StoreError

_NOTE_TRAFFIC_EVERY = timedelta(hours=1)  # so that a beat outlives its exchange in the log
_REFUSALS_PASSED = 20


def heartbeats(data: Path, now: datetime | None = None) -> list[Heartbeat]:
    return [heartbeat_of(data, job, now) for job in live_budget(data).jobs]


def heartbeat_of(data: Path, job: Job, now: datetime | None = None) -> Heartbeat:
    now, ledger = now or datetime.now(UTC), read_ledger(data, job.name)
    traffic = _traffic(data, job)

    def update(stored: JobHistory) -> None:
        _declare(data, job, stored, now)
        stored.beat = max(filter(None, (stored.beat, traffic)), default=None)

    unnoted = traffic and (not ledger.beat or traffic - ledger.beat > _NOTE_TRAFFIC_EVERY)
    if unnoted or ledger.schedule != described(job):
        with suppress(UserError):  # whoever may only read the folder still gets an answer
            ledger = change_ledger(data, job.name, update)
    update(ledger)
    return standing(job, ledger, now)


def take_ping(data: Path, name: str, ping: Ping, now: datetime | None = None) -> Heartbeat:
    job = _job_named(data, name)

    def take(ledger: JobHistory) -> None:
        at = now or datetime.now(UTC)
        _declare(data, job, ledger, at)
        ledger.take(job, ping, at)

    return standing(job, change_ledger(data, job.name, take), now or datetime.now(UTC))


def job_name(typed: str) -> str:
    if not re.fullmatch(CHECK_NAME, name := typed.strip().lower()):
        raise NotFound(f"{typed[:64]!r} is no job's name: up to 64 letters, digits, dots, _ and -.")
    return name


def _job_named(data: Path, name: str) -> Job:
    jobs = {job.name: job for job in live_budget(data).jobs}
    if (wanted := job_name(name)) not in jobs:
        known = f" {advice(wanted, jobs)}" if jobs else ""
        raise NotFound(
            f"no job is named {wanted}, so this ping counts for nothing.{known}"
            " A job is declared under `jobs` in the sidecar's error budget."
        )
    return jobs[wanted]


def _declare(data: Path, job: Job, ledger: JobHistory, now: datetime) -> None:
    """A job's clock starts when the sidecar got it, though nobody may have asked until now."""
    if ledger.schedule != described(job):
        with suppress(OSError):
            files = filter(None, (budget_file(data), data / whereabouts.FILE_NAME))
            written = max(file.stat().st_mtime for file in files)
            now = min(now, datetime.fromtimestamp(written, UTC))
        ledger.schedule, ledger.declared_at = described(job), now


def _traffic(data: Path, job: Job) -> datetime | None:
    """When its agent last got through. Anyone who is turned away can use that name."""
    if job.agent is None:
        return None
    try:
        with Log(data) as log:
            latest = log.page(Query(agent=job.agent), Order.NEWEST, _REFUSALS_PASSED).exchanges
    except StoreError:  # it has an alert of its own
        return None
    admitted = (entry for entry in latest if entry.outcome is not Outcome.REFUSED)
    ends = (entry.started_at + timedelta(milliseconds=entry.duration_ms) for entry in admitted)
    return max(ends, default=None)
