import asyncio
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dgxlens.spool import Ending
from dgxlens.store.counters import MAX_AGENTS, OTHER
from dgxlens.web import api
from dgxlens.web.app import admin_app
from tests.wire.traffic import EXEC, LEAK, events, request

KEY = {"Authorization": "Bearer token"}


def call(wirelog, path, headers=KEY, method="GET", address="192.0.2.1"):
    async def ask():
        transport = httpx.ASGITransport(admin_app(wirelog.data, "token"), client=(address, 1))
        async with httpx.AsyncClient(transport=transport, base_url="https://admin") as client:
            return await client.request(method, path, headers=headers)

    if wirelog.lock:
        wirelog.record()
    return asyncio.run(ask())


def samples(wirelog, name):
    """Each series of a metric: its labels' values in the order of their names, and its value."""
    families = text_string_to_metric_families(call(wirelog, "/metrics").text)
    return {
        tuple(value for _, value in sorted(sample.labels.items())): sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"dgxlens_{name}"
    }


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer toke"}, {"Authorization": "token"}]
)
def test_every_route_of_the_api_needs_the_token_even_from_loopback(wirelog, headers):
    name = wirelog.send()
    for route in api.routes():
        path, method = f"/api/v1{route.path.format(id=name, name='x')}", min(route.methods)
        assert call(wirelog, path, headers, method, "127.0.0.1").status_code == 401
    assert wirelog.ids() == [name]


@pytest.mark.parametrize(
    ("address", "headers", "status"),
    [
        ("127.0.0.1", {}, 200),
        ("::1", {}, 200),
        ("::ffff:127.0.0.1", {}, 200),
        ("192.0.2.1", {}, 401),
        ("192.0.2.1", {"X-Forwarded-For": "127.0.0.1"}, 401),
        ("127.0.0.1", {"X-Forwarded-For": "192.0.2.1"}, 401),
        ("192.0.2.1", KEY, 200),
    ],
)
def test_metrics_are_open_to_loopback_alone(wirelog, address, headers, status):
    assert call(wirelog, "/metrics", headers, address=address).status_code == status


def test_health_is_open_and_fails_when_the_sidecar_has_stopped(wirelog):
    assert call(wirelog, "/healthz", {}).status_code == 200
    assert samples(wirelog, "recording_healthy") == {(): 1}
    wirelog.stop()
    answer = call(wirelog, "/healthz", {})
    assert (answer.status_code, answer.json()["problems"]) == (503, ["no-relay", "no-recorder"])
    assert samples(wirelog, "recording_healthy") == {(): 0}


def test_metrics_still_answer_when_the_store_is_damaged(wirelog):
    wirelog.stop()
    (wirelog.data / "log.sqlite").write_bytes(b"?" * 8192)
    assert ("store-damaged",) in samples(wirelog, "recording_problem")
    assert call(wirelog, "/api/v1/exchanges").status_code == 503


def test_the_first_finding_shows_at_once_and_counts_survive_a_restart(wirelog):
    agent, began = 'a"\\\nb', time.time()
    wirelog.recorded(request(tools=[EXEC]), events(LEAK), agent=agent)
    wirelog.restart_recorder()
    wirelog.send(request(), events("Fine."), agent=agent)
    assert samples(wirelog, "exchanges_total") == {
        (agent, "gemma", "wrong"): 1,
        (agent, "gemma", "ok"): 1,
    }
    assert samples(wirelog, "findings_total")[agent, "tool-call-leaked", "gemma"] == 1
    assert samples(wirelog, "last_finding_timestamp_seconds")[agent, "tool-call-leaked"] > began - 1
    assert samples(wirelog, "time_to_first_token_seconds_bucket")[agent, "+Inf", "gemma"] == 2


def test_labels_that_clients_choose_are_bounded(wirelog):
    wirelog.send(agent="stranger", status=401, ending=Ending.REFUSED, bodies=False)
    wirelog.send(request(model="typo"), status=404, agent="agent-0")
    for number in range(MAX_AGENTS + 5):
        wirelog.send(agent=f"agent-{number}")
    counted = samples(wirelog, "exchanges_total")
    assert counted["", "", "refused"] == counted["agent-0", OTHER, "failed"] == 1
    assert counted[OTHER, "gemma", "ok"] == 5
    assert f"agent-{MAX_AGENTS + 4}" in {entry.agent for entry in wirelog.entries()}


@pytest.mark.parametrize(
    "path",
    [
        "/exchanges?agnet=a",
        "/exchanges?limit=0",
        "/exchanges?since=yesterday",
        "/exchanges?since=2026-12-24T00:00:00",
        "/exchanges?outcome=fine",
        "/exchanges?cursor=x",
        "/coverage?until=1",
    ],
)
def test_a_bad_parameter_is_refused_in_words(wirelog, path):
    answer = call(wirelog, f"/api/v1{path}")
    assert (answer.status_code, answer.json()["code"]) == (400, "bad-request")


@pytest.mark.parametrize("filters", ["", "?agnet=a", "?grep=", "?grep=%20"])
def test_nothing_is_erased_without_a_filter_that_counts(wirelog, filters):
    name = wirelog.send()
    assert call(wirelog, f"/api/v1/exchanges{filters}", method="DELETE").status_code == 400
    assert wirelog.ids() == [name]


def test_a_body_is_served_as_bytes_that_no_browser_will_run(wirelog):
    name = wirelog.send(response=b"<script>", reply_headers={"Content-Type": "text/html"})
    answer = call(wirelog, f"/api/v1/exchanges/{name}/response")
    assert answer.content == b"<script>"
    assert answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["x-content-type-options"] == "nosniff"
