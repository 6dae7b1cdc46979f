import pytest

from dgxlens.detect import DETECTORS, OBSERVERS, findings_in
from dgxlens.records import Cause, Deployment, Reply
from dgxlens_lint import gate
from tests.detect.exchanges import (
    BOTH_PARSERS,
    CAPTURES,
    GEMMA_CALL,
    GEMMA_THOUGHT,
    LEAKS,
    THINKING,
    captured,
    deployed,
    exchange_of,
)


def cause_in(content, **details):
    (finding,) = findings_in(exchange_of(content, **details), kinds=LEAKS)
    return finding.cause


@pytest.mark.parametrize(
    ("capture", "flag", "rule"),
    [
        ("0.19.0-incident-after-tool", "--reasoning-parser", "tool-calls-gated-on-reasoning"),
        ("0.19.0-incident-first-turn", "--reasoning-parser", "tool-calls-gated-on-reasoning"),
        ("0.19.0-tool-choice-none", "tool_choice", None),
        ("0.19.0-thinking-stripped", "skip_special_tokens", "special-tokens-stripped"),
        ("0.19.0-thinking-replayed", "--reasoning-parser", "reasoning-leaks-after-tool-result"),
        ("0.19.1-open-thought", "--reasoning-parser", "reasoning-leaks-after-tool-result"),
        ("0.19.0-no-parser-thinking", "--reasoning-parser", "reasoning-parser-missing"),
        ("0.19.0-no-parser-thinking-stripped", "--reasoning-parser", "reasoning-parser-missing"),
        ("0.35.0-no-parser-thinking", "--reasoning-parser", "reasoning-parser-missing"),
    ],
)
def test_a_real_leak_names_its_flag_rule_and_fix(capture, flag, rule):
    deployment = deployed(CAPTURES[capture]["version"], CAPTURES[capture]["flags"])
    (finding,) = findings_in(captured(capture, deployment=deployment), kinds=LEAKS)
    assert (finding.cause.flag, finding.cause.rule) == (flag, rule)
    assert finding.cause.fix
    assert finding.layer == "harness"


def test_each_suspect_is_a_rule_of_the_linter():
    assert {
        each.rule for detector in (*DETECTORS, *OBSERVERS) for each in detector.SUSPECTS
    } <= gate.RULE_IDS


def test_the_release_may_come_from_the_image():
    deployment = Deployment(
        image="vllm/vllm-openai:v0.22.1", arguments=deployed("unknown").arguments
    )
    assert "0.22.1" in cause_in(GEMMA_CALL, deployment=deployment).summary


def test_a_wrong_parser_is_blamed_only_for_its_own_kind_of_leak():
    flags = "--reasoning-parser gemma4 --tool-call-parser pythonic --enable-auto-tool-choice"
    details = {"deployment": deployed("0.31.0", flags), "settings": THINKING}
    cause = cause_in("call:exec{command:ls}", **details)
    assert (cause.flag, cause.rule) == ("--tool-call-parser", "parser-wrong-for-model")
    assert cause_in(GEMMA_THOUGHT, **details).rule is None


@pytest.mark.parametrize(
    "details",
    [
        {"deployment": deployed("0.31.0")},
        {"deployment": deployed("0.19.0"), "settings": THINKING},
        {"deployment": deployed("0.19.0"), "stream": False},
    ],
    ids=["a sound release", "the request turns thinking on", "the fault is in streams only"],
)
def test_it_says_so_when_no_rule_explains_a_leak(details):
    cause = cause_in(GEMMA_CALL, **details)
    assert "This is a guess: no lint rule explains it" in cause.summary
    assert (cause.flag, cause.rule) == (None, None)


def test_it_says_what_the_linter_could_not_see():
    cause = cause_in(GEMMA_CALL, deployment=deployed("0.31.0", "--config /etc/vllm.yaml"))
    assert "Not checked" in cause.summary
    assert "vllm.yaml" in cause.summary


@pytest.mark.parametrize("deployment", [None, Deployment(), Deployment(release="0.19.0")])
def test_it_says_so_when_the_deployment_is_unknown(deployment):
    cause = cause_in(GEMMA_CALL, deployment=deployment)
    assert "was not told which flags" in cause.summary
    assert "--deployment" in cause.summary


def test_the_look_of_a_known_fault_is_enough_for_a_guess_at_its_flag():
    cause = cause_in(GEMMA_CALL, model="main")
    assert (cause.flag, cause.rule) == ("--reasoning-parser", "tool-calls-gated-on-reasoning")
    assert cause_in(GEMMA_CALL, model="main", stream=False).rule is None


@pytest.mark.parametrize("value", [None, 3, "on", [{}], {"enable_thinking": {"a": "b" * 9000}}])
def test_odd_settings_still_get_a_cause(value):
    settings = dict.fromkeys(["chat_template_kwargs", "skip_special_tokens"], value)
    assert cause_in(GEMMA_CALL, deployment=deployed("0.19.0"), settings=settings).summary


def test_the_linter_runs_once_for_like_exchanges(monkeypatch):
    runs, check = [], gate.check_running
    monkeypatch.setattr(gate, "check_running", lambda *a, **k: runs.append(a) or check(*a, **k))
    for seed in range(3):
        deployment = deployed("0.19.0", f"{BOTH_PARSERS} --max-num-seqs 77")
        assert cause_in(GEMMA_CALL, deployment=deployment, settings={"seed": seed}).rule
    assert len(runs) == 1


def test_a_providers_finding_keeps_only_the_advice_that_its_client_can_follow():
    def cause_at(upstream, exchange):
        exchange.upstream = upstream
        return findings_in(exchange)[0].cause

    too_long = exchange_of()
    too_long.status, too_long.reply = 400, Reply(error="prompt is too long")
    ours, theirs = (cause_at(upstream, too_long) for upstream in ("default", "claude"))
    assert type(ours) is type(theirs) is Cause  # as the store gives it back, for a rescan
    assert (ours.flag, "--max-model-len" in ours.fix) == ("--max-model-len", True)
    assert (theirs.summary, theirs.flag, theirs.rule) == (ours.summary, None, None)
    assert theirs.fix == "give the client the model's context limit, so that it compacts in time"
    assert cause_at("claude", exchange_of(GEMMA_THOUGHT)).summary.startswith("It comes from claude")
