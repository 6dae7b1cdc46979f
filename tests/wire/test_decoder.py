import gzip
import json
import zlib

import brotli
import msgspec
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from dgxlens.records import Api, Choice, Exchange, Message, Tool, ToolCall, Usage
from dgxlens.wire import decode
from dgxlens.wire.limits import MAX_DECODED_BYTES, MAX_JSON_VALUES
from tests.wire.traffic import (
    CHAT,
    DONE,
    captures,
    chunk,
    event,
    events,
    request,
    user,
    whole,
)

CAPTURES = captures()
PATHS = [CHAT, "/v1/completions", "/v1/responses", "/v1/messages"]
THOUGHT = "Let me weigh the request."


def decoded(sent=b"", received=b"", path=CHAT, **fields):
    sent = sent if isinstance(sent, bytes) else json.dumps(sent).encode()
    received = received if isinstance(received, bytes) else b"".join(received)
    return decode(Exchange(path=path, **fields), sent, received)


def captured(name):
    path, _, sent, received = CAPTURES[name]
    return decoded(sent, received, path)


@pytest.mark.parametrize("name", CAPTURES)
def test_every_real_capture_is_understood(name):
    exchange = captured(name)
    assert exchange.model == "gemma-4-standin"
    assert "How full is the disk?" in exchange.request.messages[0].content
    assert exchange.reply.error or exchange.reply.choices[0].finish_reason
    assert not exchange.reply.cut_short
    assert not exchange.reply.unreadable_events


@pytest.mark.parametrize(
    "name", ["thinking-call", "thinking-call-not-streamed", "responses-call", "messages-call"]
)
def test_a_call_looks_the_same_through_every_api(name):
    exchange = captured(f"0.35.0-{name}")
    [choice], [tool] = exchange.reply.choices, exchange.request.tools
    assert (choice.reasoning, choice.content, choice.finish_reason) == (THOUGHT, "", "tool_calls")
    assert [(call.name, call.arguments) for call in choice.calls] == [
        ("exec", '{"command": "df -h /data"}')
    ]
    assert (tool.name, tool.parameters["required"]) == ("exec", ["command"])
    assert (exchange.usage.prompt, exchange.usage.completion) == (32, 27)


@pytest.mark.parametrize("name", ["open-thought", "responses-answer", "messages-answer"])
def test_an_answer_looks_the_same_through_every_api(name):
    assert captured(f"0.35.0-{name}").reply.choices == (
        Choice(content="The disk is half full.", reasoning=THOUGHT, finish_reason="stop"),
    )


CALL = ToolCall(id="c1", name="exec", arguments='{"command":"df"}')
HISTORIES = {
    CHAT: {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Disk?"}, {"type": "image"}]},
            {
                "role": "assistant",
                "reasoning_content": "Hm.",
                "tool_calls": [
                    {"id": "c1", "function": {"name": "exec", "arguments": CALL.arguments}}
                ],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "50%"},
        ]
    },
    "/v1/responses": {
        "instructions": "Be brief.",
        "input": [
            {
                "role": "user",
                "content": [{"type": "input_text", "text": "Disk?"}, {"type": "image"}],
            },
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]},
            {"type": "function_call", "call_id": "c1", "name": "exec", "arguments": CALL.arguments},
            {"type": "function_call_output", "call_id": "c1", "output": "50%"},
        ],
    },
    "/v1/messages": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Disk?"}, {"type": "image"}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "tool_use", "id": "c1", "name": "exec", "input": {"command": "df"}},
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "50%"}],
            },
        ],
    },
}


@pytest.mark.parametrize("path", HISTORIES)
def test_a_history_looks_the_same_through_every_api(path):
    sent = decoded(HISTORIES[path] | {"temperature": 0}, path=path).request
    [image] = sent.messages[1].attachments
    assert image.kind == "image"
    assert sent.messages == (
        Message(role="system", content="Be brief."),
        Message(role="user", content="Disk?\n[image]", attachments=(image,)),
        Message(role="assistant", reasoning="Hm.", calls=(CALL,)),
        Message(role="tool", content="50%", call_id="c1"),
    )
    assert sent.settings == {"temperature": 0}


@pytest.mark.parametrize("path", ["/v1/completions", "/invocations"])
def test_a_completion_is_understood_streamed_or_not(path):
    pieces = [{"text": "a "}, {"text": "time", "finish_reason": "length"}]
    stream = [event({"choices": [piece]}) for piece in pieces]
    document = json.dumps({"choices": [{"text": "a time", "finish_reason": "length"}]}).encode()
    for received in (stream, document):
        exchange = decoded({"prompt": "Once upon"}, received, path)
        assert exchange.request.api is Api.COMPLETIONS
        assert exchange.request.messages == (Message(role="user", content="Once upon"),)
        assert exchange.reply.choices == (Choice(content="a time", finish_reason="length"),)


def test_reasoning_counts_once_under_either_name_or_both():
    deltas = [{"reasoning": "a"}, {"reasoning_content": "b"}]
    deltas += [{"reasoning": "c", "reasoning_content": "c"}]
    assert decoded(received=map(chunk, deltas)).reply.choices[0].reasoning == "abc"


def test_interleaved_choices_and_calls_are_kept_apart():
    def piece(index, **function):
        return chunk({"tool_calls": [{"index": index, "function": function}]}, index=1)

    stream = [piece(0, name="a"), chunk({"content": "x"}), piece(1, name="b", arguments="{")]
    stream += [piece(0, name="a", arguments="[]"), piece(1, arguments="}")]
    first, second = decoded(received=stream).reply.choices
    assert first == Choice(content="x")
    assert second.calls == (ToolCall(name="a", arguments="[]"), ToolCall(name="b", arguments="{}"))


def test_calls_without_an_index_are_told_apart_by_their_ids():
    pieces = [{"id": "1"}, {"function": {"arguments": "{}"}}, {"id": "2"}]
    reply = decoded(received=[chunk({"tool_calls": [piece]}) for piece in pieces]).reply
    assert reply.choices[0].calls == (ToolCall(id="1", arguments="{}"), ToolCall(id="2"))


def test_cached_tokens_are_part_of_the_prompt_in_every_api():
    usage = {"input_tokens": 2, "cache_read_input_tokens": 30, "output_tokens": 5}
    reply = json.dumps({"content": [], "usage": usage}).encode()
    assert decoded(b"", reply, "/v1/messages").usage == Usage(prompt=32, cached=30, completion=5)


def test_the_first_token_is_timed_by_the_chunk_that_completes_it():
    stream = events("Hi there")
    role, token = len(stream[0]), len(stream[1])
    chunks = ((5, role), (40, token - 1), (70, 1), (90, len(b"".join(stream[2:]))))
    assert decoded(received=stream, chunks=chunks).first_token_ms == 70


@pytest.mark.parametrize("name", ["thinking-call", "responses-call", "messages-call"])
def test_a_stream_that_is_cut_says_so_and_keeps_what_came(name):
    path, _, sent, received = CAPTURES[f"0.35.0-{name}"]
    reply = decoded(sent, received[: received.index(b"exec", received.index(b"weigh"))], path).reply
    assert reply.cut_short
    assert reply.choices == (Choice(reasoning=THOUGHT),)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "error",
    [
        {"error": {"message": "out of memory"}},
        {"object": "error", "message": "out of memory"},
        {"type": "error", "error": {"type": "api_error", "message": "out of memory"}},
        {"detail": "out of memory"},
    ],
)
def test_an_error_is_found_in_a_body_or_an_event(path, error):
    for received in (json.dumps(error).encode(), event(error)):
        assert decoded(b"", received, path).reply.error == "out of memory"


def test_an_unreadable_event_costs_only_itself():
    stream = [chunk({"content": "a"}), b"data: {oops\n\n", chunk({"content": "b"}), DONE]
    reply = decoded(received=stream).reply
    assert (reply.choices[0].content, reply.unreadable_events) == ("ab", 1)


@pytest.mark.parametrize(
    ("sent", "content"),
    [
        (b"\xef\xbb\xbf" + request(user("hi")), "hi"),
        (request(user("hi"), temperature=float("nan")), "hi"),
        (request(user("cut \ud83d")), "cut ?"),
        (request(user("hi")).decode().encode("utf-16"), "hi"),
    ],
)
def test_json_that_only_python_accepts_is_understood(sent, content):
    assert decoded(sent).request.messages[0].content == content


COMPRESSORS = {
    "gzip": lambda body: gzip.compress(body, 1),
    "deflate": lambda body: zlib.compress(body, 1, wbits=-15),
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": zstandard.compress,
}


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_compressed_bodies_are_understood_and_bombs_are_not(encoding):
    compress, headers = COMPRESSORS[encoding], (("Content-Encoding", encoding.upper()),)
    bomb = compress(b" " * (MAX_DECODED_BYTES + 1))
    exchange = decoded(
        bomb, compress(whole("x" * 3_000_000)), request_headers=headers, response_headers=headers
    )
    assert exchange.request_body.undecoded == "it holds more than 64 MiB"
    assert exchange.reply.choices[0].content == "x" * 3_000_000


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (b"<html>", "not JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"a":' + b"[" * 100_000, "nested"),
        (b'{"a":' + b"[" * 300 + b"]" * 300 + b"}", "nested"),
        (b'{"a":[' + b"0," * MAX_JSON_VALUES + b"0]}", "values"),
    ],
    ids=["html", "list", "very deep", "deep", "wide"],
)
def test_what_cannot_be_decoded_says_why_and_spares_the_other_body(sent, reason):
    exchange = decoded(sent, whole("fine"))
    assert exchange.request is None
    assert reason in exchange.request_body.undecoded
    assert exchange.reply.choices[0].content == "fine"


def test_commas_in_a_prompt_are_not_values():
    prompt = '\\",{[' * MAX_JSON_VALUES
    assert decoded(request(user(prompt))).request.messages[0].content == prompt


def test_a_built_in_tool_goes_by_its_type():
    assert decoded({"tools": [{"type": "search"}]}).request.tools == (Tool(name="search"),)


def test_other_routes_are_left_alone():
    exchange = decoded(request(user("hi")), b"{}", "/v1/messages/count_tokens")
    assert (exchange.request, exchange.reply, exchange.request_body.undecoded) == (None,) * 3


VOCABULARY = """
    messages input choices delta content tool_calls function arguments type text index usage
    output item response message error tools role name id content_block content_block_start
    content_block_delta tool_use tool_result function_call response.completed
"""
WORDS = st.sampled_from(VOCABULARY.split())
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=15,
)


@given(st.sampled_from(PATHS), st.dictionaries(WORDS, values, max_size=5))
def test_fields_of_any_type_give_a_well_typed_exchange(path, document):
    for received in (json.dumps(document).encode(), event(document)):
        exchange = decoded(document, received, path)
        assert exchange.request
        assert exchange.reply
        msgspec.json.decode(msgspec.json.encode(exchange), type=Exchange)
