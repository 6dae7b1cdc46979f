"""This release is known not to start this model.

Gemma 4 needs vLLM 0.19.0, and its 12B model 0.23.0. The official images of 0.27.0 and 0.27.1 ship a
Transformers with which it fails. These facts are reported by others, not measured. A fault of the
image is only a warning where another image, or another Transformers, is used.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge.releases import numbers_of
from dgxlens_lint.rules._advice import to_move
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup

_SCRIPT = "docker run --gpus all vllm/vllm-openai:v%s google/gemma-4-31B-it\n"
FAILS = _SCRIPT % "0.27.0"
PASSES = _SCRIPT % "0.31.0"


def check(setup: Setup) -> Iterator[Fault]:
    server, numbers = setup.server, setup.release.numbers
    applying = (
        one
        for one in setup.breakages
        if numbers and numbers_of(one.since) <= numbers < numbers_of(one.until)
    )
    if breakage := next(applying, None):
        is_as_shipped = setup.image and setup.image.starts_vllm and not server.is_patched
        yield Fault(
            error_if(is_as_shipped or not breakage.of_the_image),
            server.release or server.image or server.at,
            f"{breakage.what} This is {setup.release}.",
            to_move(setup),
        )
