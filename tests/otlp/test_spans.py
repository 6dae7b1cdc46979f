import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgxlens.otlp.content import LONGEST_LIST, LONGEST_TEXT
from dgxlens.otlp.spans import lineage_of
from dgxlens.records import Exchange
from dgxlens.records.own import REPLAY
from dgxlens.spool import Ending
from tests.otlp.collector import ACCEPTED, attributes, export
from tests.otlp.dialogue import ANSWER, CALL, RESULT, TURNS
from tests.wire.traffic import EXEC, LEAK, assistant, captures, request, user, whole

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
DEPLOYMENT = {"release": "0.19.0", "model": "google/gemma-4-26B-A4B-it"}


def converse(wirelog, **options):
    return [wirelog.send(*turn, agent="butler", **options) for turn in TURNS]


def test_an_exchange_is_a_client_span_in_the_genai_conventions(wirelog, collector):
    asked = request(user("Hi"), temperature=1, max_tokens=9, seed=True, top_p="high", n=2**70)
    exchange = wirelog.recorded(asked, agent="butler", deployment=DEPLOYMENT)
    export(wirelog, collector)
    [span] = collector.spans
    assert (span.name, span.kind, span.status.code) == ("chat gemma", span.SPAN_KIND_CLIENT, 0)
    assert span.start_time_unix_nano / 1e9 == pytest.approx(
        exchange.started_at.timestamp(), abs=1e-3
    )
    assert {key: value for key, value in attributes(span).items() if "gen_ai" in key} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "vllm",
        "gen_ai.agent.name": "butler",
        "gen_ai.conversation.id": exchange.conversation,
        "gen_ai.request.model": "gemma",
        "gen_ai.request.stream": False,
        "gen_ai.request.temperature": 1.0,
        "gen_ai.request.max_tokens": 9,
        "gen_ai.response.id": "chatcmpl-1",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 32,
        "gen_ai.usage.output_tokens": 27,
    }


def test_a_tool_gets_a_span_under_the_reply_that_called_it(wirelog, collector):
    converse(wirelog)
    export(wirelog, collector)
    calling, answering, tool, _ = collector.spans
    assert attributes(calling)["dgxlens.tool_calls"] == ["exec"]
    assert (tool.name, tool.trace_id) == ("execute_tool exec", calling.trace_id)
    assert tool.parent_span_id == calling.span_id
    assert tool.start_time_unix_nano == calling.end_time_unix_nano
    assert answering.trace_id != calling.trace_id
    assert len({attributes(span)["gen_ai.conversation.id"] for span in collector.spans}) == 1


def test_a_finding_is_an_event_and_makes_the_span_an_error(wirelog, collector):
    converse(wirelog)
    export(wirelog, collector)
    leaked = collector.spans[-1]
    assert leaked.status.code == leaked.status.STATUS_CODE_ERROR
    assert attributes(leaked)["error.type"] == "tool-call-leaked"
    kinds = [attributes(event)["dgxlens.finding.kind"] for event in leaked.events]
    assert kinds == attributes(leaked)["dgxlens.findings"]
    assert kinds[0] == "tool-call-leaked"


@pytest.mark.parametrize("content", [False, True])
def test_what_was_said_goes_out_only_if_asked(wirelog, collector, content):
    converse(wirelog, headers={"X-Note": "in a header"})
    unknown = {**CALL, "function": {"name": "tell_hilde", "arguments": "{}"}}
    wirelog.send(
        request(user("Go"), tools=[EXEC]), whole({"role": "assistant", "tool_calls": [unknown]})
    )
    wirelog.send(response=b'{"error": {"message": "cannot read Quibble"}}', status=400)
    sent = []
    collector.answer = lambda body: sent.append(body) or ACCEPTED
    export(wirelog, collector, content=content)
    for text in ("Hilde's", "How is", "df -h", "91% full", ANSWER, LEAK, "tell_hilde", "Quibble"):
        assert (text.encode() in b"".join(sent)) is content, text
    assert b"in a header" not in b"".join(sent)


def test_messages_have_the_conventions_parts(wirelog, collector):
    converse(wirelog)
    export(wirelog, collector, content=True)
    calling, answering, tool, _ = map(attributes, collector.spans)
    call = {"type": "tool_call", "id": "call-1", **CALL["function"]}
    assert json.loads(calling["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [call], "finish_reason": "tool_call"}
    ]
    result = {"type": "tool_call_response", "id": "call-1", "response": RESULT["content"]}
    assert json.loads(answering["gen_ai.input.messages"])[1:] == [
        {"role": "user", "parts": [{"type": "text", "content": "How is the disk?"}]},
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [result]},
    ]
    assert tool["gen_ai.tool.call.result"] == RESULT["content"]


def test_a_long_history_keeps_its_latest_messages_and_says_so(wirelog, collector):
    history = [user(f"{number} " + "x" * 2 * LONGEST_TEXT) for number in range(30)]
    wirelog.send(request(*history, assistant("nul \0 and \ud800"), user("The last")))
    export(wirelog, collector, content=True)
    said = attributes(collector.spans[0])
    messages = json.loads(said["gen_ai.input.messages"])
    assert len(said["gen_ai.input.messages"]) <= LONGEST_LIST
    assert len(messages) + said["dgxlens.messages_left_out"] == 32
    assert messages[-1]["parts"][0]["content"] == "The last"
    assert messages[0]["parts"][0]["content"].endswith("more characters]")


def test_every_real_capture_becomes_a_span(wirelog, collector):
    sent = [
        wirelog.send(asked, reply, target=path, status=status)
        for path, status, asked, reply in captures().values()
    ]
    export(wirelog, collector, content=True)
    assert collector.ids == sent
    assert all(
        "gen_ai.input.messages" in attributes(span) or "tool" in span.name
        for span in collector.spans
    )


def test_a_span_joins_the_callers_trace_and_leaves_its_tools_to_it(wirelog, collector):
    converse(wirelog, headers={"Traceparent": TRACEPARENT, "tracestate": "a=1"})
    export(wirelog, collector)
    assert [
        (span.trace_id.hex(), span.parent_span_id.hex(), span.trace_state)
        for span in collector.spans
    ] == [(TRACE, PARENT, "a=1")] * 3
    assert len({span.span_id for span in collector.spans}) == 3


def lineage(*values):
    return lineage_of(
        Exchange(id="a-1", request_headers=[("traceparent", each) for each in values])
    )


@pytest.mark.parametrize(
    "values",
    [
        [f"00-{'0' * 32}-{PARENT}-01"],
        [f"00-{TRACE}-{'0' * 16}-01"],
        [f"ff-{TRACE}-{PARENT}-01"],
        [f"{TRACEPARENT}-more"],
        [TRACEPARENT.upper()],
        [TRACEPARENT, TRACEPARENT],
    ],
)
def test_a_traceparent_that_is_not_valid_begins_a_new_trace(values):
    assert lineage(*values) == lineage()


def test_a_later_version_of_traceparent_is_still_joined():
    assert lineage(f"01-{TRACE}-{PARENT}-00-more").trace_id.hex() == TRACE


@given(
    st.integers(0, len(TRACEPARENT)),
    st.sampled_from(["", "0", "-", "F", "\n", "é", "ff"]),
    st.integers(0, 3),
)
def test_any_traceparent_gives_ids_of_the_right_size(at, text, dropped):
    found = lineage(TRACEPARENT[:at] + text + TRACEPARENT[at + dropped :])
    assert (len(found.trace_id), len(found.span_id)) == (16, 8)
    assert len(found.parent_id) in (0, 8)


def test_lookups_refusals_and_our_own_replays_stay_home(wirelog, collector):
    wirelog.send(b"", b"{}", method="GET", target="/v1/models")
    wirelog.send(status=401, ending=Ending.REFUSED, headers={"traceparent": TRACEPARENT})
    wirelog.send(agent=REPLAY)
    failed = wirelog.send(b"not JSON", b"", status=503, ending=Ending.NO_REPLY)
    export(wirelog, collector)
    assert collector.ids == [failed]
    assert attributes(collector.spans[0])["error.type"] == "503"
