"""This release is known not to start this model.

A release cannot serve a model whose architecture it lacks: Gemma 4 needs vLLM 0.19.0, and Qwen3.5
needs 0.17.0. That is read from each release's model registry. The official images of 0.27.0 and
0.27.1 ship a Transformers with which Gemma 4 fails, as others report. It is only a warning where
another Transformers may serve the model, and for a build from between two releases.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge.releases import numbers_of
from dgxlens_lint.knowledge.reported import recommended_release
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
        # vLLM falls back on Transformers for an architecture that it lacks.
        may_fall_back = server.is_patched or setup.arguments.value("--model-impl") == "transformers"
        may_serve = may_fall_back or "dev" in (setup.release.name or "")
        is_newer = numbers_of(breakage.until) > numbers_of(recommended_release())
        yield Fault(
            error_if(is_as_shipped if breakage.of_the_image else not may_serve),
            server.release or server.image or server.at,
            f"{breakage.what} This is {setup.release}.",
            to_move(setup, breakage.until if is_newer else None),
        )
