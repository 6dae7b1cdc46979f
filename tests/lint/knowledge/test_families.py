import re

import pytest

from dgxlens_lint.knowledge import families, family_of

MODELS = {
    "google/gemma-4-31B-it": "gemma-4",
    "nvidia/Gemma-4-26B-A4B-NVFP4": "gemma-4",
    "/hf/hub/models--google--gemma-4-E4B-it/snapshots/0f71": "gemma-4",
    "/models/gemma4/": "gemma-4",
    "google/gemma-3-4b-it": "gemma-3",
    "Qwen/Qwen3-32B": "qwen3",
    "Qwen/Qwen3-0.6B": "qwen3",
    "Qwen/Qwen3-235B-A22B-Instruct-2507": "qwen3-instruct",
    "Qwen/Qwen3-30B-A3B-Thinking-2507": "qwen3-thinking",
    "Qwen/Qwen3-Coder-30B-A3B-Instruct": "qwen3-coder",
    "Qwen/Qwen3.5-27B": "qwen3.5",
    "Qwen/Qwen3.6-35B-A3B": "qwen3.5",
    "Qwen/Qwen3.5-2B": "qwen3.5-small",
    "deepseek-ai/DeepSeek-R1-0528": "deepseek-r1",
    "deepseek-ai/DeepSeek-R1-Distill-Llama-70B": "deepseek-r1-distill",
    "deepseek-ai/DeepSeek-V3-0324": "deepseek-v3",
    "deepseek-ai/DeepSeek-V3.1-Terminus": "deepseek-v3.1",
    "deepseek-ai/DeepSeek-V3.2-Exp": "deepseek-v3.2-exp",
    "deepseek-ai/DeepSeek-V3.2": "deepseek-v3.2",
    "deepseek-ai/DeepSeek-V4-Flash": "deepseek-v4",
    "zai-org/GLM-4.6": "glm-4.5",
    "zai-org/GLM-5": "glm-4.7",
    "openai/gpt-oss-120b": "gpt-oss",
    "meta-llama/Meta-Llama-3.1-8B-Instruct": "llama-3",
    "meta-llama/Llama-4-Scout-17B-16E-Instruct": "llama-4",
    "mistralai/Mistral-Small-4-119B-2603": "mistral-small-4",
    "mistralai/Ministral-3-8B-Reasoning-2512": "mistral-reasoning",
    "mistralai/Mistral-7B-Instruct-v0.3": "mistral",
    "nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": "nemotron-3",
    "nvidia/NVIDIA-Nemotron-Nano-9B-v2": "nemotron-nano-v2",
    "moonshotai/Kimi-K2-Instruct": "kimi-k2-instruct",
    "moonshotai/Kimi-K2.5": "kimi-k2",
    "moonshotai/Kimi-K3": "kimi-k3",
    "MiniMaxAI/MiniMax-M2.5": "minimax-m2",
    "MiniMaxAI/MiniMax-M3": "minimax-m3",
}


@pytest.mark.parametrize(("model", "name"), MODELS.items())
def test_a_model_finds_its_family(model, name):
    assert family_of(model).name == name


def test_every_family_has_a_model_above():
    assert {family.name for family in families()} == set(MODELS.values())


@pytest.mark.parametrize(
    "model",
    [
        "google/medgemma-4b-it",
        "Qwen/Qwen3-Embedding-8B",
        "Qwen/Qwen2.5-7B-Instruct",
        "NousResearch/Hermes-3-Llama-3.1-8B",
        "nvidia/Llama-3.3-Nemotron-Super-49B-v1",
        "/mnt/models",
    ],
)
def test_a_like_name_is_not_taken_for_a_family(model):
    assert family_of(model) is None


def test_the_switch_is_spelled_as_each_family_wants_it():
    assert family_of("gemma-4").template_kwargs(True) == {"enable_thinking": True}
    assert family_of("MiniMax-M3").template_kwargs(False) == {"thinking_mode": "disabled"}
    assert family_of("gpt-oss").template_kwargs(True) == {}


def test_stripped_tool_calls_capture_the_name_of_the_tool():
    patterns = [text for family in families() for text in family.markers.stripped_tool_call]
    assert patterns
    assert all("name" in re.compile(text).groupindex for text in patterns)
