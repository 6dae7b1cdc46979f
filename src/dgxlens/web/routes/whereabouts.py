"""Where this sidecar's page is, so that an alert or a dashboard links to the right host."""

from collections.abc import Iterator
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily, Metric

from dgxlens.datadir.whereabouts import FILE_NAME, SidecarAddress


def metrics(data: Path) -> Iterator[Metric]:
    if (data / FILE_NAME).exists():
        page = GaugeMetricFamily("dgxlens_page_info", "The page's address.", labels=["url"])
        page.add_metric([SidecarAddress.read(data).public_url.rstrip("/")], 1)
        yield page
