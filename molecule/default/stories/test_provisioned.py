"""After a deploy with the defaults."""

import json
import re
import subprocess
import sys
import threading

import httpx
import pytest
from stage import (
    ADDRESS,
    KEPT,
    ask_for_a_call,
    deploy,
    dgxlens,
    eventually,
    jobs_up,
    kept,
    logged,
    on_host,
    prometheus,
)


def test_a_streamed_tool_call_arrives_as_a_call_with_its_reasoning_apart():
    reply = ask_for_a_call("planner")
    assert (reply["name"], json.loads(reply["arguments"])) == ("exec", {"command": "df -h /data"})
    assert reply["reasoning"] == "Let me weigh the request."
    assert reply["content"] == ""


def test_the_log_shows_it_through_ssh():
    [exchange] = eventually(lambda: logged("--agent", "planner"))
    assert (exchange["host"], exchange["client"]) == ("testhost", "default")
    assert (exchange["status"], exchange["outcome"], exchange["findings"]) == (200, "ok", [])
    assert "df -h /data" in dgxlens("show", exchange["id"]).stdout


def test_prometheus_has_every_target_up():
    jobs = {"vllm", "wirelog", "node", "gpu", "prometheus", "alertmanager"}
    eventually(lambda: jobs_up() == jobs)
    eventually(lambda: len(prometheus("up")) == len(prometheus("up == 1")) == len(jobs))


def test_vllm_gets_the_gpus_and_the_weights_that_were_there():
    [vllm] = json.loads(on_host("docker inspect dgxlens-vllm"))
    assert "/home/ops/.cache/huggingface:/root/.cache/huggingface" in vllm["HostConfig"]["Binds"]
    assert vllm["Id"] in on_host("cat /var/log/gpu-requests.jsonl")
    assert on_host("docker exec dgxlens-vllm sh -c 'cat $HF_TOKEN_PATH'").startswith("hf_")


def test_vllms_restarts_back_off():
    shown = on_host("systemctl show --property RestartSteps,RestartMaxDelayUSec dgxlens-vllm")
    assert set(shown.split()) == {"RestartSteps=5", "RestartMaxDelayUSec=5min"}


def test_the_client_settings_work_and_agree_with_the_server():
    curl = subprocess.check_output([KEPT / "clients/curl.sh"], text=True)
    assert json.loads(curl)["choices"][0]["message"]["reasoning"] == "Let me weigh the request."
    sdk = subprocess.check_output([sys.executable, KEPT / "clients/openai_sdk.py"], text=True)
    assert sdk == "The disk is half full.\n"
    openclaw = json.loads(kept("clients/openclaw.json"))
    assert openclaw["models"]["providers"]["dgxlens"]["baseUrl"] == f"http://{ADDRESS}:8001/v1"
    assert openclaw["agents"]["defaults"]["models"]["dgxlens/default"]["params"]["extra_body"] == {
        "chat_template_kwargs": {"enable_thinking": True},
        "skip_special_tokens": False,
    }


@pytest.mark.slow
def test_a_dry_run_finds_nothing_to_do():
    assert re.search(r"testhost +: ok=\d+ +changed=0 ", deploy("--check", "--diff"))


def test_new_secrets_show_nowhere_and_the_sidecar_takes_them_without_refusing_a_connection():
    token, key = "hf_aSecondToken0123456789", "a-key-for-the-gateway"
    webhook = "http://127.0.0.1:18300/a-secret-path"
    before = kept("api-key")
    read_token = on_host("cat /etc/dgxlens/wirelog/read-token; rm /etc/dgxlens/wirelog/read-token")
    stop, statuses, seen_in_ps = threading.Event(), [], []

    def watch():
        client = httpx.Client(headers={"Connection": "close"}, timeout=60)
        while not stop.wait(0.2):
            try:
                statuses.append(client.get(f"http://{ADDRESS}:8001/health").status_code)
            except httpx.TransportError as error:
                statuses.append(error)
            # The test host's processes are among this machine's.
            seen_in_ps.append(subprocess.check_output(["ps", "-eww", "-o", "args"], text=True))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        output = deploy(
            "-vvv",
            "--diff",
            token=token,
            wirelog_rotate=["api-key", "admin-token"],
            grafana_rotate=True,
            wirelog_api_keys={"gateway": key},
            alertmanager_webhook_url=webhook,
        )
    finally:
        stop.set()
        watcher.join()

    assert set(statuses) == {200}
    assert kept("api-key") != before
    assert on_host("cat /etc/dgxlens/wirelog/read-token") == kept("read-token") == read_token
    assert "restored from the controller" in " ".join(output.split())
    assert ask_for_a_call("tenant", key)["name"] == "exec"
    assert eventually(lambda: logged("--agent", "tenant"))[0]["client"] == "gateway"
    secrets = [token, key, webhook, read_token]
    secrets += map(kept, ("api-key", "admin-token", "grafana-password"))
    places = {
        "Ansible's output": output,
        "ps": "\n".join(set(seen_in_ps)),
        "the journal": on_host("journalctl --no-pager"),
        "docker inspect": on_host("docker inspect $(docker ps -q)"),
    }
    assert [(place, one) for place in places for one in secrets if one in places[place]] == []
    patterns = "\n".join(secrets)
    search = "grep -rlsF -f - /etc /opt /home /run /srv /tmp /var/lib/dgxlens /var/log /var/tmp"
    assert "/etc/dgxlens/vllm/hf-token" in on_host(
        f"{search} <<'END'\n{patterns}\nEND", check=False
    )
    for uid in (1000, 472, 65534):
        as_another = f"setpriv --reuid={uid} --regid={uid} --clear-groups {search}"
        assert on_host(f"{as_another} <<'END'\n{patterns}\nEND", check=False) == ""
    assert [path for path in KEPT.rglob("*") if path.stat().st_mode & 0o077] == []
