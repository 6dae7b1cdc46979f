"""`replay --minimize` and `--pin`."""

import json
import os
import subprocess

import pytest

from dgxlens.datadir import DataDir
from dgxlens.replay.pins import pinned
from tests.cli.stage import CLEAN, LEAKED, LEAKY, after_a_tool, forty_messages, saying
from tests.wire.traffic import LEAK

HOSTILE = "it's $(touch pwned) `touch pwned`\nJSON\n\\ Größe \x1b[2J \ud83d"


def curl(script, server, folder):
    environment = {"PATH": os.environ["PATH"], "SERVER": server.url, "API_KEY": "mine"}
    command = ["sh", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)


def test_the_curl_command_shows_the_leak_by_itself(run, agent, upstream, tmp_path):
    script = tmp_path / "report.sh"
    ran = run("replay", agent.send(forty_messages()), "--minimize", "-o", script, "--format=json")
    least = ran.records[0]["least"]
    assert (ran.status, least["complete"]) == (1, True)
    assert least["request"] == after_a_tool()
    assert least["calls"] == len(upstream.requests) - 1
    assert f"# vllm: {LEAKY}\n" in script.read_text()
    assert script.stat().st_mode & 0o077 == 0
    assert b"<|tool_call>" in curl(script, upstream, tmp_path).stdout


def test_a_prompt_stays_text_in_the_command_and_loses_its_credentials(
    run, agent, upstream, tmp_path
):
    upstream.meddle = lambda body: saying(LEAK if b"pwned" in body else "Fine.")
    secret = "sk-abcdefghijklmnopqrstuvwx"
    leak = agent.send(after_a_tool(f"{secret} {HOSTILE}", temperature=float("nan")))
    ran = run("replay", leak, "--minimize", "-o", tmp_path / "report.sh", "--format=json")
    curl(tmp_path / "report.sh", upstream, tmp_path)
    assert json.loads(upstream.bodies[-1])["messages"][-1]["content"] == f"REDACTED {HOSTILE}"
    assert secret not in json.dumps(ran.records[0]["least"])
    assert "stands as REDACTED" in ran.records[0]["notes"][-1]
    assert not (tmp_path / "pwned").exists()


def test_it_keeps_within_its_budget_and_says_that_it_had_to_stop(run, agent, upstream):
    ran = run("replay", agent.send(forty_messages()), "--minimize", "--budget", 9, "-n", 2)
    assert len(upstream.requests) - 1 <= 9
    assert "the budget of calls is spent" in " ".join(ran.out.split())


def test_there_is_nothing_to_minimize_on_a_sound_server(run, agent, upstream, tmp_path):
    leak = agent.send()
    upstream.restart(CLEAN)
    ran = run("replay", leak, "--minimize", "-o", tmp_path / "report.sh")
    assert (ran.status, "nothing to minimize" in ran.out) == (0, True)
    assert not (tmp_path / "report.sh").exists()


@pytest.fixture
def unpinning(run):
    yield
    for pin in run("replay", "--pins", "--format=json").records:
        run("replay", "--unpin", pin["name"])


@pytest.mark.usefixtures("unpinning")
def test_a_pin_is_the_least_request_and_holds_none_of_its_text(run, agent, sidecar):
    leak = agent.send(forty_messages())
    assert "verify now fails" in run("replay", leak, "--minimize", "--pin", "Gemma-Leak").err
    [pin] = pinned(DataDir(sidecar.data))
    assert (pin.name, json.loads(pin.body), LEAKED in pin.kinds) == (
        "gemma-leak",
        after_a_tool(),
        True,
    )
    assert "50% used" not in (sidecar.data / "pins/gemma-leak.json").read_text()
    assert leak in run("replay", "--pins").out

    assert "is the pin of" in run("replay", agent.send(), "-n", 1, "--pin", "gemma-leak").err
    assert [run("replay", "--unpin", "gemma-leak").status for _ in "12"] == [0, 2]
    assert pinned(DataDir(sidecar.data)) == []


@pytest.mark.usefixtures("unpinning")
def test_a_pin_that_could_never_fail_is_refused(run, agent, upstream):
    upstream.restart(CLEAN)
    sound = agent.send()
    assert "would always pass" in run("replay", sound, "-n", 1, "--pin", "p").err
    assert run("replay", sound, "-n", 1, "--pin", "p", "--finding", LEAKED).status == 0
