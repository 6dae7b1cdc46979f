"""A habit of the model must not roll a deploy back, and the fault that looks like it still must."""

import itertools
from collections import defaultdict

import pytest

from dgxlens.records import Deployment
from dgxlens.records.verdict import Result
from tests.verify.servers import (
    ANSWER,
    THOUGHT,
    Said,
    after_tool,
    sound,
    streams,
    thinks,
    verdict_on,
    where,
)

GEMMA = [{"id": "google/gemma-4-31B-it"}]


def answers_after_tool(body):
    return after_tool(body) and not sound(body).calls


def left_open(body):
    """As vLLM parses an answer that is written inside the thought that the prompt opened."""
    if thinks(body) and answers_after_tool(body):
        return Said(reasoning=ANSWER) if streams(body) else Said(ANSWER)
    return sound(body)


@pytest.mark.parametrize("thinking", [True, None], ids=["clients known", "by URL alone"])
def test_an_answer_inside_the_open_thought_only_warns_and_cites_the_report(thinking):
    verdict = verdict_on(left_open, models=GEMMA, thinking=thinking)
    assert verdict.result is Result.PASS
    assert "habit of the model" in verdict.summary
    assert {"vllm#49717" in each.cause.summary for each in verdict.warnings} == {True}
    assert not [each for each in verdict.warnings if "switch" in each.cause.fix]


def test_another_model_is_not_told_of_gemmas_template():
    warnings = verdict_on(left_open, thinking=True).warnings
    assert {"Gemma" in each.cause.summary for each in warnings} == {False}


@pytest.mark.parametrize(
    ("thinking", "advice"), [(None, "set it in"), (False, "own reasoning parser")]
)
def test_the_same_stream_fails_when_the_model_is_not_thinking(thinking, advice):
    lost = where(lambda body: streams(body) and answers_after_tool(body), Said(reasoning=ANSWER))
    verdict = verdict_on(lost, models=GEMMA, request={}, thinking=thinking)
    [probe] = verdict.having(Result.FAIL)
    assert (probe.name, advice in probe.cause.fix) == ("answer-after-tool/deployed/streamed", True)


def test_it_fails_when_the_whole_reply_is_lost_too_and_the_switch_is_not_blamed():
    verdict = verdict_on(where(answers_after_tool, Said(reasoning=ANSWER)), thinking=True)
    assert {"switch" in each.cause.fix for each in verdict.having(Result.FAIL)} == {False}


def test_an_answer_that_begins_as_a_thought_did_is_no_leak():
    def echoes(body):
        said = sound(body)
        thought = "" if after_tool(body) else f"{ANSWER} I should say so." * thinks(body)
        return Said(said.content, thought, said.calls)

    verdict = verdict_on(echoes, thinking=True)
    assert {probe.result for probe in verdict.probes} == {Result.PASS}


def test_words_before_a_call_are_no_thought_while_thinking_is_off():
    def narrates(body):
        said = sound(body)
        return Said(THOUGHT, calls=said.calls) if said.calls and not thinks(body) else said

    assert {probe.result for probe in verdict_on(narrates).probes} == {Result.PASS}


@pytest.mark.parametrize("rest", [Said(reasoning=THOUGHT), Said()], ids=["thinking", "not"])
def test_a_call_that_is_swallowed_under_tool_choice_none_is_no_fault(rest):
    verdict = verdict_on(where(lambda body: body.get("tool_choice") == "none", rest))
    assert (verdict.result, verdict.warnings) == (Result.PASS, [])
    assert len(verdict.having(Result.INCONCLUSIVE)) == 2


def is_due_a_call(body):
    return bool(sound(body).calls)


def is_forced(body):
    return body.get("tool_choice") == "required"


SLIPS = {
    "stops after its thought": (thinks, Said(reasoning=THOUGHT)),
    "writes what a parser swallows": (is_due_a_call, Said(tokens=25)),
    "forgets the call's marker": (is_due_a_call, Said('call:exec{command:<|"|>df<|"|>}')),
    "misspells a call": (is_due_a_call, Said(calls=[('<|"|>df<|"|>}', "{}")])),
    "calls inside its thought": (is_due_a_call, Said(reasoning="<|tool_call>call:exec{a:b}")),
    "thinks a second time": (thinks, Said(f"<think>Again.</think>{ANSWER}", THOUGHT)),
    "answers where a call is required": (is_forced, Said(ANSWER, finish="tool_calls")),
    "fences its JSON": (lambda body: "response_format" in body, Said("```json\n{}\n```")),
}


def in_turn(condition, reply, pattern):
    """Each request that meets the condition gets the reply where the pattern has an x."""
    turns = defaultdict(lambda: itertools.cycle(pattern))
    return where(lambda body: condition(body) and next(turns[str(body)]) == "x", reply)


@pytest.mark.parametrize("slip", SLIPS)
def test_what_a_model_does_now_and_then_warns_and_fails_if_it_comes_every_time(slip):
    sometimes = verdict_on(in_turn(*SLIPS[slip], "xxx..."), thinking=True)
    assert sometimes.result is Result.PASS, sometimes.summary
    assert {"ask again" in each.cause.fix for each in sometimes.warnings} == {True}
    assert verdict_on(where(*SLIPS[slip]), thinking=True).result is Result.FAIL


def test_one_sound_reply_in_ten_does_not_clear_a_server():
    swallows = in_turn(is_due_a_call, Said(tokens=25), "x.xxxxxxxx")
    assert verdict_on(swallows, thinking=True).result is Result.FAIL


def test_a_slip_that_the_flags_explain_needs_to_come_only_twice():
    flags = ("google/gemma-4-31B-it", "--enable-auto-tool-choice", "--tool-call-parser=hermes")
    known = Deployment(release="0.31.0", arguments=flags, request={})
    swallows = in_turn(is_due_a_call, Said(tokens=25), "xx..")
    failed = verdict_on(swallows, models=GEMMA, deployment=known).having(Result.FAIL)
    assert {each.cause.rule for each in failed} == {"parser-wrong-for-model"}


def test_a_model_that_often_answers_in_prose_is_asked_until_it_calls():
    verdict = verdict_on(
        in_turn(lambda body: is_due_a_call(body) and after_tool(body), Said(ANSWER), "xxxx.")
    )
    assert verdict.result is Result.PASS


def has_text_and_a_call(body):
    return any(each.get("tool_calls") and each["content"] for each in body["messages"])


def test_a_turn_that_ends_at_text_beside_a_call_warns_of_the_template():
    verdict = verdict_on(where(has_text_and_a_call, Said(tokens=1)))
    assert verdict.result is Result.PASS
    assert {(each.name, each.cause.flag) for each in verdict.warnings} == {
        ("text-and-call/deployed/whole", "--chat-template"),
        ("text-and-call/deployed/streamed", "--chat-template"),
    }


def test_the_text_is_not_blamed_for_what_happens_without_it_too():
    verdict = verdict_on(where(after_tool, Said(tokens=25)), thinking=True)
    causes = {each.cause.flag for each in verdict.warnings if "text-and-call" in each.name}
    assert causes == {None}
