import json

import pytest

from dgxlens.replay.judging import try_of
from tests.known_clients.shapes import (
    OpenClaw,
    Session,
    calling,
    envelope,
    kinds,
    refusal,
    wrapped,
)
from tests.known_clients.test_senders import CODEX, COMPACTING, HERMES
from tests.wire.traffic import LEAK, user

JITTER = [106, 31, 58, 29, 62, 44, 173, 55]


def flagged(exchanges):
    return [number for number, each in enumerate(exchanges, 1) if "stuck" in kinds(each)]


def repeated(session, call, results):
    return [session.ask("Find it", call()), *(session.answer(each, call()) for each in results)]


def search(results):
    return lambda wirelog: repeated(
        OpenClaw(wirelog, "ops"),
        lambda: wrapped("memory_search", query="okapi"),
        [envelope("memory_search", each) for each in results],
    )


@pytest.mark.parametrize("name", ["searchMs", "dauer"])
def test_a_wrapped_search_that_differs_only_in_its_timings_is_stuck(wirelog, name):
    turns = search({"results": [], "debug": {name: ms}} for ms in JITTER)(wirelog)
    assert flagged(turns) == [6, 7, 8, 9]
    assert turns[5].findings[0].circle.theme == "memory_search: okapi"


def test_a_wrapped_search_that_finds_more_or_times_out_is_spared(wirelog):
    finds = ({"results": [{"snippet": f"Okapi number {ms}"}], "searchMs": ms} for ms in JITTER)
    late = {"results": [], "error": "The search timed out after 30s", "advice": "Wait. " * 100}
    assert flagged(search(finds)(wirelog)) == flagged(search([late] * 8)(wirelog)) == []


def test_a_clients_own_count_of_the_repeats_is_no_progress(wirelog):
    notices = [json.dumps({"error": f"BLOCKED: You have called it {n} times"}) for n in range(6)]
    turns = repeated(Session(wirelog, HERMES), lambda: calling("read", path="a"), ["A", *notices])
    assert flagged(turns) == [6, 7, 8]


def compacting(wirelog, rounds, calls_between):
    codex, turns = Session(wirelog, headers=CODEX), []
    for number in range(rounds):
        turns.append(codex.ask("Go on", calling("read", path=f"{number}-0")))
        for call in range(1, calls_between):
            page = f"Page {number}-{call} of {'news ' * call}"
            turns.append(codex.answer(page, calling("read", path=f"{number}-{call}")))
        codex.options, codex.offered = {"headers": CODEX | COMPACTING}, ()
        turns.append(codex.answer(f"The last page of {number}", f"Summary {number}"))
        codex.options, codex.offered = {"headers": CODEX}, ("read", "write")
        codex.history = [user(f"Summary {number}")]
    return turns


def test_a_compaction_after_every_turn_is_stuck(wirelog):
    turns = compacting(wirelog, rounds=5, calls_between=1)
    assert len({each.conversation for each in turns}) == 1
    assert flagged(turns) == [8, 9, 10]
    assert "compacts after every turn" in turns[-1].findings[0].cause.summary


def test_compactions_with_work_between_them_raise_nothing(wirelog):
    compacting(wirelog, rounds=6, calls_between=3)
    assert wirelog.ids(finding="any") == []


def test_a_compaction_does_not_end_a_circle(wirelog):
    codex = Session(wirelog, headers=CODEX)
    repeated(codex, lambda: calling("read", path="a"), ["Same"] * 3)
    codex.options = {"headers": CODEX | COMPACTING}
    codex.answer("Same", "Summary")
    codex.options, codex.history = {"headers": CODEX}, []
    assert flagged(repeated(codex, lambda: calling("read", path="a"), ["Same"])) == [2]


def test_a_wrapped_call_to_no_tool_is_found_once(wirelog):
    ops = OpenClaw(wirelog, "ops")
    call, after = ops.ask("Go", wrapped("teleport")), ops.answer(refusal("Unknown tool id: it"))
    assert (call.outcome, kinds(call), kinds(after)) == ("wrong", ["unknown-tool"], [])


@pytest.mark.parametrize("name", ["openclaw:core:memory_get", "read", "mcp:cal:add", "cal__add"])
def test_a_wrapped_call_that_may_reach_a_tool_is_sound(wirelog, name):
    assert kinds(OpenClaw(wirelog, "ops").ask("Go", wrapped(name, path="a"))) == []


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Unknown tool id: it", "unknown-tool"),
        ("Invalid arguments for tool", "malformed-tool-call"),
    ],
)
def test_what_only_the_client_can_tell_is_found_in_its_refusal(wirelog, words, kind):
    ops = OpenClaw(wirelog, "ops")
    ops.ask("Go", wrapped("cal__add", wrong=1))
    after, later = ops.answer(refusal(words)), ops.ask("Thanks")
    assert (after.outcome, kinds(after), kinds(later)) == ("ok", [kind], [])
    assert try_of(after, [kind]).result == "unjudged"  # any replay would send the refusal again
    ops.ask("Read the log", wrapped("memory_get", path="log"))
    assert kinds(ops.answer(envelope("memory_get", {"text": words}))) == []


def test_a_tool_that_was_described_is_held_to_its_schema(wirelog):
    ops = OpenClaw(wirelog, "ops")
    ops.ask("Go", calling("tool_describe", id="book"))
    described = {"name": "book", "parameters": {"type": "object", "required": ["day"]}}
    assert kinds(ops.answer(json.dumps(described), wrapped("book", day="Monday"))) == []
    assert kinds(ops.answer("Booked", wrapped("book", date="Monday"))) == ["malformed-tool-call"]


def test_a_call_to_a_tool_in_a_namespace_is_sound(wirelog):
    group = {"type": "namespace", "name": "team", "tools": [{"type": "function", "name": "spawn"}]}
    sent = json.dumps({"input": "Go", "tools": [group]}).encode()

    def reply(name):
        call = {"type": "function_call", "call_id": "c", "name": name, "arguments": "{}"}
        body = json.dumps({"status": "completed", "output": [call]}).encode()
        return kinds(wirelog.recorded(sent, body, target="/v1/responses"))

    assert (reply("spawn"), reply("team")) == ([], ["unknown-tool"])


def test_trailing_context_hides_no_leak(wirelog):
    ops = OpenClaw(wirelog, "ops", deployment=THINKING)
    ops.context = f"A helper said: <|channel>thought\nHm<channel|>{LEAK}"
    ops.ask("How full?", calling("exec", command="df"))
    assert kinds(ops.answer("50%", "Let me weigh the request.The disk is half full.")) == [
        "reasoning-leaked"
    ]
    assert "reasoning-leaked" in kinds(ops.ask("And?", "Well.\n<|channel>thought\nHm<channel|>No."))
    assert "tool-call-leaked" in kinds(ops.ask("And now?", LEAK))


THINKING = {
    "release": "0.19.1",
    "model": "google/gemma-4-26B-A4B-it",
    "arguments": [
        "google/gemma-4-26B-A4B-it",
        *("--reasoning-parser=gemma4", "--tool-call-parser=gemma4", "--enable-auto-tool-choice"),
        '--default-chat-template-kwargs={"enable_thinking": true}',
    ],
}


def test_a_tool_that_a_chat_turn_loses_is_still_missed(wirelog):
    ops = OpenClaw(wirelog, "ops")
    for number in range(6):
        ops.ask(f"Task {number}")
    ops.offered = ["read"]
    assert kinds(ops.ask("[OpenClaw heartbeat poll]")) == []
    assert kinds(ops.ask("Hi")) == ["tool-vanished"]
