"""A head and its worker, on the model of a host. tests/fleet/test_cluster.py has real ones."""

import json
import os
from unittest import mock

import pytest

from dgxlens.deploy import rollout_play
from dgxlens.deploy.rollout import cluster, ranks
from dgxlens.deploy.rollout.__main__ import answer
from dgxlens.deploy.rollout.machine import Done
from dgxlens.errors import UserError
from tests.deploy.rollout.host import EXITS, LEAKS, VLLM, Host, order

METRICS = "var/lib/ranks.prom"


class Node(Host):
    log, process_state, tick, system = "", "S", None, "running"

    def run(self, *words, **options):
        if words == ("systemctl", "enable", "--now", cluster.UNIT):
            self.rules = (self.paths.units / f"{cluster.UNIT}.service").read_text()
            self.ipv6_rules = self.rules
        if words == ("systemctl", "is-system-running"):
            return Done(int(self.system != "running"), f"{self.system}\n")
        if words[:2] == ("systemctl", "restart") and self.system == "stopping":
            return Done(1, "", "Transaction for dgxlens-vllm.service/restart is destructive")
        if words[:2] == ("docker", "top"):
            return Done(0, f"PID S\n7 S\n8 {self.process_state}\n")
        if any(word.startswith("--grep") for word in words):
            return Done(0, self.log)
        return super().run(*words, **options)

    def get(self, port, path, key=""):
        said = super().get(port, path, key)
        return "vllm:generation_tokens_total 5" if (path, said) == ("/metrics", "") else said

    def sleep(self, seconds):
        super().sleep(seconds)
        if self.tick:
            self.tick()


class Pair:
    def __init__(self, folder):
        self.head, self.worker = Node(folder / "head"), Node(folder / "worker")
        self.head.seconds_to_load = 20
        self.head.tick, self.is_cabled = self.tick, True
        self.program = folder / "rollout.pyz"
        self.program.write_bytes(rollout_play.packed())
        self.keepers, self.said = {}, {}
        (self.head.root / "run/dgxlens-cluster").mkdir(parents=True)

    def join(self, name, **more):
        host, rank = getattr(self, name), int(name == "worker")
        node = {"rank": rank, "names": ["head", "worker"], "addresses": ["10.0.0.1", "10.0.0.2"]}
        node |= {"interface": "link0", "master_port": 29501, "has_firewall": True}
        given = {
            **more,
            "do": "join",
            "server": "default",
            "node": node | {"metrics_file": METRICS},
        }
        with mock.patch("sys.argv", [str(self.program)]):
            joined = answer(given, host, host.root)
        if name not in self.keepers:
            self.start_keeper(name)
        return joined

    def start_keeper(self, name):
        host, kind = getattr(self, name), ranks.Head if name == "head" else ranks.Worker
        self.keepers[name] = kind(host, host.paths, cluster.Node.of(host.paths))

    def deploy(self, *flags, on_the_worker=(), **settings):
        label = self.join("worker", **order(*flags, *on_the_worker, **settings))["label"]
        self.join("head")
        return self.head.deploy(*flags, options=[label], **settings)

    def tick(self):
        self.worker.now = self.head.now
        for name, keeper in self.keepers.items():
            self.said[name] = json.loads(
                json.dumps(keeper.step(self.said if self.is_cabled else {}))
            )

    def wait(self, seconds):
        for _ in range(seconds // 5):
            self.head.sleep(5)

    def kill_the_worker(self):
        self.worker.run("systemctl", "stop", VLLM)

    @property
    def metrics(self):
        return (self.head.root / METRICS).read_text()

    @property
    def starts(self):
        return self.head.starts, self.worker.starts


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    pair = Pair(tmp_path)
    assert pair.deploy(environment="NCCL_IB_HCA=roce0")["result"] == "passed"
    return pair


def test_a_deploy_closes_the_ranks_ports_again_after_the_firewall_is_flushed(pair):
    pair.head.rules = ""
    assert pair.join("head")["changed"]
    assert "OUTPUT -d 10.0.0.1,10.0.0.2 -p tcp --syn --dport 32768:60999" in pair.head.rules


def test_the_same_deploy_again_and_a_restart_of_the_keepers_disturb_nothing(pair):
    assert not pair.join("head")["changed"]
    assert not pair.deploy(environment="NCCL_IB_HCA=roce0")["changed"]
    pair.start_keeper("head")
    pair.start_keeper("worker")
    pair.wait(200)
    assert pair.starts == (1, 1)
    assert pair.metrics.count("} 1\n") == 2
    assert "failed" not in pair.metrics


@pytest.mark.parametrize(
    ("flags", "on_the_worker", "words"),
    [
        ([LEAKS], [], "The probes say fail."),
        ([], [EXITS], "failed, as the rank on worker has exited"),
        ([], [EXITS], "The last lines of worker:\n  non-default args: {'api_key': ********}"),
        ([], [EXITS], "ValueError: no\n  cause: An RDMA device does not reach its peer."),
    ],
)
def test_a_bad_config_is_rolled_back_on_both(pair, flags, on_the_worker, words):
    before = pair.head.serving, pair.worker.serving
    pair.worker.log = "NCCL WARN Call to ibv_modify_qp failed with 110"
    outcome = pair.deploy(*flags, on_the_worker=on_the_worker, image="vllm:2")
    assert outcome["result"] == "rolled-back"
    assert words in outcome["report"]
    assert (pair.head.serving, pair.worker.serving) == before


def test_a_rollback_to_one_host_stops_the_worker(pair):
    pair.head.deploy()
    assert (pair.worker.containers, pair.metrics) == ({}, "")
    pair.head.roll_back()
    assert pair.worker.serving


@pytest.mark.parametrize("differs", ["registry", "hub"])
def test_another_image_or_commit_on_the_worker_is_refused_before_anything_stops(pair, differs):
    getattr(pair.worker, differs).update({"vllm:2": "sha256:999", "org/other": "commit8"})
    outcome = pair.deploy(image="vllm:2", model="org/other")
    assert (outcome["result"], pair.starts) == ("refused", (1, 1))
    assert "are 222-commit9 here" in outcome["report"]


def test_a_worker_that_is_not_heard_is_refused(pair):
    pair.is_cabled = False
    pair.wait(10)
    assert "worker is not heard on the link" in pair.deploy("--new")["report"]


def test_a_model_whose_heads_do_not_split_is_refused(pair):
    config = "cache/hub/models--org--model/snapshots/commit1/config.json"
    pair.worker.write(config, json.dumps({"text_config": {"num_attention_heads": 9}}))
    with pytest.raises(UserError, match="9 attention heads do not split in 2"):
        pair.deploy("--tensor-parallel-size", "2")
    assert pair.deploy("--tensor-parallel-size", "3")["result"] == "passed"


def test_a_dead_worker_is_named_until_every_rank_has_been_restarted(pair):
    pair.kill_the_worker()
    pair.wait(15)
    assert 'dgxlens_rank_failed{node="worker",cause="exited"} 1' in pair.metrics
    pair.wait(200)
    assert pair.starts == (2, 2)
    assert "failed" not in pair.metrics


@pytest.mark.parametrize(("seconds", "starts"), [(5, 1), (15, 2)])
def test_a_paused_worker_counts_after_a_moment(pair, seconds, starts):
    pair.worker.process_state = "T"
    pair.wait(seconds)
    pair.worker.process_state = "S"
    pair.wait(100)
    assert pair.starts == (starts, starts)


def test_a_host_that_is_away_for_hours_costs_one_restart(pair):
    pair.is_cabled = False
    pair.kill_the_worker()
    pair.wait(700)
    assert 'cause="silent"' in pair.metrics
    pair.start_keeper("worker")
    pair.is_cabled = True
    pair.wait(60)
    assert pair.starts == (2, 2)
    assert "failed" not in pair.metrics


def test_a_worker_that_is_slow_to_shut_down_costs_one_restart(pair):
    pair.worker.system = "stopping"
    pair.kill_the_worker()
    pair.wait(90)
    pair.worker.system = "starting"
    pair.start_keeper("worker")
    pair.wait(60)
    assert (pair.starts, "failed" in pair.metrics) == ((2, 2), False)


def test_a_worker_that_reboots_unnoticed_does_not_try_to_rejoin(pair):
    pair.kill_the_worker()
    pair.start_keeper("worker")
    pair.wait(60)
    assert pair.starts == (2, 2)


@pytest.mark.parametrize(("apart", "starts"), [(60, ranks.MOST_FAILURES), (660, 7)])
def test_it_gives_up_on_failures_in_a_row_and_not_on_rare_ones(pair, apart, starts):
    for _ in range(6):
        pair.kill_the_worker()
        pair.wait(apart)
    assert pair.starts == (starts, starts)
    state = cluster.survey(pair.head.paths)[0]["state"]
    assert state == ("running" if starts == 7 else "given up")


@pytest.mark.parametrize(("is_busy", "starts"), [(True, 2), (False, 1)])
def test_requests_that_get_no_tokens_restart_every_rank(pair, is_busy, starts):
    pair.head.busy_until = pair.head.now + 400 * is_busy
    pair.wait(500)
    assert pair.starts == (starts, starts)


@pytest.mark.parametrize(("network", "fell_back"), [("Socket", True), ("IB", False)])
def test_a_fall_back_to_tcp_is_told(pair, network, fell_back):
    pair.worker.log = f"NCCL INFO NET/Socket : Using [0]\nNCCL INFO Using network {network}\n"
    pair.kill_the_worker()
    pair.wait(60)
    assert ('dgxlens_rank_fell_back{node="worker"} 1' in pair.metrics) == fell_back
