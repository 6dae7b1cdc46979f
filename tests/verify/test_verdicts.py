"""A false `fail` rolls back a good deploy, and a false `pass` ships a leak."""

import itertools

import pytest

from dgxlens.calling import ModelEndpoint
from dgxlens.detect.kinds import tool_call_leaked
from dgxlens.errors import UserError
from dgxlens.records import Deployment
from dgxlens.records.verdict import Result, VerifyRequest
from dgxlens.verify import pace
from dgxlens.verify.ruling import verify
from tests.verify.servers import (
    ANSWER,
    THOUGHT,
    Said,
    Silence,
    Status,
    after_tool,
    serving,
    sound,
    streams,
    thinks,
    verdict_on,
    where,
)

LEAK = Said('<tool_call>{"name": "exec", "arguments": {"command": "uptime"}}</tool_call>')
QWEN = [{"id": "default", "root": "Qwen/Qwen3-32B"}]
NO_TOOLS = where(lambda body: "tools" in body, Status(400, "this model does not support tools"))


def is_due_a_call(body):
    return bool(sound(body).calls)


def streams_a_call(body):
    return streams(body) and is_due_a_call(body)


def test_a_sound_server_passes_every_probe():
    verdict = verdict_on(sound)
    assert verdict.result is Result.PASS
    assert {(probe.result, probe.tries) for probe in verdict.probes} == {(Result.PASS, 1)}
    assert len({probe.name for probe in verdict.probes}) == len(verdict.probes) == 40


FAULTS = {  # the probe that must fail: the kind, when the server goes wrong, and how
    "call-after-tool/deployed/streamed": (
        "tool-call-leaked",
        lambda body: streams_a_call(body) and after_tool(body),
        LEAK,
    ),
    "plain/on/whole": (
        "reasoning-leaked",
        lambda body: thinks(body) and not streams(body),
        Said(f"{THOUGHT}</think>{ANSWER}"),
    ),
    "answer-after-tool/on/streamed": (
        "reasoning-leaked",
        lambda body: thinks(body) and streams(body) and after_tool(body),
        Said(f"{THOUGHT} {ANSWER}"),
    ),
    "answer-after-tool/off/whole": ("answer-in-reasoning", after_tool, Said(reasoning=ANSWER)),
    "tool-call/deployed/whole": ("tool-call-lost", is_due_a_call, Said(finish="tool_calls")),
    "tool-call/off/whole": ("empty-answer", is_due_a_call, Said(tokens=25)),
    "tool-call/deployed/streamed": (
        "malformed-tool-call",
        streams_a_call,
        Said(calls=[("exec", '{"command": "df')]),
    ),
    "two-calls/deployed/streamed": (
        "malformed-tool-call",
        lambda body: streams(body) and "parallel_tool_calls" in body,
        Said(calls=[("exec", ""), ("exec", '{"command": "free -h"}')]),
    ),
    "tool-choice-required/deployed/whole": (
        "tool-choice-ignored",
        lambda body: "tool_choice" in body,
        Said(ANSWER),
    ),
    "tool-choice-none/deployed/whole": (
        "tool-choice-ignored",
        lambda body: body.get("tool_choice") == "none",
        Said(calls=[("exec", '{"command": "df"}')]),
    ),
    "json-schema/deployed/whole": (
        "schema-ignored",
        lambda body: "response_format" in body,
        Said('{"percent_used": "half"}'),
    ),
    "several-at-a-time/deployed/mixed": (
        "token-flood",
        lambda body: len(str(body)) > 10_000 and streams(body),
        Said("<pad>" * 1024, finish="length"),
    ),
    "plain/deployed/streamed": ("stream-broken", streams, Said(ANSWER, finish=None)),
    "plain/deployed/whole": ("empty-answer", lambda _: True, Said(tokens=1)),
    "answer-after-tool/deployed/whole": ("error-status", after_tool, Status(400, "bad role")),
    "json-schema/deployed/streamed": (
        "error-status",
        lambda body: "response_format" in body,
        Status(500),
    ),
}
A_MODEL_CAN_TOO = {"answer-in-reasoning", "empty-answer", "tool-choice-ignored", "schema-ignored"}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_of_the_server_fails_its_probe_again_and_again(name):
    kind, condition, reply = FAULTS[name]
    tries = 9 if kind in A_MODEL_CAN_TOO or name == "answer-after-tool/on/streamed" else 2
    verdict = verdict_on(where(condition, reply))
    [probe] = [probe for probe in verdict.having(Result.FAIL) if probe.name == name]
    assert (verdict.result, probe.kind, probe.tries) == (Result.FAIL, kind, tries)
    assert probe.cause


WAYS_OF_A_MODEL = {
    "never tries": lambda _: Said(ANSWER),
    "rambles": lambda _: Said(" ".join(map(str, range(400))), finish="length"),
    "loops": lambda _: Said("The disk is a disk. " * 300, finish="length"),
    "thinks to the limit": lambda _: Said(reasoning="Let me call:exec{x}", finish="length"),
    "is cut in a call": where(is_due_a_call, Said(LEAK.content[:40], finish="length")),
    "writes poor arguments": where(is_due_a_call, Said(calls=[("exec", '{"cmd": 1}')])),
    "makes up a tool": where(is_due_a_call, Said(calls=[("df", "{}")])),
    "says nothing after a result": where(after_tool, Said(tokens=1)),
}


@pytest.mark.parametrize("way", WAYS_OF_A_MODEL)
def test_what_the_model_does_proves_nothing_about_the_server(way):
    verdict = verdict_on(WAYS_OF_A_MODEL[way], request={})
    assert verdict.result is Result.INCONCLUSIVE, verdict.summary
    assert all(probe.message for probe in verdict.having(Result.INCONCLUSIVE))


@pytest.mark.parametrize(
    ("condition", "reply"),
    [
        (lambda body: "parallel_tool_calls" in body, Said(calls=[("exec", '{"command": "w"}')])),
        (lambda body: "response_format" in body, Status(400, "no structured outputs")),
        (lambda body: "chat_template_kwargs" in body, Status(422, "extra inputs")),
        (lambda body: body.get("tool_choice") == "none", LEAK),
    ],
    ids=["one call of two", "no schemas", "no switch", "a call although told none"],
)
def test_an_extra_that_is_lacking_is_no_pass_and_no_bar_to_one(condition, reply):
    verdict = verdict_on(where(condition, reply))
    assert verdict.result is Result.PASS
    assert Result.INCONCLUSIVE in [probe.result for probe in verdict.probes]


def leaking_on(tries):
    count = itertools.count(1)
    return where(
        lambda body: (
            streams_a_call(body) and "parallel_tool_calls" in body and next(count) in tries
        ),
        LEAK,
    )


def test_a_leak_that_is_seen_once_neither_fails_nor_passes():
    verdict = verdict_on(leaking_on({1}))
    assert verdict.result is Result.INCONCLUSIVE
    assert "1 of 3 tries" in verdict.summary
    assert verdict.having(Result.INCONCLUSIVE)[0].evidence.text == LEAK.content


def test_a_leak_in_every_other_reply_fails():
    assert verdict_on(leaking_on({1, 3})).result is Result.FAIL


def test_a_setting_that_no_client_sends_only_warns():
    leaks_with_thinking = where(thinks, Said(f"<think>{THOUGHT}</think>{ANSWER}"))
    verdict = verdict_on(leaks_with_thinking, thinking=False)
    assert verdict.result is Result.PASS
    assert {probe.name.split("/")[1] for probe in verdict.warnings} == {"on"}
    assert verdict_on(leaks_with_thinking, thinking=True).result is Result.FAIL


def test_with_clients_unknown_a_server_that_parses_no_reasoning_is_taken_not_to_think():
    verdict = verdict_on(where(thinks, Said(f"<think>{THOUGHT}</think>{ANSWER}")))
    assert verdict.result is Result.PASS
    assert {probe.kind for probe in verdict.warnings} == {"reasoning-leaked"}


def test_a_model_that_thinks_long_is_given_more_tokens():
    def ponders(body):
        return (
            sound(body) if body["max_tokens"] > 2000 else Said(reasoning=THOUGHT, finish="length")
        )

    assert verdict_on(ponders, request={}).result is Result.PASS


def test_it_does_without_the_fields_that_a_server_refuses():
    def strict(body):
        if "max_tokens" in body:
            return Status(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        return (
            Status(422, "extra input: stream_options") if "stream_options" in body else sound(body)
        )

    verdict = verdict_on(strict)
    assert {probe.result for probe in verdict.probes} == {Result.PASS}


def test_thinking_that_leaves_no_marker_is_told_by_its_length():
    def merged(body):
        said = sound(body)
        return Said(said.reasoning * 8 + " " + said.content, calls=said.calls)

    verdict = verdict_on(merged, models=QWEN, thinking=True)
    failed = {probe.name: probe.message for probe in verdict.having(Result.FAIL)}
    assert "many times longer" in failed["plain/deployed/whole"]


def never_thinks(body):
    return sound(body | {"chat_template_kwargs": {}})


def test_a_model_with_no_thinking_passes_although_clients_send_the_switch():
    assert verdict_on(never_thinks, thinking=True).result is Result.PASS


def test_thinking_that_never_shows_fails_only_if_the_flags_explain_it():
    assert verdict_on(never_thinks, thinking=True, models=QWEN).result is Result.INCONCLUSIVE
    no_parser = Deployment(release="0.31.0", arguments=("Qwen/Qwen3-32B",))
    verdict = verdict_on(never_thinks, thinking=True, models=QWEN, deployment=no_parser)
    assert [probe.cause.rule for probe in verdict.having(Result.FAIL)] == [
        "reasoning-parser-missing"
    ]


def test_a_server_without_tools_is_judged_on_the_rest_and_that_is_said():
    verdict = verdict_on(NO_TOOLS)
    assert verdict.result is Result.PASS
    assert "takes no tools" in verdict.summary
    assert not [probe for probe in verdict.probes if "tool" in probe.name]


def test_a_server_with_a_tool_parser_may_not_refuse_tools():
    deployment = Deployment(arguments=("house-model", "--tool_call_parser=hermes"))
    assert verdict_on(NO_TOOLS, deployment=deployment).result is Result.FAIL


def test_a_server_that_answers_only_errors_fails_at_the_first_probe():
    verdict = verdict_on(lambda _: Status(500, "EngineDeadError"))
    assert (verdict.result, len(verdict.probes)) == (Result.FAIL, 1)
    assert "EngineDeadError" in verdict.summary
    assert "remaining probes" in verdict.unchecked[0]


def test_a_rate_limit_is_neither_a_pass_nor_a_failure():
    verdict = verdict_on(lambda _: Status(429))
    assert (verdict.result, verdict.having(Result.PASS)) == (Result.INCONCLUSIVE, [])


def test_an_engine_that_has_locked_up_fails():
    verdict = verdict_on(lambda _: Silence(), timeout=0.2)
    assert [(probe.result, probe.kind) for probe in verdict.probes] == [(Result.FAIL, "stalled")]


def test_a_stream_that_hangs_when_it_is_sent_alone_fails():
    hangs = where(lambda body: streams(body) and "response_format" in body, Silence())
    [probe] = verdict_on(hangs, timeout=1.5).having(Result.FAIL)
    assert (probe.name, probe.kind) == ("json-schema/deployed/streamed", "stalled")


def test_a_stream_that_only_queued_behind_other_probes_does_not_fail():
    silences = [Silence(), Silence()]

    def crowded(body):
        waits = streams(body) and "response_format" in body and silences
        return silences.pop() if waits else sound(body)

    assert verdict_on(crowded, timeout=1.5).result is Result.PASS
    assert silences == []


def test_long_prompts_that_are_slow_prove_nothing_unless_they_lock_the_engine_up():
    def is_long(body):
        return len(str(body)) > 10_000

    assert verdict_on(where(is_long, Silence()), timeout=1).result is Result.PASS
    seen = []
    locks_up = where(lambda body: seen.append(is_long(body)) or any(seen), Silence())
    assert verdict_on(locks_up, timeout=1).result is Result.FAIL


def test_a_run_that_is_out_of_time_is_no_pass(monkeypatch):
    monkeypatch.setattr(pace, "_LONGEST_RUN", -1)
    assert verdict_on(sound).result is Result.INCONCLUSIVE


def test_a_blind_detector_stops_it_before_any_request(monkeypatch):
    monkeypatch.setattr(tool_call_leaked, "find", lambda _: None)
    with serving() as server, pytest.raises(UserError, match=r"self-check.*tool-call-leaked"):
        verify(ModelEndpoint.at(server.url), VerifyRequest())
    assert server.bodies == []
