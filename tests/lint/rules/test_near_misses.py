"""For each rule, what it must catch beyond its example, beside what it must let pass."""

import shlex

import pytest

from dgxlens_lint import gate

GEMMA = "google/gemma-4-31B-it --reasoning-parser gemma4"
QWEN = "Qwen/Qwen3-32B --reasoning-parser qwen3"
HYBRID = "Qwen/Qwen3.6-27B --reasoning-parser qwen3"
LLAMA = "meta-llama/Llama-3.1-8B-Instruct"
TOOLS = "--enable-auto-tool-choice --tool-call-parser"
KWARGS = "--default-chat-template-kwargs"
THINK = f"{KWARGS}.enable_thinking=true"
KEEP = "--override-generation-config.skip_special_tokens=false"

# The release, the arguments, and the findings: an error's id, or a warning's with "?".
SERVERS = [
    ("0.25.1", f"{HYBRID} {TOOLS} qwen3_xml", "prefix-caching-off?"),
    ("0.26.0", f"{HYBRID} {TOOLS} qwen3_xml", ""),
    ("0.25.1", HYBRID, ""),
    ("0.25.1", f"{QWEN} {TOOLS} hermes", ""),
    ("latest", f"{LLAMA} --num-scheduler-steps 8", "unknown-flag"),
    ("latest", f"{LLAMA} --ray-address auto", "unknown-flag"),
    ("0.31.0", f"{LLAMA} --omni --usp 2", ""),
    ("0.9.2", f"{LLAMA} --num-scheduler-steps 8", ""),
    (None, f"{QWEN} --max-seq-len-to-capture 8192", "unknown-flag?"),
    ("0.31.0", f"Qwen/Qwen2.5-Coder-7B-Instruct {TOOLS} hermes", "parser-wrong-for-model?"),
    ("0.31.0", f"poolside/Laguna-XS.2 {TOOLS} glm47", "parser-wrong-for-model?"),
    ("0.35.0", f"{HYBRID} {TOOLS} step3p5", "parser-wrong-for-model?"),
    ("0.31.0", f"LiquidAI/LFM2.5-350M {TOOLS} hermes", "parser-wrong-for-model"),
    ("0.35.0", f"zai-org/GLM-4.7 --reasoning-parser glm47 {TOOLS} glm45", ""),
    ("0.19.0", f"zai-org/GLM-4.7 --reasoning-parser glm45 {TOOLS} glm45", "parser-wrong-for-model"),
    ("0.31.0", f"{GEMMA} {THINK} {TOOLS} pythonic", "parser-wrong-for-model"),
    ("0.31.0", f"{GEMMA} {THINK} {TOOLS} functiongemma", "parser-wrong-for-model"),
    ("0.35.0", f"{GEMMA} {THINK} {TOOLS} hf", ""),
    ("0.31.0", "google/gemma-3-12b-it --reasoning-parser gemma4", "parser-wrong-for-model"),
    (
        "0.31.0",
        f"Qwen/Qwen3.5-27B --reasoning-parser qwen3 {TOOLS} hermes",
        "parser-wrong-for-model",
    ),
    ("0.31.0", f"{LLAMA} {TOOLS} hermes --chat-template own.jinja", "parser-wrong-for-model?"),
    ("0.31.0", "zai-org/GLM-4.6 --reasoning-parser qwen3", "parser-wrong-for-model?"),
    ("0.31.0", "openai/gpt-oss-20b --reasoning-parser deepseek_r1", "parser-wrong-for-model"),
    ("0.31.0", f"acme/own-model --reasoning-parser qwen3 {TOOLS} hermes", ""),
    ("0.23.0", f"MiniMaxAI/MiniMax-M1-80k {TOOLS} minimax", ""),
    ("0.24.0", f"MiniMaxAI/MiniMax-M1-80k {TOOLS} minimax", "parser-unknown"),
    (
        "0.19.1",
        "deepseek-ai/DeepSeek-V4-Flash --reasoning-parser deepseek_v4",
        "parser-unknown release-breaks-model",
    ),
    ("0.20.2", "deepseek-ai/DeepSeek-V4-Flash --reasoning-parser deepseek_v4", ""),
    ("latest", f"{QWEN} {TOOLS} qwen3", "parser-unknown"),
    ("0.99.0", f"acme/new {TOOLS} acme", "parser-unknown?"),
    ("0.31.0", f"{LLAMA} {TOOLS} own --tool-parser-plugin own.py", ""),
    ("0.31.0", f"{LLAMA} --reasoning-parser none", "parser-unknown"),
    ("0.35.0", f"{LLAMA} --reasoning-parser none", ""),
    ("0.31.0", "Qwen/Qwen3-32B", "reasoning-parser-missing?"),
    ("0.31.0", f"Qwen/Qwen3-32B {KWARGS}.enable_thinking=false {TOOLS} hermes", ""),
    ("0.31.0", "Qwen/Qwen3-32B --structured-outputs-config.reasoning_parser=qwen3", ""),
    ("0.31.0", "Qwen/Qwen3-8B --runner pooling", ""),
    ("0.31.0", "deepseek-ai/DeepSeek-R1", "reasoning-parser-missing"),
    ("0.31.0", "openai/gpt-oss-20b", ""),
    (
        "0.31.0",
        "Qwen/Qwen3-4B-Instruct-2507 --reasoning-parser qwen3",
        "answer-taken-for-reasoning",
    ),
    ("0.16.0", "Qwen/Qwen3-4B-Instruct-2507 --reasoning-parser qwen3", ""),
    ("0.31.0", f"{QWEN} {KWARGS}.enable_thinking=false", ""),
    ("0.31.0", f"""{QWEN} {KWARGS} '{{"enable_thinking": "false"}}'""", "switch-not-boolean"),
    ("0.31.0", f"{GEMMA} {KWARGS}.enable_thinking True", "switch-not-boolean?"),
    (
        "0.31.0",
        f"moonshotai/Kimi-K2.5 --reasoning-parser kimi_k2 {KWARGS}.enable_thinking=false",
        "switch-misnamed",
    ),
    ("0.31.0", f"moonshotai/Kimi-K2.5 --reasoning-parser kimi_k2 {THINK}", "switch-misnamed?"),
    ("0.31.0", f"deepseek-ai/DeepSeek-V3.2 --reasoning-parser deepseek_v3 {THINK}", ""),
    (
        "0.35.0",
        f"MiniMaxAI/MiniMax-M3 --reasoning-parser minimax_m3 {KWARGS}.thinking_mode=disabled",
        "",
    ),
    (
        "0.35.0",
        f"MiniMaxAI/MiniMax-M3 --reasoning-parser minimax_m3 {KWARGS}.thinking_mode=false",
        "switch-not-boolean",
    ),
    ("0.31.0", f"{QWEN} --override-generation-config.enable_thinking=false", "setting-misplaced"),
    ("0.32.0", f"{GEMMA} {THINK} {KEEP}", "setting-misplaced?"),
    ("0.33.0", f"{GEMMA} {THINK} {KEEP}", ""),
    (
        "0.19.0",
        f"{GEMMA} {THINK} {KWARGS}.skip_special_tokens=false",
        "setting-misplaced? special-tokens-stripped",
    ),
    (
        "0.31.0",
        f"{LLAMA} {TOOLS} llama3_json --no-enable-auto-tool-choice",
        "auto-tool-choice-missing",
    ),
    ("0.31.0", "openai/gpt-oss-20b --tool-call-parser openai", "auto-tool-choice-missing?"),
    ("0.31.0", f"{LLAMA} --max", "unknown-flag"),
    ("0.31.0", f"{LLAMA} --swap-space 4", "unknown-flag"),
    ("0.14.0", f"{LLAMA} --swap-space 4", ""),
    ("0.8.5", f"{LLAMA} --enable-reasoning --limit-mm-per-prompt '{{}}'", ""),
    ("latest", f"{LLAMA} --enable-reasoning", "unknown-flag"),
    ("latest", f"{LLAMA} --chat-template-kwargs '{{}}'", "unknown-flag"),
    ("0.99.0", f"{LLAMA} --warp-drive 9 --warp.factor 9", ""),
    (None, f"{LLAMA} --warp-drive 9", ""),
    (None, f"{LLAMA} --max-modle-len 9", "unknown-flag?"),
    (None, f"{LLAMA} --limit-mm-per-prompt image=4", "broken-json?"),
    (None, f"{GEMMA} {THINK} --limit-mm-per-prompt image=4", "broken-json"),
    ("0.31.0", f"{LLAMA} --enforce-eager true", "malformed-argument"),
    ("0.31.0", f"{LLAMA} --enforce-eager=true", "malformed-argument"),
    ("0.31.0", f"{LLAMA} --max-model-len", "malformed-argument"),
    ("0.31.0", f"--served-model-name chat {LLAMA}", "malformed-argument"),
    ("0.31.0", f"--served-model-name chat --model {LLAMA}", ""),
    ("0.31.0", f"{LLAMA} --max-model-len -1 -O3 -tp=2 --max-num-batched-tokens 8k", ""),
    ("0.31.0", f"{LLAMA} --gpu-memory-utilization 90", "invalid-value"),
    ("0.99.0", f"{LLAMA} --dtype float4", ""),
    ("0.18.1", "google/gemma-4-31B-it", "release-breaks-model"),
    ("0.22.1", "google/gemma-4-12B-it", "release-breaks-model"),
    ("0.23.0", "google/gemma-4-12B-it", ""),
    ("0.27.0", "google/gemma-4-31B-it", "release-breaks-model?"),
    ("0.27.0", LLAMA, ""),
    ("0.24.0", f"{GEMMA} {THINK} {TOOLS} gemma4 --stream-interval 64", ""),
]

# The same, with what the client adds to a request.
CLIENTS = [
    ("0.31.0", "google/gemma-4-31B-it", {"reasoning_effort": "high"}, "reasoning-parser-missing"),
    ("0.21.0", "google/gemma-4-31B-it", {"reasoning_effort": "high"}, ""),
    (
        "0.31.0",
        "mistralai/Mistral-Small-4-119B-2603",
        {"reasoning_effort": "high"},
        "reasoning-parser-missing",
    ),
    (
        "0.31.0",
        f"google/gemma-4-31B-it {THINK}",
        {"chat_template_kwargs": {"enable_thinking": False}},
        "",
    ),
    ("0.31.0", QWEN, {"enable_thinking": True}, "setting-misplaced?"),
    (
        "0.31.0",
        QWEN,
        {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}},
        "setting-misplaced",
    ),
    (
        "0.31.0",
        QWEN,
        {"enable_thinking": False, "chat_template_kwargs": {"enable_thinking": False}},
        "",
    ),
    ("0.31.0", QWEN, {"chat_template_kwargs": '{"enable_thinking": false}'}, "switch-not-boolean"),
    ("0.31.0", QWEN, {"chat_template_kwargs": {"enableThinking": False}}, "switch-misnamed"),
    (
        "0.31.0",
        "Qwen/Qwen3-32B --reasoning-parser deepseek_r1",
        {"chat_template_kwargs": {"enable_thinking": False}},
        "answer-taken-for-reasoning",
    ),
]


def findings(release, arguments, body=None):
    report = gate.check_running(shlex.split(arguments), release=release, request=body)
    found = (one.rule + ("?" if one.severity == "warning" else "") for one in report.findings)
    return " ".join(sorted(found))


@pytest.mark.parametrize(("release", "arguments", "expected"), SERVERS)
def test_a_server_gets_just_these_findings(release, arguments, expected):
    assert findings(release, arguments) == expected


@pytest.mark.parametrize(("release", "arguments", "body", "expected"), CLIENTS)
def test_a_server_with_its_client_gets_just_these_findings(release, arguments, body, expected):
    assert findings(release, arguments, body) == expected


@pytest.mark.parametrize(
    ("command", "rule", "fires"),
    [
        ("docker run -p 8000:8000 vllm/vllm-openai:v0.31.0 a/b", "open-port-without-key", True),
        (
            "docker run -p 127.0.0.1:80:8000 vllm/vllm-openai:v0.31.0 a/b",
            "open-port-without-key",
            False,
        ),
        (
            "docker run -p 80:8000 -e VLLM_API_KEY vllm/vllm-openai:v0.31.0 a/b",
            "open-port-without-key",
            False,
        ),
        ("VLLM_API_KEY=$(cat key) vllm serve a/b", "open-port-without-key", False),
        ("vllm serve a/b $MORE", "open-port-without-key", False),
        (
            "docker run -e HF_TOKEN=hf_3kd9a0 vllm/vllm-openai:v0.31.0 a/b",
            "secret-on-command-line",
            True,
        ),
        ('vllm serve a/b --api-key "$KEY"', "secret-on-command-line", False),
        ("docker run vllm/vllm-openai a/b", "release-unpinned", True),
        ("docker run vllm/vllm-openai:latest@sha256:0a a/b", "release-unpinned", False),
        ("# On the DGX Spark\nvllm serve a/b", "spark-memory-share", True),
        ("vllm serve a/b --gpu-memory-utilization 0.95", "spark-memory-share", False),
    ],
)
def test_what_is_around_the_command_decides(command, rule, fires, folder):
    assert (rule in [finding.rule for finding in folder.lint(command).findings]) == fires


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages.__class__.__base__.__subclasses__() }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{{ 'x' * 10 ** 12 }}",
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
    ],
)
def test_a_template_that_oversteps_the_sandbox_is_unchecked(template):
    argv = [LLAMA, *TOOLS.split(), "llama3_json", "--chat-template", template]
    report = gate.check_running(argv, release="0.31.0")
    assert not report.findings
    assert "could not be rendered" in report.unchecked[0].reason
