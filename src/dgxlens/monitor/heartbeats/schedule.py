"""When a job's next run is due, and when a run has gone on for too long."""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim

from dgxlens.monitor.budget.fields import spelt
from dgxlens.records.budget import Job
from dgxlens.records.times import zone_named

_EARLY = timedelta(seconds=30)  # the job's machine may have a clock that is ahead of ours


def described(job: Job) -> str:
    return f"every {spelt(job.every)}" if job.every else f"{job.cron} ({job.zone})"


def due_after(job: Job, beat: datetime, *, ends_a_run: bool = False) -> datetime:
    """Where the clocks change, a cron line comes due as it does in Debian's cron."""
    if job.every:
        return beat + job.every
    after = beat if ends_a_run else beat + min(job.grace, _EARLY)
    times = CronSim(job.cron or "", after.astimezone(zone_named(job.zone)))
    return next(due for due in (each.astimezone(UTC) for each in times) if due > after)


def must_end_by(job: Job, started: datetime) -> datetime:
    return started + job.longest if job.longest else due_after(job, started) + job.grace
