"""`/metrics` of a data folder, as a scraper gets it."""

import asyncio

import httpx
from prometheus_client.parser import text_string_to_metric_families

from dgxlens.web.app import admin_app

AS_PROMETHEUS = {"X-Prometheus-Scrape-Timeout-Seconds": "10", "User-Agent": "Prometheus/2.53"}


def ask(wirelog, method, path, *, keys=(), **request):
    """Of the admin port, from loopback, once all that was sent is recorded."""

    async def asking():
        app = admin_app(wirelog.data, "token", keys=keys)
        transport = httpx.ASGITransport(app, client=("127.0.0.1", 1))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.request(method, path, **request)

    if wirelog.lock:
        wirelog.record()
    return asyncio.run(asking())


class Scrape:
    def __init__(self, wirelog, headers=None):
        self.text = ask(wirelog, "GET", "/metrics", headers=headers).text

    def samples(self, name):
        lines = (line for line in self.text.splitlines() if line.startswith(f"dgxlens_{name}"))
        families = text_string_to_metric_families("\n".join(lines))
        return [each for one in families for each in one.samples if each.name == f"dgxlens_{name}"]

    def by(self, name, *labels, **wanted):
        """The values of one metric, by these labels, among the series with the wanted ones."""
        found = {}
        for sample in self.samples(name):
            if wanted.items() <= sample.labels.items():
                key = tuple(sample.labels.get(label, "") for label in labels)
                key = key[0] if len(key) == 1 else key
                found[key] = found.get(key, 0) + sample.value
        return found

    @property
    def series(self):
        return sum(not line.startswith("#") for line in self.text.splitlines())
