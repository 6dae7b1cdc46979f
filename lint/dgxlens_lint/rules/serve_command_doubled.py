"""The image's entrypoint is `vllm serve`, and the command names a program again.

What follows `vllm/vllm-openai` is handed to `vllm serve` as arguments. The container stops with
"unrecognized arguments".
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault, remove
from dgxlens_lint.rules._setup import Setup

_SCRIPT = "docker run --gpus all vllm/vllm-openai:v0.31.0 %smeta-llama/Llama-3.1-8B-Instruct\n"
FAILS = _SCRIPT % "vllm serve "
PASSES = _SCRIPT % ""


def check(setup: Setup) -> Iterator[Fault]:
    if doubled := setup.server.doubled_command:
        program, is_serve = " ".join(doubled), doubled[-1] == "serve"
        words = [*doubled, *setup.server.words]
        yield Fault(
            "error",
            doubled[0],
            f'The entrypoint is already vllm serve, so it gets "{program}" as arguments and stops.',
            f'remove "{program}"'
            if is_serve
            else "override the entrypoint, or pass only arguments",
            remove(words, doubled[0], len(doubled)) if is_serve else None,
        )
