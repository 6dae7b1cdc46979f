"""The decoders against vLLM's own front end, for each API, streamed and not."""

import json

import httpx
import pytest

from dgxlens.records import Exchange
from dgxlens.trace.results import calls_answered
from dgxlens.wire import decode
from tests.real_vllm import serve
from tests.wire.dialects import SEPARATE

pytestmark = pytest.mark.slow

FLAGS = [
    *("--reasoning-parser", "gemma4", "--tool-call-parser", "gemma4", "--enable-auto-tool-choice"),
    *("--default-chat-template-kwargs", '{"enable_thinking": true}'),
]
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
FUNCTION = {"name": "exec", "description": "Run a command.", "parameters": SCHEMA}
TOOLS = {
    "/v1/chat/completions": {"type": "function", "function": FUNCTION},
    "/v1/responses": {"type": "function", **FUNCTION},
    "/v1/messages": {"name": "exec", "input_schema": SCHEMA},
}


@pytest.fixture(scope="module")
def server():
    with serve("0.31.0", *FLAGS) as url:
        yield url


def both_ways(url, path, **fields):
    for stream in (False, True):
        sent = json.dumps({"model": "gemma-4-standin", "stream": stream, **fields}).encode()
        headers = {"Content-Type": "application/json"}
        answer = httpx.post(url + path, content=sent, headers=headers, timeout=120)
        reply = decode(Exchange(path=path), sent, answer.raise_for_status().content).reply
        assert (reply.streamed, reply.cut_short, reply.unreadable_events) == (stream, False, 0)
        yield reply.choices[0]


@pytest.mark.parametrize("path", TOOLS)
@pytest.mark.parametrize("cue", ["[answer]", "[call]"])
def test_every_api_gives_the_same_choice(server, path, cue):
    messages = [{"role": "user", "content": f"How full is the disk? {cue}"}]
    fields = {"input": messages} if "responses" in path else {"messages": messages}
    limit = {"max_tokens": 200} if "messages" in path else {}
    expected = {
        "[answer]": ("The disk is half full.", [], "stop"),
        "[call]": ("", [("exec", {"command": "df -h /data"})], "tool_calls"),
    }
    for choice in both_ways(server, path, tools=[TOOLS[path]], **fields, **limit):
        calls = [(call.name, json.loads(call.arguments)) for call in choice.calls]
        assert (choice.content, calls, choice.finish_reason) == expected[cue]
        assert choice.reasoning == "Let me weigh the request."


def test_a_prompt_of_token_ids_is_served_and_shown(server):
    asked = {"model": "gemma-4-standin", "prompt": "[answer]"}
    ids = httpx.post(f"{server}/tokenize", json=asked, timeout=120).json()["tokens"]
    answer = httpx.post(f"{server}/v1/completions", json=asked | {"prompt": ids}, timeout=120)
    sent = answer.raise_for_status().request.content

    [message] = decode(Exchange(path="/v1/completions"), sent, answer.content).request.messages

    assert json.loads(message.content.removeprefix("[token ids]")) == ids


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_what_the_server_takes_as_separate_texts_and_results_is_read_so(server, api):
    asked = {"model": "gemma-4-standin", **SEPARATE[api]}
    answer = httpx.post(f"{server}/v1/{api}", json=asked, timeout=120).raise_for_status()

    read = decode(Exchange(path=f"/v1/{api}"), answer.request.content, answer.content).request

    assert read.messages[1].content == "Oslo is 3\n5 is the hour"
    assert calls_answered(read.messages) == {2: (1, 1), 3: (1, 0)}
    assert read.messages[2].is_error == (api == "messages")


def test_a_completion_is_the_same_streamed_or_not(server):
    whole, streamed = both_ways(server, "/v1/completions", prompt="[answer]", max_tokens=100)
    assert whole == streamed
    assert "half full" in whole.content
