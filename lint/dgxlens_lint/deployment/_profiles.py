"""The kinds of host, and what suits each.

The Spark's profile has not run on one. Each of its parts is reported to work on a GB10, though not
this very combination:

- The arm64 image of 0.31.0 serves Gemma 4 with both its parsers in sebkuepers/Ongiini, and another
  family's NVFP4 experts in defnotean/pseudobrain.
- vllm-project/recipes marks the model and both flags as verified on a Spark, and an owner ran it
  with the default kernels (eugr/spark-vllm-docker#238). The recipe's share of 0.8 and its loader,
  fastsafetensors, are not taken, so as to leave the host more memory.
- An older release may not do: 0.24.0 cannot load NVIDIA's NVFP4 of the 31B (vllm#48238), and 0.27.1
  no Gemma 4 (vllm#53836).

Against it stands that the recipe moved to a community image a month before 0.31.0, when the nightly
build failed there (recipes#916). NVIDIA's own guide names vllm/vllm-openai:gemma4-cu130.
"""

from typing import NamedTuple


class Profile(NamedTuple):
    repository: str
    model: str
    memory_share: float | None
    templates_since: str
    """The first release whose image is known to hold Gemma 4's chat template."""
    flags: tuple[tuple[str, int], ...] = ()
    """What that model is reported to work with there."""


PROFILES = {
    # CPU and GPU share a Spark's memory. Gemma 4 26B in BF16 froze one at a share of 0.7.
    "spark": Profile(
        "vllm/vllm-openai",
        "nvidia/Gemma-4-26B-A4B-NVFP4",
        0.6,
        "0.19.1",
        flags=(("--max-num-seqs", 8), ("--max-num-batched-tokens", 8192)),
    ),
    "dgx": Profile("vllm/vllm-openai", "google/gemma-4-31B-it", 0.9, "0.19.1"),
    "generic": Profile("vllm/vllm-openai", "google/gemma-4-E4B-it", 0.9, "0.19.1"),
    "cpu": Profile("vllm/vllm-openai-cpu", "google/gemma-4-E2B-it", None, "0.31.0"),
}

# Estimates: the number of parameters times the bytes of each.
_WEIGHTS_GB = {
    "google/gemma-4-e2b-it": 10,
    "google/gemma-4-e4b-it": 16,
    "google/gemma-4-26b-a4b-it": 52,
    "google/gemma-4-31b-it": 62,
    "nvidia/gemma-4-26b-a4b-nvfp4": 18,
}

# The rest of vLLM's share is for the KV cache, which agents' long contexts fill.
_MOST_FOR_WEIGHTS = 0.6


def weights_gb(model: str) -> int | None:
    """About how large the model's weights are, or None if that is not known."""
    return _WEIGHTS_GB.get(model.lower())


def gpus_for(model: str, gpus: int, usable_gb_each: float | None) -> int:
    """The fewest GPUs that hold the model with room to spare; all, where a size is unknown.

    Always a power of two, since the model's attention heads must divide among them.
    """
    weights = weights_gb(model)
    count = 1
    while count * 2 <= gpus:
        if weights and usable_gb_each and weights <= count * usable_gb_each * _MOST_FOR_WEIGHTS:
            break
        count *= 2
    return count
