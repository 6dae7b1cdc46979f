"""The search and its rules, against servers that are plain functions."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgxlens.calling import judged
from dgxlens.records import Api, Exchange
from dgxlens.replay.minimize import Minimizer
from dgxlens.replay.parts import Parts
from dgxlens.replay.stored import StoredRequest
from tests.cli.stage import LEAKED, forty_messages, ran, tool
from tests.wire.traffic import CHAT, LEAK, assistant, events, system, user
from tests.wire.traffic import whole as unstreamed


def minimized(document, reply, budget=300):
    """`reply` gives a text for a request, or a status. Returns the result and all that was sent."""
    sent = []

    def send(request):
        sent.append(request.document())
        said = reply(sent[-1])
        if isinstance(said, int):
            return judged(Exchange(path=CHAT, status=said), request.body, b"{}")
        body = b"".join(events(said)) if sent[-1].get("stream") else unstreamed(said)
        return judged(Exchange(path=CHAT, status=200), request.body, body)

    whole = StoredRequest(Exchange(), Api.CHAT, CHAT, {}, json.dumps(document).encode())
    return Minimizer(send, whole, [LEAKED], [send(whole) for _ in range(5)]).run(budget), sent


def needing(*texts):
    return lambda request: LEAK if all(text in json.dumps(request) for text in texts) else "Fine."


def is_valid(request):
    """By the rules of OpenAI's API."""
    offered = {each["function"]["name"] for each in request.get("tools", ())}
    awaited = set()
    for message in request["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                return False
            awaited.remove(message["tool_call_id"])
        elif awaited:
            return False
        for call in message.get("tool_calls", ()):
            awaited.add(call["id"])
            if call["function"]["name"] not in offered:
                return False
    roles = [each["role"] for each in request["messages"] if each["role"] != "system"]
    is_whole = request.get("tools") != [] and ("tool_choice" not in request or offered)
    has_options = "stream_options" in request and "stream" not in request
    return roles[0] == "user" and roles[-1] != "assistant" and is_whole and not has_options


@settings(max_examples=15)
@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_every_request_is_valid_and_only_what_the_fault_needs_is_left(uses_tools, data):
    messages = [system("Be brief.")]
    for turn, uses_a_tool in enumerate(uses_tools):
        messages += [user(f"<{turn}>"), *ran(str(turn), "ok") * uses_a_tool, assistant("Done.")]
    needed = sorted(data.draw(st.sets(st.integers(0, len(uses_tools) - 1), min_size=1, max_size=2)))
    fields = {"tool_choice": "auto", "stream": True, "stream_options": {}, "top_k": 3, "seed": 1}
    whole = {"model": "m", "messages": messages[:-1], "tools": [tool("exec"), tool("x")], **fields}
    least, sent = minimized(whole, needing("top_k", *(f"<{turn}>" for turn in needed)))
    assert all(map(is_valid, sent))
    assert least.request.document() == {
        "model": "m",
        "messages": [user(f"<{turn}>") for turn in needed],
        "tools": [tool("exec")],
        "stream": True,  # without it, the leak would have another cause
        "top_k": 3,
    }


def test_a_fault_that_shows_in_half_of_the_replies_is_cut_down_too():
    dice, shows = random.Random(1), needing("ls 4")
    least, _ = minimized(forty_messages(), lambda r: shows(r) if dice.random() < 0.5 else "Fine.")
    assert least.request.document()["messages"] == [user("Run `ls 4`.")]


@pytest.mark.parametrize("instead", [400, 500, f"{LEAK}<|im_end|>" + " a" * 400])
def test_an_error_or_a_new_fault_is_not_taken_for_the_finding(instead):
    least, _ = minimized(forty_messages(), lambda r: LEAK if "temperature" in r else instead)
    assert ("temperature" in least.request.document(), least.stopped) == (True, None)


def test_it_stops_when_the_server_dies():
    replies = iter([LEAK] * 6)
    least, sent = minimized(forty_messages(), lambda _: next(replies, 503))
    assert (least.stopped, len(sent)) == ("the server stopped giving good replies", 11)


@pytest.mark.parametrize("budget", [6, 7, 20])
def test_it_never_passes_its_budget(budget):
    least, sent = minimized(forty_messages(), needing("ls 2", "ls 7"), budget)
    assert least.calls == len(sent) <= budget
    assert least.stopped


@pytest.mark.parametrize(
    ("api", "field", "call", "result"),
    [
        (
            Api.MESSAGES,
            "messages",
            assistant([{"type": "tool_use", "id": "1", "name": "exec"}]),
            user([{"type": "tool_result", "tool_use_id": "1"}]),
        ),
        (
            Api.RESPONSES,
            "input",
            {"type": "function_call", "call_id": "1", "name": "exec"},
            {"type": "function_call_output", "call_id": "1"},
        ),
    ],
)
def test_in_the_other_apis_a_call_also_keeps_its_result_and_its_tool(api, field, call, result):
    parts = Parts(api, {field: [user("Go"), call, result], "tools": [{"name": "exec"}]})
    asked, called = parts.turns()
    assert (asked, called) == ({f"{field}[0]"}, {f"{field}[1]", f"{field}[2]"})
    assert not parts.may_drop({"tools[0]"})
    assert parts.may_drop({"tools[0]", *called})
