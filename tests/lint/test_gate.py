import subprocess
import sys

import pytest

from dgxlens_lint import gate
from dgxlens_lint.deployment import PROFILES, plan_for
from dgxlens_lint.knowledge.releases import measured
from tests.lint.knowledge.test_families import MODELS


@pytest.mark.parametrize("profile", PROFILES)
def test_the_roles_defaults_have_no_finding(profile):
    report = gate.check_plan(plan_for({}, profile))
    assert (report.findings, report.unchecked) == ((), ())


@pytest.mark.parametrize("thinking", [True, False])
@pytest.mark.parametrize("model", MODELS)
def test_what_the_role_chooses_for_any_family_has_no_error(model, thinking):
    variables = {"vllm_model": model, "vllm_enable_thinking": thinking}
    plan = plan_for(variables | {"vllm_version": measured("flags")[-1]}, "dgx")
    assert gate.check_plan(plan).passes()


def test_the_incident_takes_one_waiver():
    plan = plan_for({"vllm_version": "0.19.0", "vllm_enable_thinking": False}, "spark")
    assert [one.rule for one in gate.check_plan(plan).findings] == ["tool-calls-gated-on-reasoning"]


def test_a_fault_in_the_extra_arguments_names_that_variable():
    [finding] = gate.check_plan(plan_for({"vllm_extra_args": "--max-num-seq3 8"}, "dgx")).findings
    assert finding.fix == "did you mean --max-num-seqs? (edit vllm_extra_args)"


def test_the_tag_of_a_custom_image_beats_the_default_release():
    plan = plan_for({"vllm_image": "mirror.example.com/vllm/vllm-openai:v0.27.1"}, "dgx")
    assert [one.rule for one in gate.check_plan(plan).findings] == ["release-breaks-model"]


def test_a_running_servers_config_file_counts_and_a_broken_one_is_unchecked():
    argv = ["python3", "/usr/bin/vllm", "serve", "--config", "/etc/llm.yaml"]
    assert not gate.check_running(argv, config_text="model: deepseek-ai/DeepSeek-R1").passes()
    assert "not valid YAML" in gate.check_running(argv, config_text="a: [").unchecked[0].reason


@pytest.mark.parametrize(
    ("model", "body", "thinks"),
    [
        ("google/gemma-4-31B-it", None, False),
        ("google/gemma-4-31B-it", {"chat_template_kwargs": {"enable_thinking": "false"}}, True),
        ("Qwen/Qwen3-8B", {}, True),
        ("acme/own", {}, None),
    ],
)
def test_whether_a_request_is_thought_about(model, body, thinks):
    assert gate.thinks([model], release="0.31.0", request=body) is thinks


def test_judging_a_command_line_imports_no_other_library():
    code = (
        "import sys; from dgxlens_lint import gate; gate.check_running(['m']);"
        "print(*{'yaml', 'jinja2', 'tree_sitter', 'docker'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
