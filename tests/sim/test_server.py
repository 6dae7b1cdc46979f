import subprocess
import sys

import httpx
import pytest

from dgxlens.errors import UserError
from dgxlens.sim.flags import server_from
from tests.sim.replies import (
    MODEL,
    REASONING,
    TOOL,
    post,
    reply_in,
    request_for,
    server_of,
    simulate,
)

SIM = [sys.executable, "-m", "dgxlens.sim"]


def test_it_serves_the_incident_over_a_real_socket():
    argv = [*SIM, "--release", "0.19.0", MODEL, "--port", "0", *REASONING, *TOOL]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            greeting = process.stdout.readline()
            with httpx.Client(base_url=greeting.split()[-1], timeout=60, trust_env=False) as client:
                body = request_for("after_tool_call", stream=True)
                response = client.post("/v1/chat/completions", json=body)
                assert client.get("/health").status_code == 200
                assert client.get("/version").json() == {"version": "0.19.0"}
                assert client.get("/v1/models").json()["data"][0]["id"] == MODEL
        finally:
            process.terminate()
    assert greeting.startswith("Simulated vLLM 0.19.0")
    assert response.headers["content-type"].startswith("text/event-stream")
    assert reply_in(response.text).content[0] == "<|tool_call>"


def test_a_refusal_at_start_is_one_line_and_exit_2():
    run = subprocess.run([*SIM, "--release", "0.26.0", MODEL], capture_output=True, text=True)
    assert run.returncode == 2
    assert run.stderr.startswith("dgxlens.sim: vLLM 0.26.0 is not modelled")
    assert run.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Qwen/Qwen3-32B"], "Name a Gemma 4 model"),
        ([MODEL, "--reasoning-parser", "qwen3"], "invalid choice: 'qwen3'"),
        ([MODEL, "--host", "0.0.0.0"], "invalid choice"),
        ([MODEL, "--chat-template", "mine.jinja"], "invalid choice: 'mine'"),
        ([MODEL, "--enable-auto-tool-choice"], "requires --tool-call-parser"),
        ([MODEL, "--default-chat-template-kwargs", "{think}"], "is not JSON"),
        ([MODEL, "--default-chat-template-kwargs", '{"a": 1}'], "only enable_thinking"),
    ],
)
def test_flags_that_it_cannot_honour_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        server_from(["--release", "0.19.0", *arguments])


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{", 400, "not JSON"),
        (b'{"messages": [], "model": "other"}', 404, "`other` does not exist"),
        (b'{"messages": [], "logprobs": true}', 501, "logprobs"),
        (b'{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}', 501, "image_url"),
        (b'{"messages": [], "max_completion_tokens": 2}', 501, "cut short"),
        (b'{"messages": [], "max_tokens": 131072}', 400, "maximum context length is 131072"),
        (b'{"messages": [], "chat_template_kwargs": {"enable_thinking": "no"}}', 501, "`bool"),
    ],
)
def test_requests_that_it_cannot_honour_are_refused(body, status, message):
    response = post(server_of("0.31.0"), "/v1/chat/completions", body)
    assert response.status_code == status
    assert message in response.json()["error"]["message"]


def test_the_model_runs_the_users_commands_in_turn_and_then_reports():
    server = server_of("0.31.0", *REASONING, *TOOL)
    tool = {"function": {"name": "shell", "parameters": {"properties": {"line": {}}}}}
    messages = [{"role": "user", "content": 'Run `uptime`, then `echo "é"`.'}]
    calls = []
    for result in ("up 3 days", "é"):
        calls += simulate(server, {"messages": messages, "tools": [tool], "stream": True}).calls
        messages.append({"role": "assistant", "tool_calls": [{"function": {"name": "shell"}}]})
        messages.append({"role": "tool", "content": result})
    assert calls == [("shell", {"line": "uptime"}), ("shell", {"line": 'echo "é"'})]
    assert simulate(server, {"messages": messages, "tools": [tool]}).content == ["Done: é"]


def test_without_a_reasoning_parser_a_thought_that_the_prompt_opened_regains_its_start():
    server = server_of("0.31.0", *TOOL, "--chat-template", "july")
    reply = simulate(server, request_for("after_tool_call", stream=False, thinking=True))
    assert reply.content == ["<|channel>Let me weigh the request.<channel|>"]
