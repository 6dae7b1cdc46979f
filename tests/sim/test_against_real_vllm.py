"""The simulator beside vLLM's real front end, also on conversations that were never measured."""

import itertools

import httpx
import pytest

from tests import real_vllm
from tests.sim.agents import mem0ai, openclaw, qwen_code, ran
from tests.sim.replies import REASONING, SCENARIOS, TOOL, reply_in, request_for, server_of, simulate

EARLIER_TURN = [
    {"role": "system", "content": "Be brief."},
    *request_for("after_tool_replay", stream=False)["messages"],
    {"role": "assistant", "content": "Half."},
]


def requests():
    cells = itertools.product(SCENARIOS, (True, False), (True, None), (False, None), (0, 1))
    for scenario, stream, thinking, skip, earlier_turns in cells:
        body = request_for(scenario, stream=stream, thinking=thinking, skip=skip)
        yield body | {"messages": EARLIER_TURN * earlier_turns + body["messages"]}
    histories = ([], ran(), ran(content="Checking."), ran(reasoning_content="I should look."))
    switches = [{}, {"chat_template_kwargs": {"enable_thinking": True}}]
    switches += [{"reasoning_effort": "high"}, {"reasoning_effort": "none"}]
    for switch in switches:
        yield mem0ai("Ada likes tea.") | switch
        for client, cue, since in itertools.product(
            (openclaw, qwen_code), ("[answer]", "[call]"), histories
        ):
            yield client(cue, *since) | switch


@pytest.mark.slow
@pytest.mark.parametrize("flags", [REASONING + TOOL, TOOL], ids=["both parsers", "tool parser"])
@pytest.mark.parametrize(("release", "template"), [("0.19.0", "spring"), ("0.31.0", "vllm-0.31.0")])
def test_each_reply_is_real_vllms_token_for_token(release, template, flags):
    flags = [*flags, "--chat-template", str(real_vllm.template(template))]
    server, different = server_of(release, *flags), []
    with (
        real_vllm.serve(release, *flags, SCRIPTED_CORE="1") as url,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        for body in requests():
            real = reply_in(client.post("/v1/chat/completions", json=body).text)
            if (simulated := simulate(server, body)) != real:
                different.append((body, real, simulated))
    assert not different, "\n".join(map(str, different))
