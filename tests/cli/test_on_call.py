"""An agent on call: tokens, the action log, and the ways to a sidecar."""

import shlex

import httpx
import pytest

from tests.cli.stage import CLEAN, LEAKED
from tests.cli.test_open import deploy


@pytest.fixture
def holding(dgxlens, sidecar):
    def run(token, *words):
        place = ["--url", sidecar.admin_url, "--token-file", sidecar.data / token]
        return dgxlens(*words, "--format=json", *place)

    return run


def test_the_read_only_token_can_query_and_nothing_else(holding, agent, upstream):
    leak = agent.send()
    opening = ["incident", "open", leak, "--agent", agent.name, "-n", 0]
    [incident] = holding("operator-token", *opening).records
    for words in (
        ["replay", leak],
        ["replay", leak, "--against", upstream.url],
        ["replay", "--unpin", "any"],
        opening,
        ["incident", "note", incident["id"], "hello"],
        ["incident", "close", incident["id"], "--dismiss", "because"],
        ["incident", "add", "Disk full", "--began", "1h", "--caught-by", "user"],
    ):
        ran = holding("read-token", *words)
        assert (ran.status, "needs an operator's token" in ran.err) == (2, True), words
    for words in (
        ["replay", "--pins"],
        *(["incident", each] for each in ("list", "report", "actions")),
    ):
        assert holding("read-token", *words).status == 0
    assert holding("read-token", "incident", "show", incident["id"]).records == [incident]
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("by_url", [False, True])
def test_the_advised_command_reaches_the_same_log(dgxlens, agent, sidecar, tmp_path, by_url):
    token = tmp_path / "on call"
    token.write_text(sidecar.admin_token)
    remote = ["--url", sidecar.admin_url, "--token-file", token]
    place = remote if by_url else ["--data", sidecar.data]

    def follow(ran):
        return dgxlens(*shlex.split(ran.err.rpartition(": dgxlens ")[2]))

    noted = follow(dgxlens("incident", "open", agent.send(), "--agent", agent.name, "-n0", *place))
    assert "open, at implement" in noted.out
    assert "No new process is proven" in follow(noted).out


def test_each_action_is_logged_with_who_did_it_and_without_the_key(
    holding, run, agent, sidecar, upstream, monkeypatch
):
    monkeypatch.setenv("DGXLENS_API_KEY", "the-servers-own-key")
    leak = agent.send()
    holding("operator-token", "replay", leak, "-n", 1)
    holding("operator-token", "replay", leak, "-n", 1, "--against", upstream.url)
    holding("admin-token", "incident", "open", leak, "--agent", "nobody")
    run("replay", leak, "-n", 1)
    logged = holding("read-token", "incident", "actions", "--limit", 4).records
    assert [(each["by"].split(":")[0], each["what"], each["result"]) for each in logged] == [
        ("operator", "POST /api/v1/replays", "done"),
        ("operator", "POST /api/v1/replays/elsewhere", "done"),
        ("admin", "POST /api/v1/incidents", "failed"),
        ("local", "POST /api/v1/replays", "done"),
    ]
    assert all(leak in each["detail"] for each in logged)
    assert f"sent_to={upstream.url}" in logged[1]["detail"]
    assert "the-servers-own-key" not in (sidecar.data / "actions.jsonl").read_text()
    assert "local:" not in run("incident", "actions", "--by", "operator").out


def test_the_admin_port_replays_to_its_own_upstream_alone(agent, sidecar, upstream, other_server):
    leak, elsewhere = agent.send(), other_server.url

    def order(**fields):
        return httpx.post(
            f"{sidecar.admin_url}/api/v1/replays",
            json={"exchange": leak, "tries": 1, **fields},
            headers={"Authorization": f"Bearer {sidecar.admin_token}"},
            timeout=60,
            trust_env=False,
        ).status_code

    assert [order(against=elsewhere), order(url=elsewhere), order(tries=1001)] == [400] * 3
    assert order() == 200
    assert (len(upstream.requests), other_server.requests) == (2, [])


def test_with_no_flag_it_finds_the_deployed_host_and_names_one_that_is_down(
    dgxlens, agent, sidecar, upstream, closed_url
):
    deploy("north", closed_url, "any")
    deploy("south", sidecar.admin_url, sidecar.admin_token)
    leak = agent.send()
    assert "present in 1 of 1" in dgxlens("replay", leak, "-n", 1).out
    name = dgxlens("incident", "open", LEAKED, "--agent", agent.name).out.split()[0]
    upstream.restart(CLEAN)
    assert dgxlens("incident", "close", name).status == 0
    listed = dgxlens("incident", "list")
    assert (listed.status, name in listed.out, "north is missing" in listed.err) == (2, True, True)
