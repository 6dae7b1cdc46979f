"""The test host, as its operator and its agents reach it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from dgxlens.deploy.tunnel import tunnel

ROOT = Path(__file__).parents[3]
WORK = Path.home() / ".cache/dgxlens-test/host"
NUMBER = int(os.environ.get("TESTHOST", "1"))
_SUFFIX = f"-{NUMBER}" if NUMBER > 1 else ""
NAME = f"testhost{_SUFFIX[1:]}"
ADDRESS = f"10.182.0.{NUMBER + 1}"
INVENTORY = WORK / f"inventory{_SUFFIX}.yml"
STATE = WORK / f"state{_SUFFIX}"
KEPT = STATE / "controller/hosts" / NAME
SERVICES = {
    "vllm",
    "wirelog",
    "node-exporter",
    "gpu-exporter",
    "prometheus",
    "alertmanager",
    "grafana",
}
INCIDENT = {
    "vllm_version": "0.19.0",
    "vllm_reasoning_parser": "gemma4",
    "vllm_enable_thinking": False,
}
RULE = "tool-calls-gated-on-reasoning"
AFTER_A_TOOL = json.loads(
    (ROOT / "tests/captures/0.19.0-incident-after-tool.request.json").read_text()
)


def on_host(script, check=True):
    """Run a shell script as root. It goes by standard input, so `ps` does not show it."""
    command = [ROOT / "tools/testhost/testhost.sh", "ssh", "sudo bash -e"]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout.strip()


@contextmanager
def through_ssh(port, **options):
    """A client whose every request goes to that port of the host's loopback."""
    with tunnel(NAME, ["-F", str(STATE / "ssh_config"), NAME], port, prompting=False) as (path, _):
        transport = httpx.HTTPTransport(uds=path)
        base = f"http://127.0.0.1:{port}"
        with httpx.Client(transport=transport, base_url=base, timeout=60, **options) as client:
            yield client


def _run(module, *words, **environment):
    """Run a command as a user would, with both its outputs in `stdout`."""
    ours = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return subprocess.run(
        [sys.executable, "-m", module, *words],
        cwd=ROOT,
        env={**ours, "DGXLENS_STATE": str(KEPT.parents[1]), **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def dgxlens(*words, **environment):
    return _run("dgxlens", *words, **environment)


def playbook(play, *arguments):
    """Run a play of the user's own."""
    path = STATE / "play.json"
    path.write_text(json.dumps([play]))
    return _run("ansible", "playbook", "-i", INVENTORY, path, *arguments).stdout


def deploy(*arguments, expect=0, token="", command="deploy", **variables):
    extra = STATE / "variables.json"
    extra.write_text(json.dumps(variables))
    words = [command, "--", "-i", INVENTORY, "-e", f"@{extra}", *arguments]
    done = dgxlens(*words, HF_TOKEN=token)
    assert expect is None or done.returncode == expect, done.stdout[-6000:]
    return done.stdout


def logged(*filters):
    lines = dgxlens("log", "--format", "json", *filters).stdout.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def kept(name):
    return (KEPT / name).read_text().strip()


def ask_for_a_call(agent, key=None, **fields):
    """Stream the turn after a tool result, and return its deltas joined by field."""
    reply = httpx.post(
        f"http://{ADDRESS}:8001/v1/chat/completions",
        json={**AFTER_A_TOOL, "model": "default", **fields},
        headers={"Authorization": f"Bearer {key or kept('api-key')}", "X-Dgxlens-Agent": agent},
        timeout=60,
    )
    assert reply.status_code == 200, reply.text
    events = [
        json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data: {")
    ]
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    calls = [call["function"] for delta in deltas for call in delta.get("tool_calls") or ()]
    return {
        "content": "".join(delta.get("content") or "" for delta in deltas),
        "reasoning": "".join(delta.get("reasoning") or "" for delta in deltas),
        "name": "".join(call.get("name") or "" for call in calls),
        "arguments": "".join(call.get("arguments") or "" for call in calls),
    }


def prometheus(expression):
    script = (
        f"curl -s 127.0.0.1:9090/api/v1/query --data-urlencode query@- <<'END'\n{expression}\nEND"
    )
    answer = json.loads(on_host(script, check=False) or '{"data": {"result": []}}')
    assert "data" in answer, answer
    return answer["data"]["result"]


def jobs_up():
    """By the running Prometheus's own scrapes: `up` would remember those before a reboot."""
    answer = on_host("curl -sf 127.0.0.1:9090/api/v1/targets", check=False)
    targets = json.loads(answer)["data"]["activeTargets"] if answer else []
    return {target["labels"]["job"] for target in targets if target["health"] == "up"}


def running_services():
    names = on_host("docker ps --format '{{.Names}}'").split()
    return {name.removeprefix("dgxlens-") for name in names}


def vllm_as_it_stands():
    return on_host(
        "systemctl show -p InvocationID dgxlens-vllm; docker images -q vllm/vllm-openai | sort;"
        " sha256sum /etc/systemd/system/dgxlens-vllm.service /etc/dgxlens/vllm/*"
    )


def eventually(look, seconds=300):
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {seconds} s"
        time.sleep(1)
    return seen


def reboot():
    def boot():
        return on_host("systemctl show -p UserspaceTimestampMonotonic", check=False)

    before = boot()
    on_host("systemctl reboot", check=False)
    eventually(lambda: boot() not in ("", before))
