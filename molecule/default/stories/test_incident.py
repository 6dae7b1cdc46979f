"""The incident on real vLLM 0.19.0: deployed by the role, then started by hand."""

import subprocess

import httpx
import pytest
from stage import (
    ADDRESS,
    INCIDENT,
    RULE,
    WORK,
    ask_for_a_call,
    deploy,
    dgxlens,
    eventually,
    logged,
    on_host,
    prometheus,
)

pytestmark = pytest.mark.slow

WAIVERS = [{"rule": RULE, "reason": "to watch it leak"}]
BY_HAND = """
systemctl disable --now dgxlens-vllm
docker run --detach --name mine --publish 8000:8000 vllm/vllm-openai:v0.19.0 \
    google/gemma-4-E4B-it --served-model-name default --api-key their-own-key \
    --reasoning-parser gemma4 --tool-call-parser gemma4 --enable-auto-tool-choice
"""


def assert_the_first_leak_is_flagged_with_its_cause(agent):
    reply = ask_for_a_call(agent)
    assert reply["content"].startswith("<|tool_call>call:exec{")
    assert reply["name"] == ""
    [exchange] = eventually(lambda: logged("--agent", agent, "--finding", "tool-call-leaked"))
    assert (exchange["status"], exchange["outcome"]) == (200, "wrong")
    assert RULE in dgxlens("show", exchange["id"]).stdout
    return exchange["id"]


def test_with_the_rule_waived_the_call_leaks_and_is_flagged_and_replayed():
    output = deploy("--tags=vllm", **INCIDENT, vllm_lint_waivers=WAIVERS, vllm_verify="report")
    assert "It stays, as vllm_verify is report" in " ".join(output.split())
    assert f"waived {RULE}: to watch it leak" in output
    leak = assert_the_first_leak_is_flagged_with_its_cause("butler")
    assert "present in 5 of 5" in dgxlens("replay", leak).stdout
    eventually(lambda: prometheus("dgxlens_findings_total{agent='butler'} > 0"))


def test_the_same_holds_in_front_of_a_vllm_started_by_hand():
    def status():
        try:
            return httpx.get(f"http://{ADDRESS}:8000/v1/models").status_code
        except httpx.TransportError:
            return None

    def started_at():
        return on_host("docker inspect -f '{{.State.StartedAt}} {{.State.Running}}' mine")

    on_host(BY_HAND)
    eventually(status)
    before = started_at()
    assert "wirelog_upstream_key" in deploy(expect=1, vllm_managed=False)

    output = deploy("-vvv", vllm_managed=False, wirelog_upstream_key="their-own-key")
    assert RULE in output
    assert "What is sent straight to port 8000 is not logged" in output
    assert "their-own-key" not in output
    assert started_at() == before
    assert_the_first_leak_is_flagged_with_its_cause("gardener")


def test_the_linter_reads_that_container_from_the_real_docker(tmp_path):
    on_host("usermod --append --groups docker ops")
    socket = tmp_path / "docker.sock"
    ssh = ["ssh", "-F", WORK / "state/ssh_config", "-N", "-L", f"{socket}:/run/docker.sock"]
    with subprocess.Popen([*ssh, "testhost"]) as tunnel:
        try:
            eventually(socket.exists)
            linted = dgxlens("lint", "docker:mine", DOCKER_HOST=f"unix://{socket}")
        finally:
            tunnel.terminate()
    assert linted.returncode == 1
    assert f"error {RULE}" in linted.stdout
    assert "their-own-key" not in linted.stdout
