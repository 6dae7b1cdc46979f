"""Given a capture's release, flags and request, the simulator answers as real vLLM did."""

import csv
import shlex
from pathlib import Path

import pytest

from dgxlens.errors import UserError
from tests.sim.replies import post, reply_in, server_of

CAPTURES = Path(__file__).parents[1] / "captures"
ROWS = {
    row["request"].removesuffix(".request.json"): row
    for row in csv.DictReader((CAPTURES / "index.csv").read_text().splitlines())
}
NOT_MODELLED = {
    "0.19.0-call-cut-off": "cut short",
    "0.19.0-tool-choice-none": "tool_choice",
    "0.35.0-messages-answer": "/v1/messages",
    "0.35.0-messages-call": "/v1/messages",
    "0.35.0-responses-answer": "/v1/responses",
    "0.35.0-responses-call": "/v1/responses",
}
FLAG_NOT_MODELLED = "0.19.0-interval-call-lost"
REJECTED_BY_VLLM = "0.19.0-no-tool-parser"


def send(name):
    row = ROWS[name]
    flags = [*shlex.split(row["flags"]), "--chat-template", f"/models/{row['template']}.jinja"]
    body = (CAPTURES / row["request"]).read_bytes()
    return post(server_of(row["version"], *flags), row["path"], body)


def captured(name):
    return (CAPTURES / ROWS[name]["file"]).read_text()


@pytest.mark.parametrize(
    "name", sorted(ROWS.keys() - {*NOT_MODELLED, FLAG_NOT_MODELLED, REJECTED_BY_VLLM})
)
def test_the_reply_is_the_captured_one_token_for_token(name):
    response = send(name)
    assert response.status_code == 200
    assert reply_in(response.text) == reply_in(captured(name))
    assert response.text.endswith("data: [DONE]\n\n") == ROWS[name]["file"].endswith(".sse")
    assert ('"completion_tokens"' in response.text) == ('"completion_tokens"' in captured(name))


def test_tools_without_a_tool_parser_get_vllms_own_error():
    response = send(REJECTED_BY_VLLM)
    assert (response.status_code, response.text) == (400, captured(REJECTED_BY_VLLM))


@pytest.mark.parametrize(("name", "reason"), NOT_MODELLED.items())
def test_a_request_that_is_not_modelled_is_refused_by_name(name, reason):
    response = send(name)
    assert response.status_code == 501
    assert reason in response.json()["error"]["message"]


def test_a_flag_that_is_not_modelled_is_refused_by_name():
    with pytest.raises(UserError, match="--stream-interval 64 is not modelled"):
        send(FLAG_NOT_MODELLED)
