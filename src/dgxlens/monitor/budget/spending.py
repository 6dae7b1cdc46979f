"""`Budget` and the log ▶ what is spent. It needs no Prometheus, and counts exactly."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.monitor.budget.burn_alerts import BURNS
from dgxlens.monitor.budget.fields import spelt
from dgxlens.monitor.budget.reading import (
    RUN_FAILED,
    RUN_OVERRUN,
    budget_file,
    live_budget,
    read_budget,
    rules_of,
)
from dgxlens.monitor.budget.silence_alerts import TIME_TO_REPORT
from dgxlens.monitor.heartbeats import described, heartbeat_of
from dgxlens.recorder.metrics import FAULTS
from dgxlens.records import Coverage, Outcome, Query
from dgxlens.records.budget import (
    Budget,
    Detector,
    Item,
    Job,
    Rule,
    Source,
    Spending,
    pause_rule_for,
)
from dgxlens.records.heartbeat import Ending
from dgxlens.records.pause import PauseRule
from dgxlens.store import Log
from dgxlens.store.spending import Events

_BURN_WINDOWS = sorted((burn.long for burn in BURNS), reverse=True)
_UNJUDGED = Detector(Source.OUTCOME, Outcome.UNJUDGED)
_ENDINGS = {RUN_FAILED: Ending.FAILURE, RUN_OVERRUN: Ending.OVERRUN}


def spending(data: DataDir, file: Path | None = None, now: datetime | None = None) -> Spending:
    """Under the sidecar's own budget, or as it would be under the one in `file`."""
    budget, now = read_budget(file) if file else live_budget(data), now or datetime.now(UTC)
    log, since = data.log, now - budget.window
    starts = [since, *(now - length for length in _BURN_WINDOWS)]
    whole, *recent = log.events(starts, now)
    burning = dict(zip(map(spelt, _BURN_WINDOWS), recent, strict=True))
    agents, silent = sorted({agent for agent, _ in whole}), _unreported(log, budget, now)
    objectives = [r for r in budget.rules if r.detector and r.detector.source is Source.FIRST_TOKEN]
    for limit in filter(None, {rule.detector for rule in objectives}):
        late = log.late_tokens(starts, now, limit)
        for events, counted in zip((whole, *recent), late, strict=True):
            events.update({key: count for key, count in counted.items() if key[1]})
        silent |= {
            (agent, rule) for agent in agents if not late[0][agent, None] for rule in objectives
        }
    items = [
        _of_an_agent(rule, agent, whole, burning, silent=(agent, rule) in silent)
        for agent in agents
        for rule in budget.rules_for(agent)
        if rule.detector and rule.detector.source is not Source.JOB
    ]
    items += (item for job in budget.jobs for item in _of_a_job(data, budget, job, now))
    coverage, counters = data.coverage(since, now), log.counters(FAULTS)
    path = file or budget_file(data)
    return Spending(
        file=str(path) if path else None,
        since=since,
        until=now,
        coverage=coverage,
        covered=_watched(coverage) / budget.window,
        items=tuple(items),
        unwatched=tuple(budget.unwatched),
        idle=tuple(sorted(budget.named_agents.difference(agents))),
        faults={series.label: round(count) for series, count in counters.items()},
        unpriced=unpriced_today(log, budget.pauses, now),
    )


def unpriced_today(log: Log, rules: Sequence[PauseRule], now: datetime) -> dict[str, int]:
    """For each agent that has a `dollars_a_day`, the exchanges whose cost is not known."""
    midnight = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    loads = log.loads(Query(hide_own=True), [midnight, now]) if rules else []
    return {
        load.agent: load.unpriced
        for load in loads
        if load.unpriced and (rule := pause_rule_for(load.agent, rules)) and rule.dollars_a_day
    }


def heard_anywhere(by_host: Mapping[str, Spending]) -> dict[str, Spending]:
    """A job that pings one sidecar is not silent on the others."""
    items = (item for spent in by_host.values() for item in spent.items)
    heard = {item.job for item in items if not item.on_each_host and not item.silent}
    return {
        host: replace(
            spent,
            items=tuple(replace(it, silent=False) if it.job in heard else it for it in spent.items),
        )
        for host, spent in by_host.items()
    }


def _of_an_agent(
    rule: Rule, agent: str, whole: Events, burning: Mapping[str, Events], *, silent: bool
) -> Item:
    def total(events: Events) -> int:
        """A reply that could not be read says nothing of a fault in replies."""
        return events[agent, None] - events[agent, _UNJUDGED] * _reads_replies(rule.detector)

    def spent(events: Events) -> float | None:
        return _spent(rule, events[agent, rule.detector], total(events))

    rates = {window: spent(events) for window, events in burning.items() if total(events)}
    return Item(
        agent=agent,
        what=rule.what,
        detector=str(rule.detector),
        rate=rule.rate,
        bad=whole[agent, rule.detector],
        total=total(whole),
        spent=spent(whole),
        burn_rates={window: rate for window, rate in rates.items() if rate is not None},
        silent=silent or (not total(whole) and bool(whole[agent, _UNJUDGED])),
    )


def _reads_replies(detector: Detector | None) -> bool:
    return bool(detector and (detector.source is Source.FINDING or detector.name == Outcome.WRONG))


def _of_a_job(data: DataDir, budget: Budget, job: Job, now: datetime) -> Iterator[Item]:
    """Its own rules, and those of agents that it is the detector of. Runs count by whole days."""
    runs, silent = Counter[Ending](), True
    with suppress(UserError):  # a damaged history, which `dgxlens heartbeat list` names
        runs = data.jobs[job.name].read().runs_since((now - budget.window).date())
        live = _as_the_sidecar_has_it(data, job)
        silent = not live or heartbeat_of(data, live, now).is_silent
    as_detector = Detector(Source.JOB, job.name)
    for rule in (*rules_of(job), *(each for each in budget.rules if each.detector == as_detector)):
        bad = runs[_ENDINGS.get(rule.detector or RUN_FAILED, Ending.FAILURE)]
        yield Item(
            agent=rule.agent,
            job=job.name,
            what=rule.what,
            detector=str(rule.detector),
            rate=rule.rate,
            bad=bad,
            total=runs.total(),
            spent=_spent(rule, bad, runs.total()),
            silent=silent,
            on_each_host=job.on_each_host,
        )


def _as_the_sidecar_has_it(data: DataDir, job: Job) -> Job | None:
    try:
        return next((each for each in live_budget(data).jobs if each.name == job.name), None)
    except UserError:  # a copy of the folder, which lacks the file; the history has the schedule
        return job if data.jobs[job.name].read().schedule == described(job) else None


def _spent(rule: Rule, bad: int, total: int) -> float | None:
    """Rounded, so that one in a hundred at 1% is all of it and not a hair more."""
    return None if rule.rate is None else round(bad / max(total, bad, 1) / rule.rate, 9)


def _unreported(log: Log, budget: Budget, now: datetime) -> set[tuple[str, Rule]]:
    """Agents that had traffic, and each of their checks that nobody has reported since."""
    waiting = [r for r in budget.rules if r.detector and r.detector.source is Source.REPORT]
    until, found = now - TIME_TO_REPORT, set()
    for length in {rule.silent_after for rule in waiting}:
        [traffic], heard = log.events([until - length], until), log.checks(until - length, now)
        for agent in {agent for agent, detector in traffic if detector is None}:
            found |= {
                (agent, rule)
                for rule in waiting
                if rule.silent_after == length and not heard[agent, rule.detector]
            }
    return found


def _watched(coverage: Coverage) -> timedelta:
    """How much of the window the log speaks for. Gaps come in order, and may overlap."""
    if coverage.since is None or coverage.until is None:
        return timedelta()
    watched, reached = timedelta(), coverage.since
    for gap in coverage.gaps:
        watched += max(timedelta(), gap.since - reached)
        reached = max(reached, gap.until)
    return watched + max(timedelta(), coverage.until - reached)
