"""Public faults, each as it looks on the wire and beside a near miss. The samples are our own.

Loops of calls are with the stuck monitor's tests, and a server that is down with the relay's.
"""

import pytest
from msgspec.structs import replace

from dgxlens.records import Outcome, ToolCall
from tests.detect.exchanges import THINKING, call, deployed, exchange_of, kinds_of

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
CALL = '<|tool_call>call:exec{command:<|"|>uptime<|"|>}<tool_call|>'
AFTER_A_TOOL = [("user", "Is it up?"), ("assistant", ""), ("tool", "up 3 days")]
NAMED = {"tool_choice": {"type": "function", "function": {"name": "exec"}}}
REQUIRED = {"tool_choice": "required"}
QWEN, GLM = "Qwen/Qwen3.5-27B", "zai-org/GLM-5"
QWEN_CALL = "<tool_call>\n<function=exec>\n<parameter=command>ls</parameter></function></tool_call>"
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
GLM_WITHOUT_THINKING = deployed("0.31.0", "", GLM, request=NO_THINKING)
BAR = "\N{FULLWIDTH VERTICAL LINE}"


def reply(content="", **details):
    return exchange_of(content, **{"model": "main", "schema": SCHEMA} | details)


def silent_for(seconds):
    waiting = reply(finish_reason=None)
    return replace(waiting, duration_ms=seconds * 1000, outcome=Outcome.ABANDONED)


REPORTS = {
    "vllm#44522 a streamed call arrives as text": (
        "tool-call-leaked",
        reply(f"Checking.{CALL}", history=AFTER_A_TOOL),
        reply("Checking.", calls=(call(),), history=AFTER_A_TOOL),
    ),
    "openclaw#104868 the call is all there is": (
        "tool-call-leaked",
        reply(CALL),
        reply(f"It looks so:\n```\n{CALL}\n```"),
    ),
    "openclaw#64481 a call with no markers": (
        "tool-call-leaked",
        reply("call:exec{command:uptime}"),
        reply("call:mother{when:sunday}"),
    ),
    "openclaude#380 a thought and a call, both stripped": (
        "tool-call-leaked",
        reply("thought\nI need the uptime.call:exec{command:uptime}"),
        reply("Thoughtful of you. I could call exec for the uptime."),
    ),
    "vllm#38855 a stripped thought in a whole reply": (
        "reasoning-leaked",
        reply("thought\nThe user asks if it is up.It is up.", stream=False),
        reply("thought experiments will not tell if it is up.", stream=False),
    ),
    "vllm#39885 a stripped thought after a tool result": (
        "reasoning-leaked",
        reply("thought\nThe tool says three days.It is up.", history=AFTER_A_TOOL),
        reply("It is up.", reasoning="The tool says three days.", history=AFTER_A_TOOL),
    ),
    "OpenTranscribe#439 a closer with no opener": (
        "reasoning-leaked",
        reply("They want a yes or a no.<channel|>Yes."),
        reply("A thought ends with <channel|> in that model."),
    ),
    "vllm#45832 a bare call with thinking off": (
        "tool-call-leaked",
        reply("call:exec{command:[df, du]}", settings=NO_THINKING, stream=False),
        reply("Write `call:exec{command:[df, du]}` for that.", settings=NO_THINKING, stream=False),
    ),
    "vllm#45834 the prompt opened the thought": (
        "reasoning-leaked",
        reply("I will say so.It is up.", history=AFTER_A_TOOL, settings=THINKING, model="gemma-4"),
        reply("I will say so. It is up.", history=AFTER_A_TOOL, settings=THINKING, model="gemma-4"),
    ),
    "vllm#49717 the thought is never closed": (
        "answer-in-reasoning",
        reply(reasoning="It has been up for three days.", history=AFTER_A_TOOL),
        reply(reasoning="I should look again.", calls=(call(),), history=AFTER_A_TOOL),
    ),
    "vllm#48217 a direct answer is taken for reasoning": (
        "answer-in-reasoning",
        reply("\n", reasoning="Yes, it is up."),
        reply("Yes.", reasoning="It is up."),
    ),
    "vllm#38946 pieces of the string delimiter": (
        "malformed-tool-call",
        reply(calls=(call({"command": '<|\\uptime<|"|'}),)),
        reply(calls=(call({"command": "elm repl <<< 'text <| String.fromInt 3'"}),)),
    ),
    "vllm#41967 the first call loses its arguments": (
        "malformed-tool-call",
        reply(calls=(call(""), call())),
        reply(calls=(call(""), call()), schema={"type": "object"}),
    ),
    "vllm#42696 a call's first chunk has no id": (
        "malformed-tool-call",
        reply(calls=(ToolCall(name="exec", arguments='{"command": "ls"}'),)),
        reply(calls=(call(),)),
    ),
    "vllm#50889 tool_calls is empty": (
        "tool-call-lost",
        reply(finish_reason="tool_calls", stream=False),
        reply(finish_reason="tool_calls", calls=(call(),), stream=False),
    ),
    "vllm#53363 prose where a call is required": (
        "tool-choice-ignored",
        reply("It is probably up.", finish_reason="tool_calls", settings=REQUIRED),
        reply("Let me see.", calls=(call(),), settings=REQUIRED),
    ),
    "vllm#50477 prose where a tool is named": (
        "tool-choice-ignored",
        reply("It is probably up.", settings=NAMED),
        reply(calls=(call(),), finish_reason="stop", settings=NAMED),
    ),
    "vllm#53431 the parser swallows a misspelt call": ("empty-answer", reply(), reply("0")),
    "vllm#57232 the markers come after the text": (
        "control-token-leaked",
        reply("It is up.<|channel><channel|>", tools=()),
        reply("Gemma's pair is `<|channel>` and `<channel|>`", tools=()),
    ),
    "vllm#39392 padding without end": (
        "token-flood",
        reply("<pad>" * 4096, finish_reason="length"),
        reply("Short rows are filled with <pad> <pad> <pad> up to the longest."),
    ),
    "vllm#40080 a JSON reply goes round": (
        "token-flood",
        reply('{"tags": [' + '"disk", "up", ' * 300 + '"di', finish_reason="length"),
        reply('{"flags": [' + "0, " * 900 + "0]}"),
    ),
    "vllm#42110 no reply in six minutes": (
        "stalled",
        replace(reply("Up.", stream=False), duration_ms=360_000),
        replace(reply("Up.", stream=False), duration_ms=200_000),
    ),
    "vllm#39056 a call before the thought's end": (
        "tool-call-leaked",
        reply(reasoning=f"I will list them.\n{QWEN_CALL}", model=QWEN),
        reply(reasoning=f"I will list them.\n{QWEN_CALL}", calls=(call(),), model=QWEN),
    ),
    "vllm#32587 a control token in the tool's name": (
        "control-token-leaked",
        reply(calls=(call(name="exec<|channel|>commentary"),)),
        reply(calls=(call(name="exec_commentary"),), tools=("exec_commentary",)),
    ),
    "vllm#40801 half a closing tag ends the arguments": (
        "malformed-tool-call",
        reply(calls=(call(f'{{"command": "make 2>&1</{BAR}DSML{BAR}parameter'),)),
        reply(calls=(call({"command": "make 2>&1"}),)),
    ),
    "vllm#38212 the thought stays between its tags": (
        "reasoning-leaked",
        reply("<think>Two and two.</think>\n\n4", model="MiniMaxAI/MiniMax-M2.5"),
        reply("4", reasoning="Two and two.", model="MiniMaxAI/MiniMax-M2.5"),
    ),
    "Qwen3#1399 exclamation marks up to the limit": (
        "token-flood",
        reply("!" * 256, finish_reason="length"),
        reply("We won" + "!" * 40),
    ),
    "vllm#30599 it thinks up to the limit": (
        "truncated",
        reply(reasoning="But then again, it might", finish_reason="length"),
        reply(reasoning="But", finish_reason="length", settings={"max_tokens": 1}),
    ),
    "vllm#27572 no chunk has a finish_reason": (
        "stream-broken",
        reply("It is up.", finish_reason=None),
        reply("It is up."),
    ),
    "openclaw#141685 the agent leaves the switch out": (
        "request-inconsistent",
        reply("I would now run exec.", deployment=GLM_WITHOUT_THINKING),
        reply(calls=(call(),), deployment=GLM_WITHOUT_THINKING, settings=NO_THINKING),
    ),
    "vllm#39863 status 200, and no token follows": ("stalled", silent_for(90), silent_for(20)),
}


@pytest.mark.parametrize("report", REPORTS)
def test_the_fault_is_found(report):
    kind, fault, _ = REPORTS[report]
    assert kind in kinds_of(fault)


@pytest.mark.parametrize("report", REPORTS)
def test_the_near_miss_gets_no_finding(report):
    assert kinds_of(REPORTS[report][2]) == []
