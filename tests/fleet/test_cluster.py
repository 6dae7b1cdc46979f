"""One model on two hosts, as two real ranks. Each test takes them as the last left them."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from tests.fleet.site import Site, eventually

pytestmark = pytest.mark.slow

SETTINGS = {"vllm_cluster": "pair", "vllm_gpus": [0], "vllm_rehearse": "report"}
DEPLOY_VLLM = ("deploy", "--", "--tags", "vllm")
COMMAND = "docker inspect --format '{{json .Config.Cmd}}' dgxlens-vllm"
RESTARTS = "journalctl -u dgxlens-cluster | grep -c 'Restarting every rank'"
FAULTS = {
    "killed": "docker kill dgxlens-vllm",
    "paused": "pkill -STOP --cgroup $(cut -d: -f3 /proc/$(docker inspect -f '{{.State.Pid}}'"
    " dgxlens-vllm)/cgroup | tail -1) VLLM::Worker",
    "restarted": "systemctl reboot",
}


@pytest.fixture(scope="module")
def pair(boot, tmp_path_factory):
    head, worker = map(boot, (2, 3))
    site = Site(tmp_path_factory.mktemp("site"), [head, worker])
    site.set(**SETTINGS)
    return site, head, worker


def command_on(box):
    return " ".join(json.loads(box.run(COMMAND, check=False) or "[]"))


def alerts(head):
    """Those that a person is sent."""
    listed = json.loads(head.run("curl -s '127.0.0.1:9093/api/v2/alerts?inhibited=false'"))
    return [one["labels"] for one in listed if one["labels"]["severity"] == "critical"]


def test_without_a_link_nothing_is_changed_and_each_nodes_interfaces_are_listed(pair):
    site, head, worker = pair
    output = site.dgxlens("deploy", expect=1).stdout
    assert "no link of their own in common. testhost2 has no other interface" in output
    assert head.starts() == worker.starts() == [""]


def test_one_deploy_brings_up_both_ranks_and_a_second_changes_nothing(pair):
    site, head, worker = pair
    assert head.control("link", str(worker.number)).returncode == 0
    assert "probes passed" in site.dgxlens("deploy").stdout
    assert "--nnodes 2 --node-rank 0 --master-addr 10.183.0.3" in command_on(head)
    assert "--node-rank 1 --master-addr 10.183.0.3 --master-port 29501 --headless" in command_on(
        worker
    )
    assert head.calls_a_tool(site.kept(head, "api-key"), "planner")
    before = head.starts(), worker.starts()
    assert set(re.findall(r"changed=(\d+)", site.dgxlens("deploy").stdout)) == {"0"}
    assert (head.starts(), worker.starts()) == before


def test_the_master_port_answers_on_the_link_alone(pair):
    _, _, worker = pair
    knock = "timeout 3 bash -c '</dev/tcp/{}/29501' && echo open || echo closed"
    assert worker.run(knock.format("10.183.0.3")) == "open"
    assert worker.run(knock.format("10.182.0.3")) == "closed"
    assert worker.run(f"runuser -u nobody -- {knock.format('10.183.0.3')}") == "closed"


def test_status_and_prometheus_show_both_nodes(pair):
    site, head, worker = pair
    output = site.dgxlens("status", expect=None).stdout
    assert f"{worker.name}: running, at 10.183.0.4 on the link link0" in output
    assert "Drift      none" in output
    eventually(lambda: len(head.query(f"up{{host='{worker.name}'}} == 1")) == 2)
    eventually(lambda: len(head.query("dgxlens_rank_up == 1")) == 2)
    assert "follows its head" in site.dgxlens("rollback", worker.name).stdout


def test_a_worker_that_cannot_start_is_rolled_back_on_both(pair):
    site, head, worker = pair
    before = command_on(head), command_on(worker)
    site.set(**SETTINGS, vllm_extra_args=["--max-num-seqs", "7"])
    broken = {"vllm_environment": {"GLOO_SOCKET_IFNAME": "missing0"}}
    own = site.write(f"inventory/host_vars/{worker.name}.yml", broken)
    output = site.dgxlens(*DEPLOY_VLLM, expect=1).stdout
    own.unlink()
    site.set(**SETTINGS)
    assert f"the rank on {worker.name} has exited" in output
    assert f"The last lines of {worker.name}:" in output
    assert "which passed" in output
    assert (command_on(head), command_on(worker)) == before
    assert head.calls_a_tool(site.kept(head, "api-key"), "planner")


def test_a_play_that_is_killed_half_way_is_put_right_by_the_next(pair):
    site, head, worker = pair
    site.set(**SETTINGS, vllm_extra_args=["--max-num-seqs", "9"])
    play = subprocess.Popen(
        [sys.executable, "-m", "dgxlens", *DEPLOY_VLLM],
        cwd=site.folder,
        env={**os.environ, "DGXLENS_STATE": str(site.folder / "state"), "HF_TOKEN": ""},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        eventually(lambda: "--max-num-seqs 9" in command_on(head), 900)
    finally:
        os.killpg(play.pid, signal.SIGKILL)
        play.wait()
    head.run("systemctl stop dgxlens-rollout")
    assert "probes passed" in site.dgxlens(*DEPLOY_VLLM).stdout
    assert "--max-num-seqs 9" in command_on(worker)
    assert head.calls_a_tool(site.kept(head, "api-key"), "planner")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lost_worker_is_named_in_one_alert_and_the_cluster_serves_again(pair, fault):
    site, head, worker = pair
    eventually(lambda: alerts(head) == [], 600)
    before, seen = head.starts("dgxlens-vllm.service"), set()
    restarts = int(head.run(RESTARTS, check=False))
    worker.run(FAULTS[fault], check=fault != "restarted")

    def serves_again():
        seen.update((one["alertname"], one.get("node"), one.get("cause")) for one in alerts(head))
        is_new = head.starts("dgxlens-vllm.service") != before
        return seen and is_new and head.run("curl -sf 127.0.0.1:8000/version", check=False)

    eventually(serves_again, 900)
    assert head.calls_a_tool(site.kept(head, "api-key"), "planner")
    assert [one[:2] for one in seen] == [("RankDown", worker.name)]
    assert int(head.run(RESTARTS, check=False)) <= restarts + 1
