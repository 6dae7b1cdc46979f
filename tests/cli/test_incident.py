"""The loop's rules. Its whole story is in test_the_incident.py."""

import json

import pytest

from dgxlens.datadir import DataDir
from dgxlens.incidents import rerun
from tests.cli.stage import (
    ALSO_LEAKY,
    CLEAN,
    LEAKED,
    Agent,
    after_a_tool,
    failing,
    in_turn,
    saying,
)
from tests.wire.traffic import LEAK

THINKING = {"chat_template_kwargs": {"enable_thinking": True}}


class Case:
    """One agent's incident, through the command."""

    def __init__(self, run, agent):
        self._run, self._agent = run, agent

    def open(self, subject, *flags):
        ran = self._run(
            "incident", "open", subject, "--agent", self._agent.name, *flags, "--format=json"
        )
        assert ran.status == 0, ran.err
        self.id = ran.records[0]["id"]
        return ran.records[0]

    def do(self, action, *flags):
        ran = self._run("incident", action, self.id, *flags, "--format=json")
        return ran.status, ran.records[0] if ran.records else ran.err

    def close(self, *flags):
        """The exit status and the verdict."""
        status, incident = self.do("close", *flags)
        assert (incident["state"] == "fixed") == (status == 0)
        assert incident["step"] == (None if status == 0 else "query")
        return status, incident["verdict"]["summary"]

    def shown(self):
        return self.do("show")[1]


@pytest.fixture
def case(run, agent):
    return Case(run, agent)


@pytest.fixture
def opened(case, agent):
    case.open(agent.send())
    return case


def test_clean_replies_from_the_same_process_are_no_proof(opened, upstream):
    upstream.meddle = lambda _: saying("Fine.")
    assert opened.close() == (1, "No new process is proven.")


def test_a_refuted_process_gets_no_second_chance(opened, upstream):
    upstream.restart(ALSO_LEAKY)
    upstream.meddle = in_turn(None, *[saying("Fine.")] * 50)
    assert opened.close() == (1, f"{LEAKED} is still there: present in 1 of 5; absent in 4 of 5.")
    assert opened.close() == (1, "No new process is proven.")


@pytest.mark.parametrize(
    ("reply", "status", "verdict"),
    [(failing(), 2, "An error is no proof"), (saying(""), 1, "Another fault has taken its place")],
)
def test_one_bad_reply_among_clean_ones_refuses_the_proof(opened, upstream, reply, status, verdict):
    upstream.restart(CLEAN)
    upstream.meddle = in_turn(None, reply)
    refused = opened.close()
    assert (refused[0], refused[1].startswith(verdict)) == (status, True)
    assert opened.close()[0] == 0


def test_every_original_must_pass(case, agent, upstream):
    agent.send(after_a_tool("stubborn"))
    case.open(agent.send())
    upstream.restart(CLEAN)
    upstream.meddle = lambda body: saying(LEAK) if b"stubborn" in body else None
    assert case.close() == (1, f"{LEAKED} is still there: present in 5 of 10; absent in 5 of 10.")


def test_a_new_process_on_which_an_agent_has_met_the_signal_is_no_fix(opened, agent, upstream):
    upstream.restart(CLEAN)
    upstream.started_at -= 1  # the start is known only to a second
    upstream.meddle = in_turn(saying(LEAK))
    agent.send()
    assert opened.close() == (1, "No new process is proven.")


def test_a_clean_rerun_is_refused_if_an_agent_meets_the_signal_meanwhile(
    opened, agent, upstream, monkeypatch
):
    def rerun_and_leak(*arguments, rerun=rerun.rerun):
        done = rerun(*arguments)
        upstream.meddle = in_turn(saying(LEAK))
        agent.send()
        return done

    upstream.restart(CLEAN)
    monkeypatch.setattr(rerun, "rerun", rerun_and_leak)
    status, verdict = opened.close()
    assert (status, verdict.startswith("The rerun was clean, but")) == (1, True)


def test_a_fault_that_shows_now_and_then_is_rerun_as_often_as_it_takes(case, agent, upstream):
    leak = agent.send()
    upstream.meddle = in_turn(*[saying("Fine.")] * 4)
    case.open(leak)
    upstream.restart(CLEAN)
    assert case.close() == (0, f"{LEAKED} is absent in 20 of 20.")


def test_a_fault_too_rare_for_the_rerun_stays_open_until_enough_are_asked_for(
    case, agent, upstream, monkeypatch
):
    monkeypatch.setattr(rerun, "MOST_CALLS", 10)
    leak = agent.send()
    upstream.meddle = lambda _: saying("Fine.")
    case.open(leak)
    upstream.restart(CLEAN)
    status, verdict = case.close()
    assert (status, verdict.endswith("Close again with -n 23.")) == (2, True)
    assert case.close("-n", 23)[0] == 0


def test_it_can_be_opened_after_the_fix(case, agent, upstream):
    leak = agent.send()
    upstream.restart(CLEAN)
    assert "may have a fix already" in case.open(leak)["warning"]
    assert case.close() == (0, f"{LEAKED} is absent in 5 of 5.")


def test_a_server_that_does_not_tell_its_start_must_be_another_release(case, agent, upstream):
    upstream.tells_its_start = False
    case.open(agent.send())
    assert case.close() == (2, "No new process is proven.")
    upstream.restart(CLEAN)
    assert case.close()[0] == 0


def test_a_fix_on_the_clients_side_counts_once_the_agent_sends_it(opened, agent):
    fix = ["--set", "chat_template_kwargs.enable_thinking=true"]
    assert opened.close(*fix) == (1, "The agents' traffic does not prove the change.")
    agent.send(after_a_tool(**THINKING))
    assert "enable_thinking (unset to true)" in opened.do("close")[1]["verdict"]["notes"][0]
    assert opened.close(*fix)[0] == 0


def test_a_change_that_the_signal_has_survived_is_no_fix(opened, agent, upstream):
    upstream.meddle = in_turn(saying(LEAK))
    for _ in range(2):
        agent.send(after_a_tool(**THINKING))
    assert opened.close("--set", "chat_template_kwargs.enable_thinking=true")[0] == 1


def test_it_names_what_the_agent_changed_just_before(case, agent):
    agent.send(after_a_tool(stream=False))
    [changed, *_] = case.open(agent.send(), "-n", 0)["rounds"][0]["correlate"]["changes_before"]
    assert changed.splitlines()[1:] == ["stream (false to true)"]


def test_it_reopens_on_the_agents_own_sighting_and_on_no_other(
    opened, run, agent, upstream, sidecar
):
    upstream.restart(CLEAN)
    assert opened.close()[0] == 0
    upstream.restart(ALSO_LEAKY)
    upstream.started_at -= 2  # a start is known only to the second
    assert run("replay", *agent.ids(), "-n", 1).status == 1
    Agent(f"{agent.name}-other", sidecar).send()
    still_open = sidecar.metrics()["dgxlens_incidents_open"]
    assert opened.shown()["state"] == "fixed"

    again = agent.send()
    assert sidecar.metrics()["dgxlens_incidents_open"] == still_open + 1
    incident = opened.shown()
    assert (incident["state"], incident["step"], incident["reopened"]) == ("open", "query", 1)
    assert again in incident["events"][-1]["text"]
    assert opened.close() == (1, "No new process is proven.")
    upstream.restart(CLEAN)
    assert (opened.close()[0], opened.shown()["state"]) == (0, "fixed")


@pytest.mark.parametrize(("flag", "state"), [("--unproven", "open"), ("--dismiss", "dismissed")])
def test_closed_without_proof_it_is_never_called_fixed(opened, agent, flag, state):
    status, closed = opened.do("close", flag, "it went away")
    assert (status, closed["state"] in ("unproven", "dismissed")) == (0, True)
    assert "closed already" in opened.do("close")[1]
    agent.send()
    assert opened.shown()["state"] == state


def test_a_signal_has_one_incident_by_whatever_name_it_is_opened(case, agent):
    first = case.open(agent.send(), "-n", 0)
    assert (
        case.open(agent.send())["id"] == case.open(first["signal"]["pattern"])["id"] == first["id"]
    )
    assert (
        case.open(agent.send(), "--finding", "control-token-leaked", "-n", 0)["id"] != first["id"]
    )


def test_the_first_suspect_is_a_persons_and_never_the_programs_guess(opened, upstream):
    opened.close()
    opened.do("note", "--hypothesis", "The model forgot the format", "--layer", "model")
    upstream.restart(CLEAN)
    closed = opened.do("close", "--layer", "harness")[1]
    assert (closed["first_suspect"], closed["first_suspect_wrong"]) == ("model", True)


def test_it_keeps_its_exchanges_and_none_of_their_text_until_it_is_dismissed(
    case, agent, upstream, sidecar
):
    sound = agent.send(after_a_tool(stream=False))
    leaks = {agent.send(after_a_tool("Bo's diagnosis")), agent.send()}
    case.open(LEAKED)
    upstream.restart(ALSO_LEAKY)
    replies = set(case.do("close")[1]["rounds"][0]["rerun"]["replies"])
    held = held_in(sidecar.data)
    assert (len(replies), leaks | replies <= held, sound in held) == (3, True, False)
    kept = json.dumps(case.shown())
    assert ("diagnosis" in kept, "call:exec" in kept) == (False, False)
    case.do("close", "--dismiss", "a test")
    assert not leaks & held_in(sidecar.data)


def test_bad_input_is_refused_and_changes_nothing(opened, run, agent, tmp_path):
    sound, before = agent.send(after_a_tool(stream=False)), opened.shown()
    for words, reason in (
        (["open", sound], "has no finding"),
        (["open", "leaky"], "no exchange, pattern or kind"),
        (["open", "token-flood"], "the log has no token-flood"),
        (["show", "../admin-token"], "there is no incident"),
        (["note", opened.id], "the note is empty"),
        (["note", opened.id, "x" * 4001], "is not valid"),
        (["note", opened.id, "--falsified-by", "x"], "Add --hypothesis"),
        (["note", opened.id, "--diff", tmp_path / "none"], "cannot read --diff"),
        (["close", opened.id, "--unproven", " "], "say why"),
    ):
        ran = run("incident", *words)
        assert (ran.status, reason in ran.err) == (2, True), (words, ran.err)
    assert opened.shown() == before


def held_in(data):
    return {name for hold in DataDir(data).holds.read_all()[0] for name in hold.exchanges}
