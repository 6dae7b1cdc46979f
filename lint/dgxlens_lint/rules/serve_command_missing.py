"""The container gets vLLM's arguments, and nothing that runs vLLM.

NVIDIA's image, `nvcr.io/nvidia/vllm`, does not have `vllm serve` for its entrypoint. Nor does the
official one once its entrypoint is replaced, as a Kubernetes `command` does.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault, insert_before
from dgxlens_lint.rules._setup import Setup

_SCRIPT = "docker run --gpus all nvcr.io/nvidia/vllm:26.10-py3 %smeta-llama/Llama-3.1-8B-Instruct\n"
FAILS = _SCRIPT % ""
PASSES = _SCRIPT % "vllm serve "


def check(setup: Setup) -> Iterator[Fault]:
    server = setup.server
    if server.lacks_command:
        first = server.words[0]
        yield Fault(
            "error",
            first,
            f"No entrypoint runs vllm serve here, so the container takes {first} for a program.",
            "begin the command with vllm serve",
            insert_before([server.image or first, *server.words], first, "vllm", "serve"),
        )
