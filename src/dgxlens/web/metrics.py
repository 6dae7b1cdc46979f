"""`/healthz` and `/metrics`. Both answer whatever the state of the store and the disk."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.requests import Request
from starlette.responses import Response

from dgxlens import __version__
from dgxlens.recorder import metrics, pulse
from dgxlens.recorder.mutes import Mutes
from dgxlens.records import Mute
from dgxlens.store import Log, StoreError
from dgxlens.store.counters import Series
from dgxlens.store.database import FILE_NAME
from dgxlens.store.file import damaged_stores
from dgxlens.web.api import as_json

Totals = dict[Series, float]


def get_health(request: Request) -> Response:
    health = pulse.health(request.app.state.data)
    alive = health.relay_alive and health.recorder_alive
    report = {
        "relay": health.relay_alive,
        "recorder": health.recorder_alive,
        "recording": not health.problems,
        "problems": health.problems,
    }
    return as_json(report, 200 if alive else 503)


def get_metrics(request: Request) -> Response:
    text = generate_latest(_Sidecar(request.app.state.data))
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")


class _Sidecar(Collector):
    def __init__(self, data: Path) -> None:
        self._data = data

    def collect(self) -> Iterator[Metric]:
        health = pulse.health(self._data)
        try:
            with Log(self._data) as log:
                totals = log.counters()
        except StoreError as error:
            health.problems = list(dict.fromkeys([*health.problems, error.problem]))
        else:
            mutes = Mutes(self._data).heeded()
            for mute in mutes:  # so that an alert which is firing stops at once
                totals.pop(Series(metrics.LAST_FINDING, mute.agent, label=mute.kind), None)
            yield from _traffic(totals)
            yield _mutes(mutes)
            yield from _losses(totals)
        yield from _recording(health, self._data)
        yield from _relay(health)


def _traffic(totals: Totals) -> Iterator[Metric]:
    exchanges = CounterMetricFamily(
        "dgxlens_exchanges", "Exchanges recorded.", labels=["agent", "model", "outcome"]
    )
    findings = CounterMetricFamily(
        "dgxlens_findings", "Findings on the wire.", labels=["agent", "model", "kind"]
    )
    last_finding = GaugeMetricFamily(
        "dgxlens_last_finding_timestamp_seconds",
        "When an agent last had a finding of a kind that is not muted.",
        labels=["agent", "kind"],
    )
    for (metric, agent, model, label), value in totals.items():
        if metric == metrics.EXCHANGES:
            exchanges.add_metric([agent, model, label], value)
        elif metric == metrics.FINDINGS:
            findings.add_metric([agent, model, label], value)
        elif metric == metrics.LAST_FINDING:
            last_finding.add_metric([agent, label], value)
    yield from (exchanges, findings, last_finding, _first_tokens(totals))


def _first_tokens(totals: Totals) -> Metric:
    histogram = HistogramMetricFamily(
        "dgxlens_time_to_first_token_seconds",
        "From a streamed request's start to its first token.",
        labels=["agent", "model"],
    )
    counts: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
    for (metric, agent, model, bound), value in totals.items():
        if metric == metrics.FIRST_TOKEN_BUCKET:
            counts[agent, model][float(bound)] = value
    bounds = metrics.FIRST_TOKEN_BOUNDS
    for labels, by_bound in counts.items():
        running = accumulate(by_bound.get(bound, 0) for bound in bounds)
        buckets = list(zip(map(floatToGoString, bounds), running, strict=True))
        histogram.add_metric(labels, buckets, totals[Series(metrics.FIRST_TOKEN_SUM, *labels)])
    return histogram


def _mutes(mutes: list[Mute]) -> Metric:
    gauge = GaugeMetricFamily(
        "dgxlens_muted_until_timestamp_seconds", "When a mute ends.", labels=["agent", "kind"]
    )
    for mute in mutes:
        gauge.add_metric([mute.agent, mute.kind], mute.until.timestamp())
    return gauge


def _losses(totals: Totals) -> Iterator[Metric]:
    gaps, lost = (totals.get(Series(name), 0) for name in (metrics.GAPS, metrics.LOST))
    yield CounterMetricFamily("dgxlens_recording_gaps", "Gaps that failures left in the log.", gaps)
    yield CounterMetricFamily("dgxlens_lost_exchanges", "Exchanges known to be in gaps.", lost)
    faults = CounterMetricFamily(
        "dgxlens_recorder_faults",
        "Exchanges on which a step or a detector failed.",
        labels=["step"],
    )
    for series, value in totals.items():
        if series.metric == metrics.FAULTS:
            faults.add_metric([series.label], value)
    yield faults


def _recording(health: pulse.Health, data: Path) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "dgxlens_recording_healthy", "1 while traffic reaches the log.", int(not health.problems)
    )
    problems = GaugeMetricFamily(
        "dgxlens_recording_problem", "1 for each reason why it does not.", labels=["problem"]
    )
    for problem in health.problems:
        problems.add_metric([problem], 1)
    yield problems
    backlog = health.spool.backlog_bytes
    yield GaugeMetricFamily("dgxlens_spool_bytes", "What waits for the recorder.", backlog)
    with suppress(OSError):
        size = (data / FILE_NAME).stat().st_size
        yield GaugeMetricFamily("dgxlens_store_bytes", "The size of the store's file.", size)
    damaged = len(damaged_stores(data))
    yield GaugeMetricFamily("dgxlens_damaged_stores", "Stores that were set aside.", damaged)
    build = GaugeMetricFamily("dgxlens_build_info", "The sidecar's version.", labels=["version"])
    build.add_metric([__version__], 1)
    yield build


def _relay(health: pulse.Health) -> Iterator[Metric]:
    if status := health.spool.status:
        yield GaugeMetricFamily("dgxlens_connections", "Open from clients.", status.connections)
        yield GaugeMetricFamily("dgxlens_open_exchanges", "Under way.", status.open_exchanges)
        yield CounterMetricFamily(
            "dgxlens_dropped_exchanges",
            "Relayed, and spooled in part or not at all.",
            status.dropped,
        )
        yield CounterMetricFamily("dgxlens_refused_requests", "Turned away.", status.refused)
