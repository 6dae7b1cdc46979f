"""The official SDKs, through the sidecar, against vLLM's real front end."""

import json

import anthropic
import openai
import pytest

from tests import real_vllm
from tests.sidecar.running import Sidecar

FLAGS = [
    "--reasoning-parser=gemma4",
    "--tool-call-parser=gemma4",
    "--enable-auto-tool-choice",
    '--default-chat-template-kwargs={"enable_thinking": true}',
    "--api-key=key-of-vllm",
]
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
CALL = {"command": "df -h /data"}
ANSWER = "The disk is half full."

pytestmark = pytest.mark.xdist_group("sdks")  # one vLLM for all


def asking(cue, **fields):
    messages = [{"role": "user", "content": f"How full is the disk? [{cue}]"}]
    return {"model": real_vllm.SERVED_NAME, "messages": messages, "max_tokens": 200, **fields}


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdks")
    (folder / "keys").write_text("ada key-of-ada\n")
    (folder / "upstream-key").write_text("key-of-vllm\n")
    keys = ["--keys", folder / "keys", "--upstream-key-file", folder / "upstream-key"]
    with real_vllm.serve("0.31.0", *FLAGS) as url, Sidecar(url, folder / "data", *keys) as sidecar:
        yield sidecar


def assert_logged(sidecar, agent, paths):
    entries = sidecar.wait_for_log(len(paths), "--agent", agent)
    seen = [(entry["client"], entry["path"], entry["outcome"]) for entry in entries]
    assert seen == [("ada", path, "ok") for path in paths]
    return entries


def test_openai(sidecar):
    client = openai.OpenAI(base_url=f"{sidecar.url}/agent/o/v1", api_key="key-of-ada")
    raw = client.chat.completions.with_raw_response.create(**asking("answer"))
    assert raw.parse().choices[0].message.content == ANSWER

    tools = [{"type": "function", "function": {"name": "exec", "parameters": SCHEMA}}]
    chunks = client.chat.completions.create(**asking("call", tools=tools, stream=True))
    calls = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []]
    assert json.loads("".join(call.function.arguments or "" for call in calls)) == CALL

    events = client.responses.create(model=real_vllm.SERVED_NAME, input="How full?", stream=True)
    assert list(events)[-1].response.output_text == ANSWER
    assert [model.id for model in client.models.list()] == [real_vllm.SERVED_NAME]

    paths = ["/v1/chat/completions", "/v1/chat/completions", "/v1/responses", "/v1/models"]
    first = assert_logged(sidecar, "o", paths)[0]
    assert sidecar.raw(first, "request") == raw.http_request.content
    assert sidecar.raw(first, "response") == raw.content


def test_anthropic(sidecar):
    client = anthropic.Anthropic(base_url=f"{sidecar.url}/agent/a", api_key="key-of-ada")
    assert client.messages.create(**asking("answer")).content[-1].text == ANSWER
    tools = [{"name": "exec", "input_schema": SCHEMA}]
    with client.messages.stream(**asking("call", tools=tools)) as stream:
        assert stream.get_final_message().content[-1].input == CALL
    assert_logged(sidecar, "a", ["/v1/messages"] * 2)


def test_both_understand_a_refusal(sidecar):
    with pytest.raises(openai.AuthenticationError, match="send a valid API key"):
        openai.OpenAI(base_url=f"{sidecar.url}/v1", api_key="wrong").models.list()
    with pytest.raises(anthropic.AuthenticationError, match="send a valid API key"):
        anthropic.Anthropic(base_url=sidecar.url, api_key="wrong").messages.create(**asking("call"))
