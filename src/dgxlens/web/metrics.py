"""`/healthz` and `/metrics`. Both answer whatever the state of the store and the disk."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.requests import Request
from starlette.responses import Response

from dgxlens import __version__
from dgxlens.datadir import DataDir, recorder_lock
from dgxlens.recorder.mutes import Mutes
from dgxlens.store import StoreError
from dgxlens.store.file import DAMAGED, stores_set_aside
from dgxlens.web.problems import as_json
from dgxlens.web.scrapers import SCRAPER_HEADER, Scrapers
from dgxlens.web.subject_metrics import SOURCES
from dgxlens.web.traffic_metrics import traffic_metrics

log = logging.getLogger(__name__)
_scrapers = Scrapers()
_complaints: dict[str, str] = {}  # by source, so that each is logged once and not at every scrape


def get_health(request: Request) -> Response:
    health = recorder_lock.health(request.app.state.data)
    alive = health.relay_alive and health.recorder_alive
    report = {
        "relay": health.relay_alive,
        "recorder": health.recorder_alive,
        "recording": not health.problems,
        "problems": health.problems,
    }
    return as_json(report, 200 if alive else 503)


def get_metrics(request: Request) -> Response:
    data = request.app.state.data
    families = sidecar_metrics(data)
    if SCRAPER_HEADER in request.headers:
        who = data, request.client and request.client.host, request.headers.get("user-agent")
        _scrapers.adapt(who, families)
    text = generate_latest(_Collected(families))
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")


def sidecar_metrics(path: Path) -> list[Metric]:
    with DataDir(path, patience=0) as data:
        health, families = data.health(), []
        try:
            families = list(traffic_metrics(data.log, Mutes(path).heeded()))
        except StoreError as error:
            health.problems = list(dict.fromkeys([*health.problems, error.problem]))
        return [*families, *_recording(health, data), *_relay(health), *_of_subjects(data)]


@dataclass
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _of_subjects(data: DataDir) -> Iterator[Metric]:
    failed = GaugeMetricFamily(
        "dgxlens_metrics_source_failed",
        "1 for each part of the sidecar whose metrics are missing from this scrape.",
        labels=["source"],
    )
    for name, source in SOURCES.items():
        try:
            yield from list(source(data))
            _complaints.pop(name, None)
            failed.add_metric([name], 0)
        except Exception as error:
            if _complaints.get(name) != repr(error):
                _complaints[name] = repr(error)
                log.error("the metrics of %s are missing: %r", name, error)
            failed.add_metric([name], 1)
    yield failed


def _recording(health: recorder_lock.Health, data: DataDir) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "dgxlens_recording_healthy", "1 while traffic reaches the log.", int(not health.problems)
    )
    problems = GaugeMetricFamily(
        "dgxlens_recording_problem",
        "1 for each reason why traffic does not reach the log.",
        labels=["problem"],
    )
    for problem in health.problems:
        problems.add_metric([problem], 1)
    yield problems
    if health.lag_seconds is not None:
        yield GaugeMetricFamily(
            "dgxlens_recorder_lag_seconds",
            "The time since the recorder last caught up with the traffic.",
            health.lag_seconds,
        )
    with suppress(OSError):
        size, _, free = shutil.disk_usage(data.path)
        yield GaugeMetricFamily(
            "dgxlens_data_free_bytes", "Free room on the data folder's disk.", free
        )
        yield GaugeMetricFamily(
            "dgxlens_data_size_bytes", "The size of the data folder's disk.", size
        )
    backlog = health.spool.backlog_bytes
    yield GaugeMetricFamily("dgxlens_spool_bytes", "Traffic that waits for the recorder.", backlog)
    with suppress(OSError):
        size = data.store_size()
        yield GaugeMetricFamily("dgxlens_store_bytes", "The size of the store's file.", size)
    damaged = len(stores_set_aside(data.path, DAMAGED))
    yield GaugeMetricFamily(
        "dgxlens_damaged_stores", "Damaged stores that were set aside.", damaged
    )
    build = GaugeMetricFamily("dgxlens_build_info", "The sidecar's version.", labels=["version"])
    build.add_metric([__version__], 1)
    yield build


def _relay(health: recorder_lock.Health) -> Iterator[Metric]:
    if status := health.spool.status:
        yield GaugeMetricFamily(
            "dgxlens_connections", "Open connections from clients.", status.connections
        )
        yield GaugeMetricFamily(
            "dgxlens_open_exchanges", "Exchanges that vLLM has now.", status.at_the_server
        )
        yield GaugeMetricFamily(
            "dgxlens_held_requests", "Requests that wait for a planned restart.", status.held
        )
        yield CounterMetricFamily(
            "dgxlens_dropped_exchanges",
            "Exchanges that were passed on, but recorded only in part or not at all.",
            status.dropped,
        )
        yield CounterMetricFamily(
            "dgxlens_refused_requests", "Requests that the sidecar turned away.", status.refused
        )
