"""The simulator beside vLLM's real front end, also on conversations that were never measured."""

import itertools

import httpx
import pytest

from tests import real_vllm
from tests.sim.replies import REASONING, SCENARIOS, TOOL, reply_in, request_for, server_of, simulate

EARLIER_TURN = [
    {"role": "system", "content": "Be brief."},
    *request_for("after_tool_replay", stream=False)["messages"],
    {"role": "assistant", "content": "Half."},
]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [REASONING + TOOL, TOOL], ids=["both parsers", "tool parser"])
@pytest.mark.parametrize("release", ["0.19.0", "0.31.0"])
def test_each_reply_is_real_vllms_token_for_token(release, flags):
    server, different = server_of(release, *flags), []
    cells = itertools.product(SCENARIOS, (True, False), (True, None), (False, None), (0, 1))
    with (
        real_vllm.serve(release, *flags, SCRIPTED_CORE="1") as url,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        for cell in cells:
            scenario, stream, thinking, skip, earlier_turns = cell
            body = request_for(scenario, stream=stream, thinking=thinking, skip=skip)
            body["messages"] = EARLIER_TURN * earlier_turns + body["messages"]
            real = reply_in(client.post("/v1/chat/completions", json=body).text)
            if (simulated := simulate(server, body)) != real:
                different.append((cell, real, simulated))
    assert not different, "\n".join(map(str, different))
