"""A deploy that takes itself back. Each story leaves the usual settings serving."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from stage import (
    ADDRESS,
    INCIDENT,
    INVENTORY,
    KEPT,
    NAME,
    ROOT,
    RULE,
    ask_for_a_call,
    deploy,
    dgxlens,
    eventually,
    kept,
    logged,
    on_host,
    reboot,
    vllm_as_it_stands,
)

WAIVED = {**INCIDENT, "vllm_lint_waivers": [{"rule": RULE, "reason": "to see it taken back"}]}
# More than the model's own config allows, which the linter does not see.
DOES_NOT_START = {"vllm_max_model_len": 200_000}
BY_HAND = """
systemctl disable --now dgxlens-vllm
docker run --detach --name theirs --restart always --publish 8000:8000 vllm/vllm-openai:v0.31.0 \
    google/gemma-4-E4B-it --served-model-name default \
    --chat-template /vllm-workspace/examples/tool_chat_template_gemma4.jinja \
    --reasoning-parser gemma4 --tool-call-parser gemma4 --enable-auto-tool-choice
"""
slow = pytest.mark.slow


def roll_out(*arguments, tags="vllm", **settings):
    """Ansible's output, with its folded lines joined."""
    return " ".join(deploy(f"--tags={tags}", *arguments, **settings).split())


def start_a_play(*words):
    ours = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return subprocess.Popen(
        [sys.executable, "-m", "ansible", "playbook", "-i", INVENTORY, *words],
        cwd=ROOT,
        env={**ours, "DGXLENS_STATE": str(KEPT.parents[1])},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def verify_by_playbook():
    with start_a_play("playbooks/verify.yml") as play:
        return " ".join(play.communicate()[0].split()), play.returncode


def kill_a_deploy_as_vllm_starts(settings):
    with start_a_play("playbooks/site.yml", "--tags=vllm", "-e", json.dumps(settings)) as play:
        assert any(line.startswith("starting:") for line in play.stdout)
        os.killpg(play.pid, signal.SIGKILL)


def status(*, has_drift=False):
    """The stories cause leaks, failures and alerts, which it may still be telling of."""
    done = dgxlens("status", "--format", "json")
    [host] = json.loads(done.stdout)["hosts"]
    [server] = host["servers"]
    assert done.returncode == bool(host["problems"] or server["problems"]), done.stdout
    assert (bool(server["drift"]), server["traffic"]["health"]["sees_alerts"]) == (has_drift, True)
    assert has_drift or server["answers"], done.stdout
    return server


def assert_that_clients_get_good_replies(agent="baker"):
    [model] = json.loads(kept("clients/openclaw.json"))["agents"]["defaults"]["models"].values()
    reply = ask_for_a_call(agent, **model["params"]["extra_body"])
    assert (reply["name"], reply["content"]) == ("exec", "")
    return reply


def test_a_waived_bad_config_is_taken_back_unaided():
    # The probes ask for the model by this name, so it has come through systemd unharmed.
    odd = 'it\'s "100%" $HOME \\n; %h'
    output = roll_out(expect=1, **WAIVED, vllm_served_model_name=odd, vllm_rehearse="report")
    assert "The new settings failed, and were rolled back." in output
    assert re.search(rf"saw: \S*<\|tool_call>call:exec.* cause: .*\[{RULE}\]", output)
    assert assert_that_clients_get_good_replies()["reasoning"]

    server = status()
    failed, *_ = server["deploys"]
    assert (failed["result"], failed["deployment"]["served_name"]) == ("rolled-back", odd)
    assert {"setting": "release", "before": "0.31.0", "after": "0.19.0"} in failed["changes"]
    verdict = server["traffic"]["verdict"]
    assert (verdict["result"], verdict["reason"], server["drift"]) == ("pass", "rollback", [])


@slow
def test_the_usual_settings_then_deploy_without_a_restart_or_a_probe():
    before = vllm_as_it_stands(), status()["traffic"]["verdict"]
    assert re.search(rf"{NAME} : ok=\d+ changed=0 ", roll_out())
    assert (vllm_as_it_stands(), status()["traffic"]["verdict"]) == before


@slow
def test_so_is_one_that_does_not_start():
    output = roll_out(expect=1, **DOES_NOT_START)
    assert "rolled back. dgxlens-vllm.service exited" in output
    assert "is greater than the derived max_model_len" in output
    assert_that_clients_get_good_replies()


@slow
def test_so_is_a_key_that_would_lock_every_client_out():
    output = roll_out("-vvv", "--diff", expect=1, vllm_environment={"VLLM_API_KEY": "sk-unshared"})
    assert "rolled back." in output
    assert "sk-unshared" not in output + on_host(
        "journalctl --no-pager; cat /var/lib/dgxlens/live/*"
    )
    assert_that_clients_get_good_replies()


@slow
@pytest.mark.parametrize("wrong", [{"vllm_version": "0.30.0"}, {"vllm_model": "/srv/nowhere"}])
def test_what_cannot_be_fetched_leaves_the_server_alone(wrong):
    before = vllm_as_it_stands()
    assert "Nothing was changed" in roll_out(expect=1, **wrong, preflight_skip=["disk"])
    assert vllm_as_it_stands() == before


@slow
def test_the_host_takes_a_bad_config_back_though_play_and_rollout_were_killed():
    before = status()["deploys"][0]["id"]
    kill_a_deploy_as_vllm_starts(WAIVED)
    on_host("systemctl kill --signal KILL dgxlens-rollout")  # it starts again
    eventually(
        lambda: not on_host("systemctl is-active dgxlens-rollout || true").startswith("activ"), 900
    )
    killed, earlier, *_ = status()["deploys"]
    assert (killed["result"], earlier["id"]) == ("rolled-back", before)
    assert_that_clients_get_good_replies()


@slow
def test_the_next_play_puts_right_a_deploy_that_died_on_the_host_too():
    kill_a_deploy_as_vllm_starts(WAIVED)
    on_host("systemctl stop dgxlens-rollout")
    assert "was cut off" in status(has_drift=True)["drift"][0]
    assert ": passed." in roll_out()
    assert [one["result"] for one in status()["deploys"][:2]] == ["passed", "interrupted"]
    assert_that_clients_get_good_replies()


@slow
def test_a_deploy_that_a_reboot_cuts_off_is_taken_back_unaided():
    kill_a_deploy_as_vllm_starts(WAIVED)
    reboot()
    last = "tail -n 1 /var/lib/dgxlens/live/deploys.jsonl"
    eventually(lambda: json.loads(on_host(last))["kind"] == "rollback", 900)
    eventually(lambda: on_host("systemctl is-active dgxlens-rollout || true") == "inactive")
    back, cut_off, *_ = status()["deploys"]
    assert (back["result"], cut_off["result"]) == ("passed", "interrupted")
    assert_that_clients_get_good_replies()


@slow
def test_an_open_stream_ends_whole_before_the_old_server_stops():
    roll_out(vllm_environment={"SCRIPTED_TOKEN_DELAY": "0.05"})
    relay, key = f"http://{ADDRESS}:8001", {"Authorization": f"Bearer {kept('api-key')}"}
    answers, enough = [], threading.Event()

    def keep_a_stream_open():
        asked = {"role": "user", "content": f"[say:{'and so on ' * 100}]"}
        body = {"model": "default", "stream": True, "messages": [asked]}
        while not enough.is_set():
            answer = httpx.post(f"{relay}/v1/chat/completions", json=body, headers=key, timeout=300)
            answers.append(answer)
            if not answer.is_success:
                return

    with ThreadPoolExecutor() as threads:
        streams = [threads.submit(keep_a_stream_open) for _ in range(2)]
        try:
            output = roll_out()
        finally:
            enough.set()
    assert [stream.result() for stream in streams] == [None, None]
    assert "draining:" in output
    assert "cut off" not in output
    assert {answer.status_code for answer in answers} == {200}
    assert all(one.text.endswith("data: [DONE]\n\n") for one in answers if one.is_success)


@slow
def test_a_rollback_by_hand_needs_no_inventory_and_brings_the_client_settings_back():
    before = kept("clients/openclaw.json")
    roll_out(vllm_enable_thinking=False, vllm_reasoning_parser="none", vllm_rehearse=False)
    assert kept("clients/openclaw.json") != before
    assert_that_clients_get_good_replies("left-behind")

    stands = vllm_as_it_stands()
    forecast = dgxlens("rollback", "--", "--check").stdout
    assert '{"enable_thinking":false} -> {"enable_thinking":true}' in forecast
    assert vllm_as_it_stands() == stands

    done = dgxlens("rollback")
    assert done.returncode == 0, done.stdout
    assert kept("clients/openclaw.json") == before
    assert assert_that_clients_get_good_replies()["reasoning"]
    stands = vllm_as_it_stands()
    again = roll_out(vllm_enable_thinking=False, vllm_reasoning_parser="none")
    assert ("vllm_redeploy" in again, vllm_as_it_stands()) == (True, stands)
    assert "The inventory differs" in status(has_drift=True)["drift"][0]
    roll_out()
    [sent] = [one for one in status()["traffic"]["agents"] if one["agent"] == "left-behind"]
    assert (sent["thinks"], sent["differs"]) == (False, ["chat_template_kwargs.enable_thinking"])


@slow
def test_an_edit_by_hand_is_drift_that_verify_catches_and_a_deploy_undoes():
    assert verify_by_playbook()[1] == 0
    on_host(
        "sed -i 's/tool-call-parser gemma4/tool-call-parser hermes/'"
        " /etc/systemd/system/dgxlens-vllm.service; systemctl daemon-reload"
        "; systemctl restart dgxlens-vllm"
    )
    eventually(lambda: httpx.get(f"http://{ADDRESS}:8001/health").is_success, 900)
    assert "~ --tool-call-parser gemma4 -> hermes" in status(has_drift=True)["drift"][0]
    output, exit_status = verify_by_playbook()
    assert (exit_status, "A probe failed." in output) == (2, True)
    assert ": passed." in roll_out()
    assert status()["traffic"]["verdict"]["result"] == "pass"


@slow
def test_the_timer_verifies_as_its_own_agent_also_after_keys_rotate():
    before, key = vllm_as_it_stands(), kept("api-key")
    roll_out(tags="wirelog,vllm", wirelog_rotate=["api-key", "admin-token"], vllm_verify_interval=9)
    assert (vllm_as_it_stands(), kept("api-key") != key) == (before, True)
    eventually(lambda: status()["traffic"]["verdict"]["reason"] == "timer", 900)
    roll_out()
    assert status()["traffic"]["verdict"]["result"] == "pass"
    assert logged("--agent", "dgxlens-verify", "--since", "15m")


@slow
def test_a_container_that_is_taken_over_is_the_rollback_target():
    def theirs():
        return on_host(
            "docker inspect -f '{{.State.Status}} {{.HostConfig.RestartPolicy.Name}}' theirs"
        )

    on_host(BY_HAND)
    eventually(lambda: httpx.get(f"http://{ADDRESS}:8001/health").is_success, 900)
    assert "vllm_take_over: theirs replaces it" in roll_out(expect=1)

    output = roll_out(expect=1, vllm_take_over="theirs", **DOES_NOT_START)
    assert "rolled back to the container theirs, which passed" in output
    assert theirs() == "running always"
    assert_that_clients_get_good_replies()

    assert "theirs is stopped, and kept as the rollback target" in roll_out(vllm_take_over="theirs")
    assert theirs() == "exited no"
    assert_that_clients_get_good_replies()
    assert "+ container theirs" in dgxlens("rollback", "--", "--check").stdout
    on_host("docker rm theirs")
