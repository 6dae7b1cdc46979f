"""Is anything wrong? Asked of a real log."""

import json
import time
from datetime import UTC, datetime, timedelta

import httpx
import msgspec
import pytest

from dgxlens.cli import main
from dgxlens.client import LocalClient
from dgxlens.datadir import DataDir
from dgxlens.datadir.state import SidecarAddress
from dgxlens.deploy.status import merge
from dgxlens.monitor import firing
from dgxlens.monitor.alerts import rule_files
from dgxlens.monitor.budget import read_budget
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.findings import add_mute
from dgxlens.operations.health import get_health
from dgxlens.records import Mute
from dgxlens.records.rollout import Deploy, DeployResult
from dgxlens.records.verdict import Reason, Result, Verdict
from dgxlens.spool import Ending
from dgxlens.verify.here import record
from tests import real_prometheus
from tests.monitor.alerts.running import alertmanager
from tests.recorder import test_cost
from tests.recorder.upstream import serving
from tests.recorder.wirelog import HELLO
from tests.sidecar.running import Sidecar, wait_until
from tests.web.pages import scenes
from tests.web.scraping import Scrape
from tests.wire import traffic

HUNG = {"response": [], "status": None, "ending": Ending.CLIENT_LEFT}
REFUSED = {"request": b"", "response": b"{}", "status": 401, "ending": Ending.REFUSED}


def settle(wirelog, **address):
    live = wirelog.data / "deployment.json"
    live.write_text("{}")
    fields = {"host_name": "spark", "deployment_file": str(live)} | address
    DataDir(wirelog.data).address.write(SidecarAddress(relay_url="", relay_key="", **fields))


def health_of(data):
    with LocalClient(data) as sidecar:
        return sidecar.call(get_health, Nothing())


@pytest.fixture
def ask(wirelog):
    """The state, and all that is said."""
    settle(wirelog)

    def answer():
        wirelog.relay.tick()
        wirelog.record()
        health = health_of(wirelog.data)
        return health.state, " ".join(map(str, health.troubles + health.doubts))

    return answer


def bearing(key):
    return {"headers": {"Authorization": f"Bearer fingerprint:{key}"}}


def test_stray_requests_neither_turn_it_red_nor_pass_for_agents(wirelog, ask):
    wirelog.send(b"", b"no", method="GET", target="/favicon.ico", status=404)
    assert ask() == ("unsure", "No agent has called.")

    wirelog.send(agent="chat")
    wirelog.send(b"a=b", b"no", target="/cgi-bin/login", status=404)
    wirelog.send(**REFUSED, **bearing("guess"))
    assert ask() == ("fine", "")


def test_an_agent_with_a_wrong_base_url_is_no_stray(wirelog, ask):
    wirelog.send(response=b"no", agent="lost", target="/chat/completions", status=404)
    assert ask()[0] == "wrong"


def test_requests_that_hang_are_wrong_until_the_agent_is_answered(wirelog, ask):
    wirelog.send(agent="chat", started_at=time.time() + 3600)  # the clock was once ahead
    wirelog.send(agent="chat")
    wirelog.send(**HUNG, agent="chat")
    assert ask() == ("fine", "")  # one quick change of mind

    wirelog.send(**HUNG, agent="chat")
    wirelog.send(agent="other")
    state, said = ask()
    assert (state, "2 unanswered requests. From chat (2 abandoned" in said) == ("wrong", True)

    wirelog.send(agent="chat")
    assert ask() == ("fine", "")


@pytest.mark.parametrize(
    ("hours", "is_answered", "state"), [(0, True, "wrong"), (3, False, "wrong"), (3, True, "fine")]
)
def test_a_failure_counts_for_an_hour_or_until_an_answer(wirelog, ask, hours, is_answered, state):
    wirelog.send(agent="chat", status=500, started_at=time.time() - hours * 3600)
    wirelog.send(agent="chat" if is_answered else "other")
    assert ask()[0] == state


def test_it_is_wrong_when_every_request_is_refused_and_unsure_when_strangers_are(wirelog, ask):
    for _ in range(20):
        wirelog.send(**REFUSED, **bearing("unknown"))
    assert ask()[0] == "wrong"

    wirelog.send(agent="chat", key_name="laptop", **bearing("good"))
    state, said = ask()
    assert (state, "20 requests were refused" in said) == ("unsure", True)
    assert not Scrape(wirelog).by("locked_out_timestamp_seconds", "client")


@pytest.mark.parametrize("name", [None, "baker"])
def test_a_mistyped_key_names_those_of_its_agents_that_have_had_no_answer_since(wirelog, ask, name):
    slip = {**REFUSED, **bearing("godo"), "key_name": "laptop"}
    for agent in ("butler", "baker"):
        wirelog.send(agent=agent, key_name="laptop", **bearing("good"))
    wirelog.send(agent="poet", key_name="desk", **bearing("other"))
    wirelog.send(**slip, agent="newcomer")
    assert ask() == ("fine", "")

    wirelog.send(**slip, agent=name)
    wirelog.send(agent="butler", key_name="laptop", **bearing("good"))
    state, said = ask()
    assert (state, "mistyped key of laptop" in said, "by baker." in said) == ("wrong", True, True)
    series = Scrape(wirelog).by("locked_out_timestamp_seconds", "client", "agent")
    assert list(series) == [("laptop", "baker")]

    wirelog.send(agent="baker", key_name="laptop", **bearing("good"))
    assert "mistyped" not in ask()[1]


@pytest.mark.parametrize("name", [None, "baker"])
def test_a_retired_key_names_its_client_and_those_left_behind_until_they_return(wirelog, ask, name):
    for agent in ("butler", "baker"):
        wirelog.send(agent=agent, key_name="laptop", **bearing("old"))
    wirelog.send(agent="poet", key_name="desk", **bearing("other"))
    wirelog.send(agent="butler", key_name="laptop", **bearing("new"))
    assert ask() == ("fine", "")

    wirelog.send(**REFUSED, agent=name, headers={"x-api-key": "fingerprint:old"})
    state, said = ask()
    assert (state, "key of laptop" in said, "last used by baker." in said) == ("wrong", True, True)
    series = Scrape(wirelog).by("locked_out_timestamp_seconds", "client", "agent")
    assert list(series) == [("laptop", "baker")]

    wirelog.send(agent="baker", key_name="laptop", **bearing("new"))
    assert ask() == ("fine", "")


def test_a_word_that_is_sent_beside_a_key_is_not_taken_for_one(wirelog, ask):
    both = {"Authorization": "Bearer fingerprint:empty", "x-api-key": "fingerprint:real"}
    wirelog.send(agent="chat", key_name="laptop", headers=both)
    wirelog.send(**REFUSED, **bearing("empty"))
    assert ask() == ("fine", "")


def test_a_mute_clears_what_was_found_before_it_for_that_agent_alone(wirelog, ask):
    for agent in ("a", "b"):
        wirelog.send(response=traffic.whole(""), agent=agent)
    until = datetime.now(UTC) + timedelta(hours=1)
    for agent in ("a", "b"):
        state, said = ask()
        assert (state, f"empty-answer for {agent}" in said) == ("wrong", True)
        mute = Mute(kind="empty-answer", agent=agent, reason="known", until=until)
        LocalClient(wirelog.data).call(add_mute, mute)
    assert ask() == ("fine", "")


@pytest.mark.parametrize(
    ("rules", "model", "is_said"),
    [
        ('{"*": {dollars_a_day: 20}}', "no-such-model", True),
        ('{"*": {dollars_a_day: 20}}', test_cost.SONNET, False),
        ('{"*": {dollars_a_day: 20}, ops: {tokens_a_day: 5M}}', "no-such-model", False),
    ],
)
def test_a_limit_in_dollars_does_not_pass_what_has_no_price(
    wirelog, ask, capsys, rules, model, is_said
):
    (file := wirelog.data / "budget.yml").write_text(f"pause: {rules}")
    DataDir(wirelog.data).reserve_names(read_budget(file))
    test_cost.send(wirelog, model, agent="ops", **test_cost.ANTHROPIC)
    state, said = ask()
    assert (state, "What ops spent today" in said) == ("unsure" if is_said else "fine", is_said)
    assert main(["budget", "show", str(file), "--data", str(wirelog.data)]) == is_said
    assert ("For ops, dollars_a_day leaves out 1 exchange" in capsys.readouterr().out) == is_said


def test_an_unjudged_reply_is_neither_good_nor_bad(wirelog, ask):
    wirelog.send(response=b"<html>", agent="chat", target="/model/m/converse")
    state, said = ask()
    assert (state, "1 exchange could not be judged" in said) == ("unsure", True)


@pytest.mark.parametrize(
    ("deploy", "verdict", "minutes", "state"),
    [
        ("passed", "fail", 1, "wrong"),
        ("passed", "fail", 9, "fine"),  # of the server that ran before
        ("passed", "inconclusive", 1, "unsure"),
        ("unverified", "pass", 9, "unsure"),
        ("failed", "pass", 9, "wrong"),
        ("failed", "pass", 1, "fine"),
        ("rolled-back", "pass", 1, "unsure"),
    ],
)
def test_the_last_deploy_and_verdict(wirelog, ask, deploy, verdict, minutes, state):
    wirelog.send(agent="chat")
    at, probed = (datetime.now(UTC) - timedelta(minutes=ago) for ago in (5, minutes))
    last = Deploy(
        id="1", started_at=at, finished_at=at, result=DeployResult(deploy), restarted=True
    )
    (wirelog.data / "deploys.jsonl").write_bytes(msgspec.json.encode(last))
    told = Verdict(result=Result(verdict), summary="So.", started_at=probed, reason=Reason.MANUAL)
    record(DataDir(wirelog.data), told)
    assert ask()[0] == state


def test_status_gives_the_same_answer_and_exits_by_it(wirelog, ask, capsys):
    wirelog.send(agent="chat")
    ask()
    assert main(["status", "--data", str(wirelog.data)]) == 0
    assert capsys.readouterr().out.startswith("Nothing is wrong.")

    scenes.leak(wirelog)
    _, said = ask()
    assert main(["status", "--data", str(wirelog.data), "--format=json"]) == 1
    shown = json.loads(capsys.readouterr().out)
    assert (shown["health"]["state"], shown["problems"]) == ("wrong", [said])


def test_an_alertmanager_that_does_not_answer_is_a_doubt(wirelog, ask, closed_port):
    wirelog.send(agent="chat")
    settle(wirelog, alertmanager_url=f"http://127.0.0.1:{closed_port}")
    state, said = ask()
    assert (state, "Alertmanager does not answer" in said) == ("unsure", True)


def test_alerts_count_unless_they_are_silenced_or_of_another_host(wirelog, ask, tmp_path):
    def fire(name, **labels):
        alert = {"labels": {"alertname": name, **labels}, "annotations": {"summary": "Hot"}}
        manager.post("/api/v2/alerts", json=[alert]).raise_for_status()

    def of_a_host_that_watches():
        survey = {"alerting": {}, "alerts": manager.get(firing.PATH).text}
        status = merge.merged([("watcher", json.dumps(survey).encode())])
        return merge.exit_status(status), status.hosts[0].unchecked

    wirelog.send(agent="chat")
    with alertmanager(tmp_path, {}) as manager:
        settle(wirelog, alertmanager_url=str(manager.base_url))
        assert (ask()[0], of_a_host_that_watches()) == ("unsure", (0, (firing.UNFED,)))

        fire("DeadMansSwitch", severity="none")
        fire("GpuHot", severity="warning", host="other")
        assert (ask(), of_a_host_that_watches()) == (("fine", ""), (1, ()))

        fire("GpuHot", severity="warning", host="spark")
        assert ask() == ("wrong", "Warning alert GpuHot is firing. Hot")

        silence = {"startsAt": "2000-01-01T00:00:00Z", "endsAt": "2999-01-01T00:00:00Z"}
        silence["matchers"] = [{"name": "alertname", "value": "GpuHot", "isRegex": False}]
        by = {"createdBy": "ops", "comment": "known"}
        manager.post("/api/v2/silences", json=silence | by).raise_for_status()
        assert ask() == ("fine", "")


@pytest.mark.slow
def test_a_rotated_key_becomes_an_alert_that_status_shows(tmp_path, capsys):
    def call(sidecar):
        headers = {"Authorization": f"Bearer {'old' * 8}", "X-Dgxlens-Agent": "baker"}
        url = sidecar.url + traffic.CHAT
        return httpx.post(url, content=HELLO, headers=headers, trust_env=False).status_code

    data, keys = tmp_path / "data", tmp_path / "keys"
    with serving(scenes.leaks) as upstream, alertmanager(tmp_path, {}) as manager:
        flags = ["--keys", keys, "--alertmanager", str(manager.base_url), "--host-name", "spark"]
        keys.write_text(f"laptop {'old' * 8}\n")
        with Sidecar(upstream, data, *flags) as sidecar:
            assert call(sidecar) == 200
            wait_until(lambda: health_of(data).troubles, "the leak")
        keys.write_text(f"laptop {'new' * 8}\n")
        sent_to = {
            "alertmanagers": [{"static_configs": [{"targets": [manager.base_url.netloc.decode()]}]}]
        }
        with Sidecar(upstream, data, *flags) as sidecar:
            assert call(sidecar) == 401
            assert DataDir(data).address.read().agents_url == sidecar.url
            targets = {"wirelog": sidecar.admin_url}
            with real_prometheus.watching(
                tmp_path / "p", targets, "1s", rule_files(), alerting=sent_to
            ):
                wait_until(lambda: "AgentLockedOut" in str(health_of(data).troubles), "the alert")
                assert main(["status", "--data", str(data)]) == 1
    shown = capsys.readouterr().out
    assert "AgentLockedOut is firing. A retired or mistyped key of laptop is being" in shown
    assert "the agents that last used it: baker;" in shown
