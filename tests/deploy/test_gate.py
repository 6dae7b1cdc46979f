import json

import pytest

from dgxlens.deploy import gate
from dgxlens.errors import UserError
from dgxlens_lint.deployment import DEFAULTS
from tests.deploy.machines import gpu, host, spark, spec

INCIDENT = {"vllm_version": "0.19.0", "vllm_enable_thinking": False}
RULE = "tool-calls-gated-on-reasoning"


def on_host(variables, machine):
    return gate.on_host(spec(variables), machine)


def before_connecting(variables):
    return gate.before_connecting(spec(variables))


@pytest.mark.parametrize("machine", [spark(), host(is_dgx=True), host(), host(gpus=[])])
def test_the_defaults_pass_with_nothing_to_say(machine):
    assert on_host({}, machine) == ([], "")


@pytest.mark.parametrize(
    "settings",
    [
        INCIDENT,
        {"vllm_enable_thinking": False},
        {"vllm_skip_special_tokens": True},
        {"vllm_reasoning_parser": "none"},
        {"vllm_extra_args": ["--default-chat-template-kwargs", '{"enable_thinking": false}']},
        {"vllm_extra_args": ["--tool_call_parser=hermes"]},
        {"vllm_extra_args": ["--max-num-sequences", "8"]},
    ],
)
def test_settings_that_disagree_are_rejected_with_the_variable_to_edit(settings):
    verdict = before_connecting(settings)
    assert verdict.rejected
    assert any(name in verdict.report for name in settings)
    with pytest.raises(UserError, match=verdict.rejected[0]):
        gate.passing_plan(spec(settings)._asdict(), host())


def test_a_risk_that_is_no_inconsistency_is_said_and_passes():
    verdict = on_host({**INCIDENT, "vllm_reasoning_parser": "none"}, host())
    assert verdict.rejected == []
    assert " warning " in verdict.report


def test_what_is_wrong_under_some_profiles_only_waits_for_the_facts():
    settings = {"vllm_gpu_memory_utilization": 0.95}
    assert before_connecting(settings).rejected == []
    assert on_host(settings, host(gpus=[gpu()])).report == ""
    assert "vllm_gpu_memory_utilization" in on_host(settings, spark()).report


def test_a_waiver_lets_its_rule_pass_and_no_other():
    waived = {**INCIDENT, "vllm_lint_waivers": [{"rule": RULE, "reason": "a drill"}]}
    assert on_host(waived, host()) == ([], f"waived {RULE}: a drill")
    assert on_host({**waived, "vllm_extra_args": "--no-such-flag"}, host()).rejected


def test_a_waiver_that_is_not_needed_is_pointed_out():
    settings = {"vllm_lint_waivers": [{"rule": RULE, "reason": "a drill"}]}
    assert on_host(settings, host()).report == f"{RULE} needs no waiver."


@pytest.mark.parametrize(
    ("waivers", "words"),
    [
        ([RULE], "must be a list such as"),
        ([{"rule": RULE}], "gives no reason"),
        ([{"rule": RULE, "reason": " "}], "gives no reason"),
        ([{"rule": RULE[:-3], "reason": "a drill"}], f"Did you mean {RULE}"),
        ([{"rule": "*", "reason": "a drill"}], "is no rule"),
    ],
)
def test_a_waiver_names_a_rule_and_gives_a_reason(waivers, words):
    with pytest.raises(UserError, match=words):
        before_connecting({**INCIDENT, "vllm_lint_waivers": waivers})


def test_the_users_own_client_config_is_held_against_the_server(tmp_path):
    body = {"model": "default", "messages": [], "chat_template_kwargs": {"enable_thinking": False}}
    path = tmp_path / "request.json"
    path.write_text(json.dumps(body))
    assert before_connecting({"vllm_version": "0.22.0"}).rejected == []
    verdict = before_connecting({"vllm_version": "0.22.0", "vllm_client_configs": [str(path)]})
    assert RULE in verdict.rejected
    assert "request.json" in verdict.report


def test_a_near_miss_of_a_variable_is_pointed_out_and_a_users_own_is_not():
    names = ["vllm_enable_thinkng", "vllm_model", "vllm_owner_team"]
    [note] = gate.misspellings(names, list(DEFAULTS))
    assert note.endswith("Did you mean vllm_enable_thinking?")
