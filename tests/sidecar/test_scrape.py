"""A real sidecar's /metrics, as promtool and a real Prometheus see it."""

import re
import subprocess
from pathlib import Path

import httpx
import pytest

from dgxlens.monitor.alerts import rule_files
from tests.programs import program
from tests.real_prometheus import watching
from tests.recorder.upstream import serving
from tests.sidecar.running import PATIENCE, Sidecar, wait_until
from tests.web.invented import STATED, inventions
from tests.wire import traffic

MANUAL = Path(__file__).parents[2] / "docs/reference/metrics.md"
LOST = traffic.whole("").replace(b'"stop"', b'"tool_calls"')
BUDGET = """
agents: {ops: {never: [{detector: "report:read-back"}]}}
jobs: {backup: {every: 1h}}
"""


def connected(sidecar):
    headers = {"Authorization": f"Bearer {sidecar.admin_token}"}
    return httpx.Client(base_url=sidecar.url, headers=headers, timeout=PATIENCE, trust_env=False)


def reply_to(request):
    return LOST if b"lose" in request else traffic.events(traffic.LEAK)


def ask(client, agent, words="leak"):
    request = traffic.request(traffic.user(words), tools=[traffic.EXEC])
    client.post(f"/agent/{agent}{traffic.CHAT}", content=request).raise_for_status()


def checked_scrape(sidecar):
    text = httpx.get(f"{sidecar.admin_url}/metrics", timeout=PATIENCE, trust_env=False).text
    check = [program("promtool"), "check", "metrics"]
    done = subprocess.run(check, input=text, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    return text


def test_promtool_finds_nothing_to_say_and_the_manual_lists_every_metric(tmp_path):
    (budget := tmp_path / "budget.yml").write_text(BUDGET)
    with (
        serving(reply_to) as upstream,
        Sidecar(upstream, tmp_path / "data", "--budget", budget) as sidecar,
        connected(sidecar) as client,
    ):
        ask(client, "ops")
        ask(client, "q%22%5C%0A%F0%9F%99%82")
        api = f"{sidecar.admin_url}/api/v1"
        client.post(f"{api}/heartbeats/backup/fail").raise_for_status()
        claim = {"exchange": "chatcmpl-1", "check": "read-back", "result": "fail"}
        client.post(f"{api}/reports", json=claim).raise_for_status()
        wait_until(lambda: any("last_failed_report" in name for name in sidecar.metrics()))
        text = checked_scrape(sidecar)
    listed = set(re.findall(r"`(\w+)`", MANUAL.read_text()))
    assert set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE)) - listed == set()
    assert not re.search(r"^dgxlens_metrics_source_failed.* 1\.0$", text, re.MULTILINE)


@pytest.mark.slow
def test_ten_thousand_invented_agents_and_tools_stay_within_the_stated_bound(tmp_path):
    replies = (reply for _, _, reply in inventions(10_000))
    with (
        serving(lambda _: next(replies)) as upstream,
        Sidecar(upstream, tmp_path / "data") as sidecar,
        connected(sidecar) as client,
    ):
        for agent, request, _ in inventions(10_000):
            client.post(f"/agent/{agent}{traffic.CHAT}", content=request).raise_for_status()
        wait_until(lambda: sidecar.recorded() == 10_000, "the recorder", seconds=600)
        series = sum(not line.startswith("#") for line in checked_scrape(sidecar).splitlines())
        counted = [n for name, n in sidecar.metrics().items() if "dgxlens_exchanges_total" in name]
    print(f"{series:,} series")
    assert (series <= STATED, sum(counted)) == (True, 10_000)


@pytest.mark.slow
def test_a_new_agents_first_finding_alerts_also_if_no_scrape_came_before_a_restart(tmp_path):
    def alerted(agent):
        firing = f'ALERTS{{alertstate="firing", agent="{agent}"}}'
        return {labels["alertname"] for labels, _ in prometheus.query(firing)}

    data = tmp_path / "data"
    with (
        serving(reply_to) as upstream,
        Sidecar(upstream, data) as first,
        connected(first) as client,
    ):
        address = first.admin_url
        with watching(
            tmp_path / "prometheus", {"wirelog": address}, "1s", rule_files()
        ) as prometheus:
            wait_until(lambda: prometheus.query("up == 1"), "a scrape")
            ask(client, "new")
            wait_until(lambda: alerted("new") == {"LeakOnTheWire"}, "the leak's alert")
            assert first.stop() == 0
            with Sidecar(upstream, data) as unscraped, connected(unscraped) as client:
                ask(client, "unseen", "lose")
                assert unscraped.stop() == 0
            with Sidecar(upstream, data, "--admin", address.removeprefix("http://")):
                wait_until(lambda: alerted("unseen") == {"BudgetNeverBroken"}, "the lost call's")
                assert alerted("new") == {"LeakOnTheWire"}
