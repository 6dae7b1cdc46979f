"""The store's running totals ▶ Prometheus's families."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from dgxlens.recorder import histograms, metrics
from dgxlens.recorder.lockouts import lock_outs
from dgxlens.records import Mute
from dgxlens.records.own import is_own
from dgxlens.store import Log
from dgxlens.store.counters import LAST_REPORT, MAX_AGENTS, OTHER, TOOL_CALLS, Series

STUCK_FOR = timedelta(minutes=15)  # after its latest turn, a conversation is taken to have ended
_MOST_STUCK = 1000
_LOCKED_OUT_FOR = timedelta(days=1)

_Totals = Mapping[str, list[tuple[Series, float]]]  # by the name that they are stored under

_COUNTERS = {
    metrics.EXCHANGES: ("exchanges", "Exchanges that asked something of a model.", ["outcome"]),
    metrics.FINDINGS: ("findings", "Findings, the muted ones too.", ["kind"]),
    metrics.TOKENS: (
        "tokens",
        "Tokens, estimated where a reply has no counts. Cached ones are part of the prompt.",
        ["type"],
    ),
    metrics.SECONDS: ("spent_seconds", "Where the time of exchanges went.", ["phase"]),
    metrics.WITHOUT_USAGE: ("exchanges_without_usage", "Replies that gave no token counts.", []),
    metrics.COST: ("cost_usd", "Dollars, for the exchanges that have a price.", []),
    metrics.UNPRICED: ("unpriced_exchanges", "Exchanges whose cost is not known.", []),
    TOOL_CALLS: ("tool_calls", "Tool calls. A tool that was not offered is _unknown.", ["tool"]),
}
_HISTOGRAMS = {
    histograms.FIRST_TOKEN: (
        "time_to_first_token_seconds",
        "The wait for the first token, of streams and of whole replies that the server timed.",
    ),
    histograms.TOKEN_GAP: ("token_gap_seconds", "The time between two chunks of a stream."),
    histograms.DURATION: (
        "exchange_duration_seconds",
        "The time from a request to the end of its reply.",
    ),
    histograms.CONTEXT: ("context_tokens", "The size of prompts."),
}


def traffic_metrics(log: Log, mutes: list[Mute]) -> Iterator[Metric]:
    totals: _Totals = defaultdict(list)
    for series, value in log.counters().items():
        totals[series.metric].append((series, value))
    muted = {(mute.agent, mute.kind) for mute in mutes}
    yield from _counters(totals)
    yield from _histograms(totals)
    yield from _last_findings(totals, muted)
    yield _last_outcomes(totals)
    yield _locked_out(log)
    yield from _reports(totals)
    yield _stuck(log, {series.agent for series, _ in totals[metrics.EXCHANGES]}, muted)
    yield _mutes(mutes)
    yield from _losses(totals)


def _counters(totals: _Totals) -> Iterator[Metric]:
    for stored, (name, meaning, labels) in _COUNTERS.items():
        family = CounterMetricFamily(f"dgxlens_{name}", meaning, labels=["agent", "model", *labels])
        for series, value in totals[stored]:
            family.add_metric(series[1:], value)
        yield family
    probes = CounterMetricFamily(
        "dgxlens_probes", "Exchanges that asked nothing of a model.", labels=["outcome"]
    )
    for series, value in totals[metrics.PROBES]:
        probes.add_metric([series.label], value)
    yield probes


def _histograms(totals: _Totals) -> Iterator[Metric]:
    for histogram, (name, meaning) in _HISTOGRAMS.items():
        family = HistogramMetricFamily(f"dgxlens_{name}", meaning, labels=["agent", "model"])
        counts = {(s.agent, s.model, float(s.label)): n for s, n in totals[histogram.bucket]}
        bounds = list(map(floatToGoString, histogram.bounds))
        for series, total in totals[histogram.sum]:
            pair = series.agent, series.model
            running = accumulate(counts.get((*pair, bound), 0) for bound in histogram.bounds)
            family.add_metric(pair, list(zip(bounds, running, strict=True)), total)
        yield family


def _last_findings(totals: _Totals, muted: set[tuple[str, str]]) -> Iterator[Metric]:
    """A muted one is left out, so that an alert which is firing stops at once."""
    times = GaugeMetricFamily(
        "dgxlens_last_finding_timestamp_seconds",
        "When an agent last had a finding of a kind that is not muted.",
        labels=["agent", "kind"],
    )
    info = GaugeMetricFamily(
        "dgxlens_last_finding_info",
        "When an agent last had a finding of a kind, with its likely cause and its exchange.",
        labels=["agent", "kind", "name", "cause", "rule", "exchange"],
    )
    hidden = set(muted)
    for series, at in totals[metrics.LAST_FINDING_INFO]:
        kind, seen = metrics.sighting_in(series)
        if (seen.name, kind) in muted:
            hidden.add((series.agent, kind))
        elif (series.agent, kind) not in muted:
            labels = series.agent, kind, seen.name, seen.cause, seen.rule, seen.exchange
            info.add_metric(labels, at)
    for series, at in totals[metrics.LAST_FINDING]:
        if (series.agent, series.label) not in hidden:
            times.add_metric([series.agent, series.label], at)
    yield from (times, info)


def _last_outcomes(totals: _Totals) -> Metric:
    times = GaugeMetricFamily(
        "dgxlens_last_outcome_timestamp_seconds",
        "When an agent last had an exchange that was neither ok nor refused.",
        labels=["agent", "outcome"],
    )
    for series, at in totals[metrics.LAST_OUTCOME]:
        times.add_metric([series.agent, series.label], at)
    return times


def _locked_out(log: Log) -> Metric:
    latest: dict[tuple[str, str], float] = {}  # a client may have several retired keys
    found = lock_outs(log, datetime.now(UTC) - _LOCKED_OUT_FOR)
    for out in sorted(found, key=lambda each: each.refused_at):
        latest |= {(out.client, agent): out.refused_at.timestamp() for agent in out.agents}
    gauge = GaugeMetricFamily(
        "dgxlens_locked_out_timestamp_seconds",
        "When a client's retired or mistyped key was last refused, for each agent that used it.",
        labels=["client", "agent"],
    )
    for labels, at in list(latest.items())[-MAX_AGENTS:]:
        gauge.add_metric(labels, at)
    return gauge


def _reports(totals: _Totals) -> Iterator[Metric]:
    counts = CounterMetricFamily(
        "dgxlens_reported_outcomes",
        "What clients reported of exchanges.",
        labels=["agent", "check", "result"],
    )
    for result, stored in metrics.REPORTS.items():
        for series, value in totals[stored]:
            counts.add_metric([series.agent, series.label, result], value)
    times = GaugeMetricFamily(
        "dgxlens_last_report_timestamp_seconds",
        "When a check was last reported, with any result.",
        labels=["agent", "check"],
    )
    for series, at in totals[LAST_REPORT]:
        times.add_metric([series.agent, series.label], at)
    info = GaugeMetricFamily(
        "dgxlens_last_failed_report_info",
        "When a check was last reported to have failed, and on which exchange.",
        labels=["agent", "check", "name", "exchange"],
    )
    for series, at in totals[metrics.LAST_FAILED_REPORT]:
        check, seen = metrics.sighting_in(series)
        info.add_metric([series.agent, check, seen.name, seen.exchange], at)
    yield from (counts, times, info)
    unmatched = sum(count for _, count in totals[metrics.UNMATCHED_REPORTS])
    yield CounterMetricFamily(
        "dgxlens_unmatched_reports", "Reports that named no known exchange.", unmatched
    )


def _stuck(log: Log, agents: set[str], muted: set[tuple[str, str]]) -> Metric:
    counts = Counter({agent: 0 for agent in agents if agent and not is_own(agent)})
    for latest in log.stuck(datetime.now(UTC) - STUCK_FOR, _MOST_STUCK):
        if (latest.agent, "stuck") not in muted:
            counts[latest.agent if latest.agent in agents else OTHER] += 1
    gauge = GaugeMetricFamily(
        "dgxlens_stuck_conversations",
        "Conversations whose latest turn is stuck, and under 15 minutes old.",
        labels=["agent"],
    )
    for agent, count in sorted(counts.items()):
        gauge.add_metric([agent], count)
    return gauge


def _mutes(mutes: list[Mute]) -> Metric:
    gauge = GaugeMetricFamily(
        "dgxlens_muted_until_timestamp_seconds", "When a mute ends.", labels=["agent", "kind"]
    )
    for mute in mutes:
        gauge.add_metric([mute.agent, mute.kind], mute.until.timestamp())
    return gauge


def _losses(totals: _Totals) -> Iterator[Metric]:
    gaps, lost = (sum(n for _, n in totals[name]) for name in (metrics.GAPS, metrics.LOST))
    yield CounterMetricFamily("dgxlens_recording_gaps", "Gaps that failures left in the log.", gaps)
    yield CounterMetricFamily("dgxlens_lost_exchanges", "Exchanges known to be in gaps.", lost)
    faults = CounterMetricFamily(
        "dgxlens_recorder_faults",
        "Exchanges on which a step or a detector failed.",
        labels=["step"],
    )
    for series, value in totals[metrics.FAULTS]:
        faults.add_metric([series.label], value)
    yield faults
