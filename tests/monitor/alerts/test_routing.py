"""The routing and the templates, in a real Alertmanager."""

import base64
import itertools
import subprocess

import pytest

from dgxlens.deploy.monitoring.receivers import receivers_in
from dgxlens.monitor.alerts import routing
from dgxlens.monitor.alerts.ruleset import as_yaml
from tests.monitor.alerts import running
from tests.programs import program
from tests.sidecar.running import wait_until

_hosts = (f"host{number}" for number in itertools.count())


def alert(name, /, **labels):
    return {"alertname": name, "severity": "critical", "server": "default", **labels}


def leak(kind="tool-call-leaked", agent="butler", cause="the parser waits"):
    return alert("LeakOnTheWire", kind=kind, agent=agent, cause=cause)


def of_the_host(name, /, **labels):
    return alert(name, server="", **labels)


ONE_CAUSE = {
    "a reply that leaks in three ways, and breaks the budget and verify": [
        leak(),
        leak("reasoning-leaked", cause="another"),
        leak("control-token-leaked", cause="a third"),
        alert("BudgetNeverBroken", agent="butler", kind="request-inconsistent"),
        alert("BudgetBurningFast", agent="butler"),
        alert("VerifyFailed"),
    ],
    "a dead rank, which takes its head's vLLM with it": [
        of_the_host("RankDown", node="spark2", cause="exited"),
        alert("VllmDown"),
        alert("VerifyFailed"),
    ],
    "seven agents behind one bad flag": [leak(agent=f"agent{number}") for number in range(7)],
    "a stopped vLLM, with all that needs it": [
        alert("VllmDown"),
        alert("TargetDown", job="vllm"),
        alert("HeartbeatMissed", name="backup"),
        alert("BudgetBurningFast", agent="butler"),
        alert("VerifyFailed"),
    ],
    "a sidecar through which the rest is scraped": [
        alert("SidecarDown"),
        alert("TargetDown", job="wirelog"),
        of_the_host("TargetDown", job="node"),
    ],
    "a GPU that falls off the bus": [
        of_the_host("GpuXid", gpu="0"),
        of_the_host("GpuLost"),
        alert("VllmDown"),
        alert("HeartbeatMissed", name="backup"),
    ],
    "a full disk": [
        of_the_host("DiskAlmostFull", device="/dev/sda"),
        of_the_host("DiskFillingUp", device="/dev/sda"),
        alert("WireLogNotRecording"),
        alert("BudgetUnwatched", detector="recorder"),
    ],
    "a scheduler that stops all its jobs": [
        alert("HeartbeatMissed", name="backup"),
        alert("HeartbeatMissed", name="report"),
    ],
}
TWO_CAUSES = {
    "two servers": [alert("VllmDown"), alert("HeartbeatMissed", server="coder")],
    "two causes of a leak": [leak(), leak(agent="poet", cause="no tool parser")],
    "a leak and a tool that vanished": [
        leak(),
        alert("BudgetNeverBroken", agent="butler", kind="tool-vanished"),
    ],
    "a stopped vLLM and a stopped exporter": [
        alert("VllmDown"),
        of_the_host("TargetDown", job="gpu"),
    ],
    "two disks": [
        of_the_host("DiskAlmostFull", device="/dev/sda"),
        of_the_host("DiskFillingUp", device="/dev/sdb"),
    ],
}


class Post:
    def __init__(self, client, hooks, mail):
        self._client, self._hooks, self._mail = client, hooks, mail

    def fire(self, alerts, host=None, **annotations):
        """On a host of their own, whose name it returns."""
        host = host or next(_hosts)
        notes = {"summary": f"On {host}", **annotations}
        body = [{"labels": {**labels, "host": host}, "annotations": notes} for labels in alerts]
        self._client.post("/api/v2/alerts", json=body).raise_for_status()
        return host

    def names_sent(self, host, at_least=0):
        """Of each message's alerts, once a later alert has gone the same way."""
        wait_until(lambda: len(self._sent(host)) >= at_least)  # groups keep no order
        later = self.fire([alert("GpuHot")])
        wait_until(lambda: self._sent(later))
        return [{one["labels"]["alertname"] for one in sent["alerts"]} for sent in self._sent(host)]

    def bodies(self, path):
        return [body for where, body in self._hooks.received if where == path]

    def slack(self, host):
        attachments = (body["attachments"][0] for body in self.bodies("/slack"))
        return next((one for one in attachments if f"{host} " in one["title"]), None)

    def mail(self, host):
        return next((one for one in self._mail.received if f"{host} " in one[1]["Subject"]), None)

    def _sent(self, host):
        return [body for body in self.bodies("/hook") if body["commonLabels"]["host"] == host]


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    with running.webhooks() as hooks, running.mail_server() as mail:
        settings = {
            "webhook_url": f"http://{hooks.address}/hook",
            "slack_url": f"http://{hooks.address}/slack",
            "dead_mans_url": f"http://{hooks.address}/switch",
            "email_to": "ops@example.org, Ann <ann@example.org>",
            "email_from": "dgx@example.org",
            "email_server": mail.address,
            "email_username": "dgx",
            "email_password": "correct horse",
            "email_tls": "no",
        }
        with running.alertmanager(tmp_path_factory.mktemp("alertmanager"), settings) as client:
            yield Post(client, hooks, mail)


@pytest.fixture(scope="module")
def host_of(post):
    """All stories at once, so that each also shows that the others' hosts do not touch it."""
    return {story: post.fire(alerts) for story, alerts in (ONE_CAUSE | TWO_CAUSES).items()}


@pytest.mark.parametrize("story", ONE_CAUSE)
def test_one_cause_sends_one_message_which_names_the_cause(post, host_of, story):
    assert post.names_sent(host_of[story], 1) == [{ONE_CAUSE[story][0]["alertname"]}]


@pytest.mark.parametrize("story", TWO_CAUSES)
def test_two_causes_send_two(post, host_of, story):
    assert len(post.names_sent(host_of[story], 2)) == 2


def test_a_planned_restart_sends_none_and_hides_nothing_on_another_host(post):
    symptoms = [alert("HeartbeatMissed"), alert("VerifyFailed"), alert("BudgetBurningFast")]
    restarting = post.fire([alert("PlannedRestart", severity="none"), *symptoms])
    other = post.fire(symptoms)
    assert post.names_sent(restarting) == []
    assert len(post.names_sent(other, len(symptoms))) == len(symptoms)


def test_the_alert_that_always_fires_goes_to_the_switch_alone(post):
    host = post.fire([alert("DeadMansSwitch", severity="none")])
    wait_until(lambda: post.bodies("/switch"))
    assert post.names_sent(host) == []
    assert {body["commonLabels"]["alertname"] for body in post.bodies("/switch")} == {
        "DeadMansSwitch"
    }


def test_slack_gets_the_story_and_an_agents_name_can_neither_ping_nor_link(post):
    host = post.fire(
        [leak()],
        host="slack",
        summary="On slack <!channel>\nfor https://example.org",
        description="Likely cause: <|tool_call> & more",
        link="https://slack:8002/exchanges/e1",
        runbook="dgxlens manual LeakOnTheWire",
    )
    shown = wait_until(lambda: post.slack(host))
    assert shown["title"] == "[critical] On slack &lt;!channel&gt; for https[:]//example.org"
    assert shown["title_link"] == "https://slack:8002/exchanges/e1"
    assert shown["text"].split("\n")[:2] == [
        "Likely cause: &lt;|tool_call&gt; &amp; more",
        "<https://slack:8002/exchanges/e1|Open the page>"
        " Runbook: https://slack:8002/manual/LeakOnTheWire",
    ]


@pytest.mark.parametrize(
    ("name", "link", "command"),
    [
        ("lan", "http://10.0.0.7:8002/exchanges/3f9a-17", "dgxlens open 3f9a-17"),
        ("named", "http://spark.ts.net.example.org:8002/log?agent=a", "dgxlens open"),
        ("beside", "http://100.128.0.7:8002/", "dgxlens open"),
        ("tailnet", "http://100.64.0.7:8002/exchanges/3f9a-17", None),
        ("magic", "http://spark.example.ts.net:8002/", None),
    ],
)
def test_a_link_that_could_not_open_gives_way_to_a_command(post, name, link, command):
    by_hand = "dgxlens manual LeakOnTheWire"
    host = post.fire([leak()], host=name, summary=f"On {name} ", link=link, runbook=by_hand)
    shown, (_, mail) = wait_until(lambda: post.slack(host)), wait_until(lambda: post.mail(host))
    assert f"Page: {command or link}" in mail.get_body(["plain"]).get_content().splitlines()
    assert shown.get("title_link") == (None if command else link)
    offered = f"Page: {command}" if command else f"<{link}|Open the page>"
    runbook = by_hand if command else f"{link.partition(':8002')[0]}:8002/manual/LeakOnTheWire"
    assert f"{offered} Runbook: {runbook}" in shown["text"]
    assert f"Runbook: {runbook}" in mail.get_body(["plain"]).get_content().splitlines()


@pytest.mark.parametrize(
    ("name", "link"), [("SidecarDown", {"link": "https://down:8002/"}), ("TargetMissing", {})]
)
def test_the_runbook_is_a_command_where_no_sidecar_can_serve_it(post, name, link):
    host, by_hand = name.lower(), f"dgxlens manual {name}"
    post.fire([alert(name)], host=host, summary=f"On {host} ", runbook=by_hand, **link)
    assert f"Runbook: {by_hand}" in wait_until(lambda: post.slack(host))["text"]


def test_email_logs_in_and_goes_to_each_address_as_plain_text_with_no_added_header(post):
    host = post.fire(
        [alert("VllmDown", server="coder")],
        host="mail",
        summary="On mail \r\nBcc: x@example.org",
        link="https://mail:8002/",
    )
    commands, message = wait_until(lambda: post.mail(host))
    assert "AUTH PLAIN " + base64.b64encode(b"\0dgx\0correct horse").decode() in commands
    assert [one for one in commands if one.startswith("RCPT")] == [
        "RCPT TO:<ops@example.org>",
        "RCPT TO:<ann@example.org>",
    ]
    assert message["Subject"] == "[critical] On mail  Bcc: x@example.org (server coder)"
    assert message["Bcc"] is None
    assert message.get_body(["html"]) is None
    assert "Page: https://mail:8002/" in message.get_body(["plain"]).get_content()


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=TargetDown host=spark", "operator"),
        ("alertname=HeartbeatMissed host=spark", "operator"),
        ("alertname=TargetMissing", "operator"),
        ("alertname=DeadMansSwitch", "dead-mans-switch"),
        ("alertname=TargetDown namespace=theirs", "theirs"),
        ("alertname=PostgresDown host=spark", "theirs"),
    ],
)
def test_merged_into_another_config_it_takes_our_alerts_and_no_others(tmp_path, labels, receiver):
    config = routing.config_to_merge(receivers_in({}))
    config["route"]["receiver"] = "theirs"
    config["receivers"].append({"name": "theirs"})
    (tmp_path / "merged.yml").write_text(as_yaml(config))
    argv = [program("amtool"), "config", "routes", "test", "--config.file=merged.yml"]
    routed = subprocess.check_output([*argv, *labels.split()], cwd=tmp_path, text=True)
    assert routed.strip() == receiver
