"""`dgxlens alert`, against a real Alertmanager."""

import json
import subprocess

import pytest
import yaml

from dgxlens.cli import main
from dgxlens.deploy import hosts
from tests.monitor.alerts import running
from tests.programs import program
from tests.sidecar.running import Sidecar


@pytest.fixture
def hooks():
    with running.webhooks() as server:
        yield server


def try_out(client, *flags):
    return main(["alert", "test", "--url", str(client.base_url), *flags])


def results(capsys):
    deliveries = json.loads(capsys.readouterr().out)["deliveries"]
    return {one["receiver"]: one["result"] for one in deliveries}


@pytest.mark.slow
def test_each_receiver_gets_one_real_message_each_time(tmp_path, hooks, capsys):
    with running.mail_server() as mail:
        settings = {
            "slack_url": f"http://{hooks.address}/slack",
            "webhook_urls": {"pager": f"http://{hooks.address}/pager"},
            "email_to": ["ops@example.org"],
            "email_from": "dgx@example.org",
            "email_server": mail.address,
            "email_tls": False,
        }
        with running.alertmanager(tmp_path, settings) as client:
            for _ in range(2):
                assert try_out(client, "--format=json") == 0
                assert results(capsys) == dict.fromkeys(
                    ["slack", "email", "webhook-pager"], "taken"
                )
            assert client.get("/api/v2/alerts").json() == []
    assert sorted(path for path, _ in hooks.received) == ["/pager", "/pager", "/slack", "/slack"]
    assert ["A test message" in message["Subject"] for _, message in mail.received] == [True] * 2


def test_a_receiver_that_refuses_is_named_and_its_url_is_shown_nowhere(tmp_path, hooks, capsys):
    settings = {
        "webhook_url": f"http://{hooks.address}/fine",
        "slack_url": f"http://{hooks.address}/the-secret/403",
        "webhook_urls": {"old": f"http://{hooks.address}/the-secret/404"},
    }
    with running.alertmanager(tmp_path, settings) as client:
        assert try_out(client) == 1
        shown = client.get("/api/v2/status").text
    said = capsys.readouterr().out
    assert "webhook      taken" in said
    assert "webhook-old  failed: it refused the message (4xx)" in said
    assert "slack        failed" in said
    logged = (tmp_path / "alertmanager.log").read_text()
    assert "404" in logged
    assert "the-secret" not in said + shown + logged


def test_a_receiver_that_is_away_has_not_taken_it(tmp_path, capsys):
    settings = {"webhook_url": f"http://127.0.0.1:{running.free_port()}/the-secret"}
    with running.alertmanager(tmp_path, settings) as client:
        assert try_out(client, "--timeout=1.5", "--format=json") == 2
    assert results(capsys) == {"webhook": "unknown"}
    assert "the-secret" not in (tmp_path / "alertmanager.log").read_text()


def test_a_dead_mans_url_alone_reaches_no_person(tmp_path, hooks, capsys):
    with running.alertmanager(tmp_path, {"dead_mans_url": f"http://{hooks.address}/"}) as client:
        assert try_out(client) == 1
    assert "alerts reach no one" in capsys.readouterr().out


def test_a_silence_that_holds_it_back_is_said(tmp_path, hooks, capsys):
    with running.alertmanager(tmp_path, {"webhook_url": f"http://{hooks.address}/"}) as client:
        silence = ["silence", "add", "--comment=all", "--author=ops", "alertname=~.+"]
        subprocess.run([program("amtool"), f"--alertmanager.url={client.base_url}", *silence])
        assert try_out(client) == 1
    assert "A silence or an inhibition holds the message back" in capsys.readouterr().out
    assert hooks.received == []


def test_with_no_flag_it_tries_each_deployed_one_and_names_any_that_is_down(
    tmp_path, hooks, capsys
):
    with running.alertmanager(tmp_path, {"webhook_url": f"http://{hooks.address}/"}) as client:
        for name, port in (("down", running.free_port()), ("up", client.base_url.port)):
            way = {"connection": "local", "address": "127.0.0.1", "user": "ops"}
            record = json.dumps({"name": name, "admin_port": port, **way})
            hosts.keep(name, hosts.DEFAULT_SERVER, {"alertmanager.json": record})
        assert main(["alert", "test"]) == 2
    said = capsys.readouterr()
    assert "down cannot be reached" in said.err
    assert said.out.startswith("up:\n  webhook  taken")
    assert main(["alert", "test", "--host", "third"]) == 2
    assert "These do: down, up." in capsys.readouterr().err


def test_on_a_gpu_host_the_sidecar_sends_it(tmp_path, hooks, capsys):
    with running.alertmanager(tmp_path, {"webhook_url": f"http://{hooks.address}/"}) as client:
        flags = ["--alertmanager", str(client.base_url), "--host-name", "spark"]
        with Sidecar(f"http://{hooks.address}", tmp_path / "data", *flags) as sidecar:
            way = {"name": "spark", "connection": "local", "address": "", "user": "ops"}
            ports = {"alertmanager": running.free_port(), "host": sidecar.admin_url.split(":")[2]}
            for name, port in ports.items():
                record = json.dumps(way | {"admin_port": int(port)})
                hosts.keep("spark", "default", {f"{name}.json": record})
            hosts.keep("spark", "default", {"admin-token": sidecar.admin_token})
            assert main(["alert", "test"]) == 0
    assert capsys.readouterr().out.startswith("spark:\n  webhook  taken")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ([], "Run `dgxlens deploy`, or give --url"),
        (["--url", "ftp://127.0.0.1"], "must be a URL with http://"),
        (["--url", "http://ops:hunter2@127.0.0.1"], "no name or password"),
    ],
)
def test_with_nowhere_to_send_it_says_what_to_do(flags, advice, capsys):
    assert main(["alert", "test", *flags]) == 2
    said = capsys.readouterr().err
    assert advice in said
    assert "hunter2" not in said


def test_another_kind_of_server_is_an_error(hooks, capsys):
    assert main(["alert", "test", "--url", hooks.address]) == 2
    assert "Check that Alertmanager runs there" in capsys.readouterr().err


def test_the_printed_rules_hold_the_budget_and_pass_promtool(tmp_path, capsys):
    budget, rules = tmp_path / "budget.yml", tmp_path / "rules.yml"
    budget.write_text("jobs:\n  backup: {every: 1d}\n")
    assert main(["alert", "rules", "--budget", str(budget)]) == 0
    rules.write_text(capsys.readouterr().out)
    subprocess.run([program("promtool"), "check", "rules", "--lint-fatal", rules], check=True)
    groups = yaml.safe_load(rules.read_text())["groups"]
    names = {rule.get("alert") for group in groups for rule in group["rules"]}
    assert {"LeakOnTheWire", "HeartbeatMissed", "BudgetBurningFast"} <= names
