"""Bytes from real vLLM releases."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgxlens.detect import findings_in
from tests.detect.exchanges import CAPTURES, GEMMA_CALL, GEMMA_THOUGHT, captured, deployed, kinds_of

# The index says what became of a scripted output. Where that differs, this is its look on the wire.
ON_THE_WIRE = {
    "ok": set(),
    "http_400": set(),
    "tool_call_corrupt": {"truncated"},
    "tool_call_lost+reasoning_lost": {"empty-answer"},
}
STREAMS = [name for name, row in CAPTURES.items() if row["file"].endswith(".sse")]
TEXT_FIELD = re.compile(
    r'"(content|reasoning|arguments|delta|text|thinking|partial_json)":("(?:[^"\\]|\\.)+")'
)


def expected(name):
    measured = CAPTURES[name]["expected_finding"]
    return ON_THE_WIRE.get(measured, set(measured.replace("_", "-").split("+")))


@pytest.mark.parametrize("name", CAPTURES)
def test_each_gets_the_kinds_that_were_measured(name):
    assert set(kinds_of(captured(name))) == expected(name)


@pytest.mark.parametrize("name", CAPTURES)
def test_knowing_the_deployment_adds_only_what_the_request_brought_about(name):
    row = CAPTURES[name]
    kinds = set(kinds_of(captured(name, deployment=deployed(row["version"], row["flags"]))))
    asks_the_impossible = re.match(r"0\.19\.0-(no-parser-thinking|thinking-stripped)", name)
    assert kinds == expected(name) | ({"request-inconsistent"} if asks_the_impossible else set())


@pytest.mark.parametrize("name", CAPTURES)
def test_each_finding_has_its_evidence_layer_and_cause(name):
    for finding in findings_in(captured(name)):
        assert all((finding.evidence.text, finding.layer, finding.cause.summary, finding.cause.fix))


def cut_anew(stream, size):
    """Each event that carries text becomes several, with `size` characters or fewer in each."""
    events = []
    for event in stream.split("\n\n"):
        field = TEXT_FIELD.search(event)
        if not field or re.search(r'"finish_reason":"|\.(done|completed|added)|"name":"', event):
            events.append(event)
            continue
        text = json.loads(field[2])
        for start in range(0, len(text), size):
            piece = json.dumps(text[start : start + size])
            events.append(event[: field.start(2)] + piece + event[field.end(2) :])
    return "\n\n".join(events)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
@pytest.mark.parametrize("name", STREAMS)
def test_the_kinds_are_the_same_however_the_text_is_cut_into_events(name, size):
    exchange = captured(name, rewrite=lambda stream: cut_anew(stream, size))
    assert exchange.reply == captured(name).reply
    assert set(kinds_of(exchange)) == expected(name)


def test_cutting_anew_does_split_the_markers():
    assert '"<"' in cut_anew('data: {"content":"<|tool_call>"}', 1)


@settings(max_examples=50)
@given(cuts=st.sets(st.integers(1, len(GEMMA_THOUGHT + GEMMA_CALL) - 1)))
def test_a_leak_is_found_wherever_the_stream_cuts_its_markers(cuts):
    text, edges = GEMMA_THOUGHT + GEMMA_CALL, sorted(cuts)
    pieces = [text[start:end] for start, end in zip([0, *edges], [*edges, None], strict=True)]
    events = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    exchange = captured("0.19.0-incident-after-tool", rewrite=lambda _: stream)
    assert {"tool-call-leaked", "reasoning-leaked"} < set(kinds_of(exchange))


LEAK = json.dumps(GEMMA_THOUGHT + GEMMA_CALL)
ALL_LEAKS = ["tool-call-leaked", "reasoning-leaked", "control-token-leaked"]
ANSWER = '"The disk is half full."'


@pytest.mark.parametrize(
    ("capture", "old", "new", "kinds"),
    [
        ("messages-answer", ANSWER, LEAK, ALL_LEAKS),
        ("responses-answer", ANSWER, LEAK, ALL_LEAKS),
        ("messages-answer", ANSWER, '""', ["answer-in-reasoning"]),
        ("responses-answer", ANSWER, '""', ["answer-in-reasoning"]),
        ("messages-answer", f'{ANSWER}|"Let me[^"]*"', '""', ["empty-answer"]),
        ("responses-answer", f'{ANSWER}|"Let me[^"]*"', '""', ["empty-answer"]),
        ("messages-answer", ANSWER, f'"{"!" * 2000}"', ["token-flood"]),
        ("responses-answer", ANSWER, f'"{"!" * 2000}"', ["token-flood"]),
        ("messages-answer", '"end_turn"', '"max_tokens"', ["truncated"]),
        ("responses-answer", '"completed"', '"incomplete"', ["truncated"]),
        ("messages-answer", '"end_turn"', '"tool_use"', ["tool-call-lost"]),
        ("messages-call", '"name":"exec"', '"name":"run"', ["unknown-tool"]),
        ("responses-call", '"name":"exec"', '"name":"run"', ["unknown-tool"]),
        ("messages-call", "command", "cmd", ["malformed-tool-call"]),
        ("responses-call", "command", "cmd", ["malformed-tool-call"]),
        ("messages-call", "(?s)event: message_delta.*", "", ["stream-broken"]),
        ("responses-call", r"(?s)event: response\.completed.*", "", ["stream-broken"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_faults_are_found_in_the_other_apis_too(capture, old, new, kinds):
    exchange = captured(f"0.35.0-{capture}", rewrite=lambda body: re.sub(old, lambda _: new, body))
    assert kinds_of(exchange) == kinds
