"""`kill -9`, at random moments under load."""

import os
import random
import signal
import socket
import time
from collections import Counter

import pytest

from dgxlens.records import Query
from dgxlens.store import Log, Order
from tests.sidecar.running import Sidecar, wait_until
from tests.sidecar.traffic import Load, answer, ask, logged


def assert_log_is_true(sidecar, model, load):
    entries = list(logged(sidecar))
    times_logged = Counter(entry.agent for entry, _, _ in entries)
    assert set(times_logged.values()) == {1}
    assert len(model.reached) == len(set(model.reached)), "a request was sent twice"
    assert load.whole <= set(model.reached) <= times_logged.keys()
    for entry, request, response in entries:
        whole = (request, response) == (load.sent[entry.agent], answer(entry.agent))
        if entry.agent in load.whole:
            assert (whole, entry.outcome) == (True, "ok")
        elif not whole:
            assert entry.outcome in ("interrupted", "ok" if b'"stop"' in response else None)
            assert load.sent[entry.agent].startswith(request)
            assert answer(entry.agent).startswith(response)
    assert sidecar.command("log", "--check").returncode == 0


def wait_for_more_replies(load):
    before = len(load.whole)
    wait_until(lambda: len(load.whole) > before + 10, "traffic")


@pytest.mark.parametrize("kills", [6, pytest.param(50, marks=pytest.mark.slow)])
def test_no_kill_loses_or_doubles_an_exchange(sidecar, model, kills):
    chance = random.Random(kills)
    victims = [["relay"], ["recorder"], ["relay", "recorder"]]
    with Load(sidecar.port) as load:
        for number in range(kills):
            wait_for_more_replies(load)
            pids = [sidecar.pid(role) for role in victims[number % 3]]
            time.sleep(chance.uniform(0, 0.6))
            for pid in pids:
                os.kill(pid, signal.SIGKILL)
        wait_for_more_replies(load)
    # A stop leaves in the spool what the recorder, on a busy machine, has not reached in its time.
    last = Query(agent=max(load.whole, key=lambda name: int(name[1:])))
    wait_until(sidecar.healthy, "the recorder", seconds=600)
    with Log(sidecar.data) as log:
        wait_until(lambda: log.page(last, Order.NEWEST, 1).exchanges, "the log", seconds=600)
    assert sidecar.stop() == 0
    assert load.errors
    assert not any(isinstance(error, ConnectionRefusedError) for error in load.errors)
    assert_log_is_true(sidecar, model, load)


def test_nor_does_a_kill_of_every_process_at_once(model, tmp_path):
    with Sidecar(model.url, tmp_path) as first, Load(first.port) as load:
        wait_for_more_replies(load)
        os.killpg(first.process.pid, signal.SIGKILL)
    with Sidecar(model.url, tmp_path, "--listen", f"127.0.0.1:{first.port}") as second:
        assert second.stop() == 0
    assert_log_is_true(second, model, load)


def test_children_do_not_outlive_a_killed_supervisor(sidecar):
    ask(sidecar, "before")
    wait_until(sidecar.healthy)
    sidecar.process.kill()

    def free(url):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0

    wait_until(lambda: free(sidecar.url) and free(sidecar.admin_url))
    assert [entry["agent"] for entry in sidecar.wait_for_log(1)] == ["before"]
