"""The metrics of all but the traffic, a function for each subject."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from dgxlens.datadir import DataDir
from dgxlens.deploy.rollout.unit_file import value_of
from dgxlens.errors import UserError
from dgxlens.incidents import book
from dgxlens.monitor.budget.reading import live_budget
from dgxlens.monitor.budget.spending import spending
from dgxlens.monitor.heartbeats import heartbeat_of
from dgxlens.otlp.health import health
from dgxlens.records import Deployment, incident
from dgxlens.records.budget import Budget, Spending
from dgxlens.records.heartbeat import Heartbeat, State
from dgxlens.records.pause import BY_THE_BUDGET
from dgxlens.records.verdict import Result
from dgxlens.store import StoreError

_SHARE_OF_A_CORE = 0.02  # counting a month may cost the scrapes this much
_OF_ITEMS = {
    "tolerated_ratio": "The share of exchanges or runs that a rule tolerates.",
    "bad_events": "The exchanges or runs in the budget's window that broke a rule.",
    "spent_ratio": "How much of what a rule tolerates is spent. 1 is all of it.",
    "never_broken_events": "How often in the budget's window what is never allowed took place.",
}


def _budget(data: DataDir) -> Iterator[Metric]:
    budget = None
    with suppress(UserError):
        budget = live_budget(data)
    yield GaugeMetricFamily(
        "dgxlens_budget_loaded", "1 while the budget's file can be read.", int(bool(budget))
    )
    if budget:
        yield _unwatched(budget)
        with suppress(StoreError):  # dgxlens_recording_problem says that
            yield from _spent(_lately(data, budget))


@dataclass
class _Counted:
    budget: Budget
    spending: Spending
    stale_at: float


_counted: dict[Path, _Counted] = {}


def _lately(data: DataDir, budget: Budget) -> Spending:
    """The longer it takes to count, the longer the answer is kept, up to a minute."""
    known = _counted.get(data.path)
    if not known or known.budget is not budget or time.monotonic() > known.stale_at:
        began = time.thread_time()
        spent = spending(data)
        kept = min((time.thread_time() - began) / _SHARE_OF_A_CORE, 60)
        known = _counted[data.path] = _Counted(budget, spent, time.monotonic() + kept)
    return known.spending


def _unwatched(budget: Budget) -> Metric:
    family = GaugeMetricFamily(
        "dgxlens_budget_unwatched_info",
        "1 for each thing that is never allowed, and has no detector.",
        labels=["agent", "name", "what"],
    )
    for rule in budget.unwatched:
        family.add_metric([rule.agent, rule.job, rule.what], 1)
    return family


def _spent(spent: Spending) -> Iterator[Metric]:
    labels = ["agent", "name", "detector"]
    rate, bad, share, broken = (
        GaugeMetricFamily(f"dgxlens_budget_{name}", meaning, labels=labels)
        for name, meaning in _OF_ITEMS.items()
    )
    burn = GaugeMetricFamily(
        "dgxlens_budget_burn_rate",
        "How fast a budget is spent. At 1 it lasts exactly its window, and 0 is left out.",
        labels=[*labels, "window"],
    )
    for item in spent.items:
        whose = [item.agent, item.job, item.detector]
        if item.rate is None or item.spent is None:
            broken.add_metric(whose, item.bad)
            continue
        for family, value in ((rate, item.rate), (bad, item.bad), (share, item.spent)):
            family.add_metric(whose, value)
        for window, speed in item.burn_rates.items():
            if speed:
                burn.add_metric([*whose, window], speed)
    yield from (rate, bad, share, broken, burn)
    yield GaugeMetricFamily(
        "dgxlens_budget_covered_ratio",
        "The share of the budget's window that the log holds.",
        spent.covered,
    )


def _pauses(data: DataDir) -> Iterator[Metric]:
    pauses, name = data.pauses.in_force(), "dgxlens_pauses"
    family = GaugeMetricFamily(name, "Pauses in force, by who ordered them.", labels=["by"])
    of_the_budget = sum(pause.by == BY_THE_BUDGET for pause in pauses)
    family.add_metric(["budget"], of_the_budget)
    family.add_metric(["operator"], len(pauses) - of_the_budget)
    yield family


def _deploys(data: DataDir) -> Iterator[Metric]:
    history = data.deploys()
    yield GaugeMetricFamily(
        "dgxlens_deploy_in_progress",
        "1 while a rollout drains, starts or verifies the server. Downloads do not count.",
        bool(history.under_way and history.under_way.disturbs_the_server),
    )
    ended = GaugeMetricFamily(
        "dgxlens_deploy_timestamp_seconds",
        "When the latest deploy with each result ended.",
        labels=["result"],
    )
    for result, deploy in {one.result: one for one in reversed(history.deploys)}.items():
        ended.add_metric([result], deploy.finished_at.timestamp())
    yield ended
    if history.live:
        yield InfoMetricFamily(
            "dgxlens_deployment",
            "The release and the settings that are live.",
            _labels(history.live),
        )
    if history.verify_interval_seconds:
        yield GaugeMetricFamily(
            "dgxlens_verify_interval_seconds",
            "The time between two runs of the verify timer.",
            history.verify_interval_seconds,
        )


def _labels(live: Deployment) -> dict[str, str]:
    arguments, request = live.arguments or (), live.request or {}
    switches = request.get("chat_template_kwargs")
    switches = switches if isinstance(switches, dict) else {}
    labels = {
        "release": live.release,
        "model": live.model,
        "image": live.image,
        "managed": live.managed,
        "reasoning_parser": value_of("--reasoning-parser", arguments),
        "tool_call_parser": value_of("--tool-call-parser", arguments),
        "enable_thinking": switches.get("enable_thinking", switches.get("thinking")),
        "skip_special_tokens": request.get("skip_special_tokens"),
    }
    return {
        name: value if isinstance(value, str) else "" if value is None else json.dumps(value)
        for name, value in labels.items()
    }


def _heartbeats(data: DataDir) -> Iterator[Metric]:
    states = GaugeMetricFamily(
        "dgxlens_heartbeat_state", "1 for the state that a job is in.", labels=["name", "state"]
    )
    due = GaugeMetricFamily(
        "dgxlens_heartbeat_due_timestamp_seconds", "When a job's next run is due.", labels=["name"]
    )
    last = GaugeMetricFamily(
        "dgxlens_heartbeat_last_timestamp_seconds",
        "When a job last had a beat, a success, a failure or an overrun.",
        labels=["name", "event"],
    )
    runs = CounterMetricFamily(
        "dgxlens_heartbeat_runs", "A job's runs that have ended.", labels=["name", "result"]
    )
    for job in _readable(data):
        for state in State:
            states.add_metric([job.name, state], state is job.state)
        due.add_metric([job.name], job.due_at.timestamp())
        for event in ("beat", "success", "failure", "overrun"):
            if at := getattr(job, f"last_{event}"):
                last.add_metric([job.name, event], at.timestamp())
        for result, count in job.runs.items():
            runs.add_metric([job.name, result], count)
    yield from (states, due, last, runs)


def _readable(data: DataDir) -> Iterator[Heartbeat]:
    """A damaged file costs only its own job, whose missing series raise BudgetUnwatched."""
    with suppress(UserError):  # and this is BudgetUnreadable
        for job in live_budget(data).jobs:
            with suppress(UserError):
                yield heartbeat_of(data, job)


def _incidents(data: DataDir) -> Iterator[Metric]:
    """A scrape is a read, so it reopens an incident whose signal is back while nobody looks."""
    listed = book.listing(data)
    still_open = sum(each.state is incident.State.OPEN for each in listed.incidents) + len(
        listed.unread
    )
    yield GaugeMetricFamily(
        "dgxlens_incidents_open",
        "Incidents that are open. One whose file cannot be read counts as open.",
        still_open,
    )


def _otlp(data: DataDir) -> Iterator[Metric]:
    if (state := health(data)) is None:
        return
    counts = state.bookmark
    yield GaugeMetricFamily(
        "dgxlens_otlp_healthy", "1 while traces reach their receiver.", int(state.healthy)
    )
    yield GaugeMetricFamily(
        "dgxlens_otlp_lag_seconds",
        "The age of the oldest exchange that is not yet sent.",
        state.lag_seconds,
    )
    yield GaugeMetricFamily(
        "dgxlens_otlp_backlog_exchanges", "Exchanges that wait to be sent.", state.backlog
    )
    yield CounterMetricFamily(
        "dgxlens_otlp_exported_exchanges", "Exchanges that the receiver took.", counts.exported
    )
    skipped = CounterMetricFamily(
        "dgxlens_otlp_skipped_exchanges", "Exchanges that will never be sent.", labels=["reason"]
    )
    for reason in ("expired", "refused", "unreadable"):
        skipped.add_metric([reason], counts.skipped.get(reason, 0))
    yield skipped
    yield CounterMetricFamily(
        "dgxlens_otlp_rejected_spans",
        "Spans that the receiver dropped although it took their request.",
        counts.rejected_spans,
    )
    yield CounterMetricFamily(
        "dgxlens_otlp_failures",
        "Attempts to send that failed, and were made again.",
        counts.failures,
    )


def _verify(data: DataDir) -> Iterator[Metric]:
    """A run that gave way changes none of these, so that too many of them make verify overdue."""
    past = data.verdicts.read()
    if not (verdict := past.standing):
        return
    result = GaugeMetricFamily(
        "dgxlens_verify_result", "1 for the result of the latest verdict.", labels=["result"]
    )
    for each in (Result.PASS, Result.FAIL, Result.INCONCLUSIVE):
        result.add_metric([each], int(verdict.result is each))
    yield result
    failed = GaugeMetricFamily(
        "dgxlens_verify_probe_failed",
        "1 for each probe that failed in the latest verdict.",
        labels=["probe"],
    )
    for probe in verdict.having(Result.FAIL):
        failed.add_metric([probe.name], 1)
    yield failed
    yield GaugeMetricFamily(
        "dgxlens_verify_last_run_timestamp_seconds",
        "When the probes last ran to a verdict.",
        verdict.started_at.timestamp(),
    )
    if past.last_pass:
        yield GaugeMetricFamily(
            "dgxlens_verify_last_pass_timestamp_seconds",
            "When the probes last passed.",
            past.last_pass.timestamp(),
        )


def _page(data: DataDir) -> Iterator[Metric]:
    """So that an alert or a dashboard links to the right host."""
    if data.address.path.exists():
        page = GaugeMetricFamily("dgxlens_page_info", "The page's address.", labels=["url"])
        page.add_metric([data.address.read().public_url.rstrip("/")], 1)
        yield page


SOURCES = {  # by the `source` label that says when one has failed
    "budget": _budget,
    "deploys": _deploys,
    "pauses": _pauses,
    "heartbeats": _heartbeats,
    "incidents": _incidents,
    "otlp": _otlp,
    "verify": _verify,
    "whereabouts": _page,
}
