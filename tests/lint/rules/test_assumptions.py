"""What is assumed of a server whose files do not say."""

import pytest

GEMMA = "google/gemma-4-31B-it --enable-auto-tool-choice --tool-call-parser gemma4"
OFF = "--default-chat-template-kwargs.enable_thinking=false"
INCIDENT = f"vllm serve {GEMMA} --reasoning-parser gemma4 {OFF}"
LLAMA = "vllm serve meta-llama/Llama-3.1-8B-Instruct --host 127.0.0.1"


@pytest.mark.parametrize(
    ("script", "assumed", "passes"),
    [
        (INCIDENT, "0.19.0 or later from its model", False),
        (f"pip install 'vllm>=0.24'\n{INCIDENT}", "0.24 or later from vllm>=0.24", True),
        (f"{INCIDENT} --jit-monitor-verbose", "0.24.0 or later from --jit-monitor-verbose", True),
        (f"{LLAMA} --swap-space 4", "or earlier from --swap-space", True),
    ],
)
def test_an_unknown_release_is_narrowed_and_the_evidence_is_said(script, assumed, passes, folder):
    report = folder.lint(script)
    assert report.passes() is passes
    assert any(assumed in one.reason for one in report.unchecked)


def test_a_lower_bound_that_the_image_meets_leaves_its_release(folder):
    text = f"FROM vllm/vllm-openai:v0.22.0\nRUN pip install 'vllm>=0.19'\nENTRYPOINT {INCIDENT}"
    assert "On vLLM 0.22.0 the" in folder.lint({"Dockerfile": text}).findings[0].message


@pytest.mark.parametrize(
    ("before", "share", "warns"),
    [
        ("# For our DGX Spark.", "0.9", True),
        ("export CUTE_DSL_ARCH=sm_121a", "0.9", True),
        ("# For our DGX Spark.", "0.85", False),
        ("# Unlike the GB10, this card has its own memory.", "0.9", False),
        ("# For the H100. The DGX Spark has its own script.", "0.9", False),
    ],
)
def test_only_a_file_that_is_for_a_spark_is_held_to_its_share(before, share, warns, folder):
    report = folder.lint(f"{before}\n{LLAMA} --gpu-memory-utilization {share}")
    assert [one.rule for one in report.findings] == ["spark-memory-share"] * warns


@pytest.mark.parametrize(("ending", "is_missing"), [("<think></think>", False), ("<think>", True)])
def test_a_template_that_closes_the_thought_needs_no_reasoning_parser(ending, is_missing, folder):
    files = {
        "serve.sh": "vllm serve Qwen/Qwen3-32B --chat-template own.jinja",
        "own.jinja": "{{ messages }}{{ tools }}" + ending,
    }
    rules = [one.rule for one in folder.lint(files).findings]
    assert ("reasoning-parser-missing" in rules) is is_missing


@pytest.mark.parametrize(
    ("mount", "passes"),
    [
        ("./parser.py:/usr/lib/python3/dist-packages/vllm/tool_parsers/gemma4.py", True),
        ("./patches/stream:/opt/fix", True),
        ("./patches/own.jinja:/opt/own.jinja", False),
        ("./dispatch:/opt/dispatch", False),
    ],
)
def test_a_fault_of_the_release_is_only_a_warning_where_vllm_is_patched(mount, passes, folder):
    arguments = INCIDENT.removeprefix("vllm serve ")
    report = folder.lint(f"docker run -v {mount} vllm/vllm-openai:v0.22.0 {arguments}")
    assert [one.rule for one in report.findings] == ["tool-calls-gated-on-reasoning"]
    assert report.passes() is passes


def test_an_unknown_word_before_the_model_may_be_nothing(folder):
    assert folder.errors("docker run own/vllm $PREFIX /models/m --max-model-len 1") == []


def test_an_error_on_an_unnamed_release_says_which_releases_it_holds_for(folder):
    script = (
        "docker run --gpus all -p 127.0.0.1:8000:8000 example.com/vllm-openai:prod"
        " google/gemma-4-31B-it --reasoning-parser gemma4"
        " --enable-auto-tool-choice --tool-call-parser gemma4\n"
    )
    [error] = (one for one in folder.lint(script).findings if one.severity == "error")
    assert "name no release, and on vLLM 0.19.0 and 0.22.0 to 0.23.0 the" in error.message
    assert "--vllm-version" in error.fix
    assert folder.errors(script, vllm_version="0.31.0") == []
    assert folder.errors(script, vllm_version="0.19.0") == [error.rule]
