"""What each Prometheus is shown of series that are new to it.

A series that first appears at 1 has, to Prometheus, not risen. Agents, models and tools cannot be
known beforehand, so a new counter is shown at zero once, and `rate()` sees its first count.

An alert names its exchange, so that id is a label. Were it to follow an agent that leaks all day,
Prometheus would get 360 new series an hour from that one agent and kind. `Examples` slows it.
"""

import threading
import time
from collections import deque
from collections.abc import Hashable, Sequence

from prometheus_client.core import Metric
from prometheus_client.samples import Sample

SCRAPER_HEADER = "x-prometheus-scrape-timeout-seconds"  # vmagent and Alloy send it too
_MOST_SCRAPERS = 16
_CUMULATIVE = ("counter", "histogram")

MOST_CHANGES, IN_SECONDS = 3, 900

_SUBJECTS = {"dgxlens_last_finding_info": "kind", "dgxlens_last_failed_report_info": "check"}

_Key = tuple[str, str, str]


class Scrapers:
    def __init__(self) -> None:
        self._shown: dict[Hashable, tuple[dict[str, set[int]], Examples]] = {}  # by scraper
        self._lock = threading.Lock()

    def adapt(self, scraper: Hashable, families: Sequence[Metric]) -> None:
        """The first sight of a family is left true: a zero there would pass for a restart."""
        with self._lock:
            shown, examples = self._shown[scraper] = self._shown.pop(scraper, ({}, Examples()))
            if len(self._shown) > _MOST_SCRAPERS:
                del self._shown[next(iter(self._shown))]
            examples.hold(families)
            for family in families:
                if family.type in _CUMULATIVE:
                    _zero_new_series(family, shown)


def _zero_new_series(family: Metric, shown: dict[str, set[int]]) -> None:
    series = list(map(_series_of, family.samples))
    before, shown[family.name] = shown.get(family.name), set(series)
    if before is not None and shown[family.name] - before:
        family.samples = [
            sample if each in before else sample._replace(value=0)
            for each, sample in zip(series, family.samples, strict=True)
        ]


def _series_of(sample: Sample) -> int:
    return hash((sample.name, *sample.labels.values()))


class Examples:
    """For one scraper."""

    def __init__(self) -> None:
        self._shown: dict[_Key, tuple[dict[str, str], deque[float]]] = {}

    def hold(self, families: Sequence[Metric]) -> None:
        """The value, which is the time of the latest event, is never held back."""
        before, self._shown, now = self._shown, {}, time.monotonic()
        for family in (each for each in families if each.name in _SUBJECTS):
            for position, sample in enumerate(family.samples):
                key = family.name, sample.labels["agent"], sample.labels[_SUBJECTS[family.name]]
                labels, changes = before.get(key) or ({}, deque(maxlen=MOST_CHANGES))
                allowed = len(changes) < MOST_CHANGES or now - changes[0] >= IN_SECONDS
                if labels != sample.labels and allowed:
                    labels = sample.labels
                    changes.append(now)
                self._shown[key] = labels, changes
                family.samples[position] = sample._replace(labels=labels)
