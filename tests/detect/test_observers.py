"""tool-vanished, thinking-inactive and request-inconsistent."""

import pytest
from msgspec.structs import replace

from dgxlens.detect import Context, findings_in
from dgxlens.records import AgentRule
from tests.detect.exchanges import BOTH_PARSERS, GEMMA, THINKING, deployed, exchange_of

THINKS = deployed("0.31.0", f"{BOTH_PARSERS} --default-chat-template-kwargs.enable_thinking true")
OFF = {"chat_template_kwargs": {"enable_thinking": False}}


def flagged(kind, exchanges):
    """By their places among one agent's exchanges."""
    context = Context()
    found = (findings_in(each, context=context, kinds=[kind]) for each in exchanges)
    return {place: findings[0] for place, findings in enumerate(found) if findings}


def offering(*tools, **fields):
    return replace(exchange_of("Up.", tools=tools), **{"agent_rule": AgentRule.HEADER} | fields)


USUAL = [offering("exec", "read", "mail")] * 5


def test_a_tool_that_was_always_there_is_missed_once():
    found = flagged("tool-vanished", [*USUAL, offering("read", "exec"), offering("exec", "read")])
    assert list(found) == [5]
    assert (found[5].evidence.text, found[5].layer) == ("mail", "tool")


def test_all_tools_can_vanish_within_a_conversation():
    assert list(flagged("tool-vanished", [*USUAL, offering(parent="a-1")])) == [5]


@pytest.mark.parametrize(
    "exchanges",
    [
        [*USUAL[:2], offering("exec")],
        [*USUAL, offering(), offering("title"), *USUAL],
        [*USUAL, offering("mail", "read", "exec", "new")],
        [offering("exec"), *USUAL, *USUAL, offering("exec")],
        [*USUAL, *[offering("exec", "web")] * 60, offering("web")],
        [*USUAL, offering("exec", status=400)],
        [replace(each, agent_rule=AgentRule.CLIENT) for each in [*USUAL, offering("exec")]],
    ],
    ids=[
        "no habit yet",
        "other jobs",
        "more",
        "comes and goes",
        "by task",
        "refused",
        "just an address",
    ],
)
def test_other_changes_of_the_list_are_fine(exchanges):
    assert flagged("tool-vanished", exchanges) == {}


@pytest.mark.parametrize(
    ("details", "flag"),
    [
        ({"deployment": THINKS}, None),
        ({"deployment": THINKS, "settings": OFF}, "chat_template_kwargs"),
        ({"deployment": deployed("0.31.0", request=THINKING)}, "chat_template_kwargs"),
        ({"deployment": deployed("0.26.0", "", "Qwen/Qwen3.6-27B")}, "--reasoning-parser"),
        ({"settings": THINKING, "model": "main"}, None),
    ],
)
def test_ten_replies_without_reasoning_are_found_and_explained(details, flag):
    found = flagged("thinking-inactive", [exchange_of("Up.", **details)] * 11)
    assert list(found) == [9, 10]
    assert found[9].cause.flag == flag


@pytest.mark.parametrize(
    "turns",
    [
        [exchange_of("Up.", deployment=THINKS)] * 9
        + [exchange_of("Up.", reasoning="Hm.", deployment=THINKS)],
        [exchange_of("Up.", deployment=deployed("0.31.0"))],
        [exchange_of("Up.", model="Qwen/Qwen3-32B")],
        [exchange_of("Up.", deployment=THINKS, settings={"include_reasoning": False})],
        [exchange_of("Up", deployment=THINKS, settings={"max_tokens": 1})],
        [exchange_of("thought\nHm, is it?It is.", deployment=THINKS)],
    ],
    ids=["now and then", "not deployed to", "not known", "not wanted", "probes", "it leaks"],
)
def test_replies_that_need_not_show_reasoning_are_fine(turns):
    assert flagged("thinking-inactive", turns * 12) == {}


def rule_broken(settings, **details):
    found = flagged("request-inconsistent", [exchange_of("Up.", settings=settings, **details)])
    return found[0].cause.rule if found else None


@pytest.mark.parametrize("model", [GEMMA, "main"])
@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({"enable_thinking": True}, "setting-misplaced"),
        ({"extra_body": {"chat_template_kwargs": {"enable_thinking": True}}}, "setting-misplaced"),
        ({"chat_template_kwargs": {"enable_thinking": "false"}}, "switch-not-boolean"),
        ({"chat_template_kwargs": {"enable_thinking": True}}, None),
        (THINKING, None),
        (OFF, None),
        ({"reasoning_effort": "high", "skip_special_tokens": False}, None),
    ],
    ids=str,
)
def test_some_mistakes_need_no_knowledge_of_the_server(settings, rule, model):
    assert rule_broken(settings, model=model) == rule


def test_others_need_the_family_or_the_release():
    assert rule_broken({"chat_template_kwargs": {"thinking": True}}) == "switch-misnamed"
    assert rule_broken(THINKING | {"skip_special_tokens": True}) == "special-tokens-stripped"
    on = {"chat_template_kwargs": {"enable_thinking": True}}
    assert rule_broken(on, deployment=deployed("0.19.0")) == "special-tokens-stripped"
    assert rule_broken(on, deployment=deployed("0.31.0")) is None


def test_a_fault_of_the_server_is_not_the_requests():
    assert rule_broken({}, deployment=deployed("0.19.0")) is None
    assert rule_broken(OFF, deployment=deployed("0.19.0")) is None
