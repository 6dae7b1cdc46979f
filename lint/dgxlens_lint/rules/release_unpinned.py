"""The image's tag moves, so the next pull may bring another vLLM.

Parsers have broken and been mended from one release to the next, and `latest` once moved to an
image that could not start Gemma 4. Such a tag is judged as the newest measured release.
"""

import re
from collections.abc import Iterator

from dgxlens_lint.knowledge.reported import recommended_release
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import UNKNOWN

_SCRIPT = "docker run --gpus all vllm/vllm-openai:%s meta-llama/Llama-3.1-8B-Instruct\n"
FAILS = _SCRIPT % "latest"
PASSES = _SCRIPT % "v0.31.0"

_ONE_BUILD = re.compile(rf"-[0-9a-f]{{7,}}(-|$)|{UNKNOWN}")  # A commit, a date or a variable.


def check(setup: Setup) -> Iterator[Fault]:
    name, image = setup.server.image, setup.image
    if not (name and image) or "@" in name or _ONE_BUILD.search(image.tag):
        return
    if image.release in ("latest", "nightly"):
        yield Fault(
            "warning",
            name,
            f"The tag {image.tag} moves, so a restart may run an unchecked release.",
            f"pin a release, such as {image.repository}:v{recommended_release()}",
        )
