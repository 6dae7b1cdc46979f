"""The incident from its first leak to its close, on the simulator and on vLLM's real front end."""

import contextlib

import pytest

from tests import real_vllm
from tests.cli.host import RIGHT_FIX, WRONG_FIX, Host, simulator
from tests.cli.stage import LEAKED, LEAKY


@pytest.fixture(params=[simulator, pytest.param(real_vllm.serve, marks=pytest.mark.slow)])
def host(request, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Host(request.param, tmp_path, stack)


def test_a_leak_is_logged_cut_down_and_closed_only_by_the_right_fix(dgxlens, host):
    def run(*words, status):
        token = ["--token-file", host.sidecar.data / "operator-token"]
        ran = dgxlens(*words, "--format=json", "--url", host.sidecar.admin_url, *token)
        assert ran.status == status, ran.out + ran.err
        return ran.records[0]

    leak = host.leak()
    logged = run("log", "--finding", LEAKED, status=0)
    assert (logged["id"], logged["status"], logged["outcome"]) == (leak, 200, "wrong")

    opened = run("incident", "open", leak, status=0)
    name, [first] = opened["id"], opened["rounds"]
    assert "--reasoning-parser" in first["correlate"]["fix"]
    assert run("replay", leak, status=1)["summary"] == "present in 5 of 5"

    least = run("replay", leak, "--minimize", "--pin", "the-leak", status=1)["least"]
    assert (least["before"]["messages"], least["tally"]["summary"]) == (40, "present in 5 of 5")
    assert len(least["request"]["messages"]) <= 3
    assert least["versions"]["vllm"] == LEAKY

    run("incident", "note", name, "--hypothesis", "The thinking switch is unset", status=0)
    host.deploy(WRONG_FIX)
    refused = run("incident", "close", name, status=1)
    assert (refused["state"], refused["step"]) == ("open", "query")
    assert refused["rounds"][0]["restart"]["proven"]
    assert refused["verdict"]["summary"] == f"{LEAKED} is still there: present in 5 of 5."

    run("incident", "note", name, "--hypothesis", "Calls wait for a thought to end", status=0)
    host.deploy(RIGHT_FIX)
    assert run("replay", leak, status=0)["summary"] == "absent in 5 of 5"
    closed = run("incident", "close", name, status=0)
    last = closed["rounds"][-1]
    assert (closed["state"], closed["first_suspect_wrong"]) == ("fixed", True)
    assert all(last.values())
    assert last["implement"]["diff"] == "- --reasoning-parser gemma4"
    assert last["restart"]["summary"].startswith("The server is a new process")
    assert (last["rerun"]["tally"]["present"], last["rerun"]["tally"]["absent"]) == (0, 5)
