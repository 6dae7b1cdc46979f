"""The reasoning parser waits for the end of a thought that never comes.

Some parsers take everything for reasoning until they see `</think>`. With a model that does not
think, the whole answer is then put in `reasoning`, and `content` is empty.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge.reported import eager_parsers
from dgxlens_lint.rules._advice import to_remove, to_set, why_thinking
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup

FAILS = "vllm serve deepseek-ai/DeepSeek-V3.1 --reasoning-parser deepseek_r1\n"
PASSES = "vllm serve deepseek-ai/DeepSeek-V3.1 --reasoning-parser deepseek_v3\n"


def check(setup: Setup) -> Iterator[Fault]:
    family, name = setup.family, setup.parser("reasoning")
    eager = eager_parsers().get(name or "")
    if not (family and name and eager and setup.thinking.is_on is False):
        return
    if family.reasoning_parsers and name not in family.reasoning_parsers:
        return  # It is the wrong parser altogether, which another rule says.
    if any(kwargs[eager.switch].value is False for kwargs in setup.template_kwargs()):
        return
    if eager.switch in family.switches or not setup.release.is_from(eager.since):
        return
    better = family.reasoning_parser
    yield Fault(
        error_if(setup.thinking.set_at or setup.client or not family.switch),
        name,
        f"The {name} reasoning parser waits for a thought to end, and {why_thinking(setup)}."
        " Answers will arrive in `reasoning`, with empty content.",
        to_set(setup, "--reasoning-parser", better)
        if better
        else to_remove(setup, "--reasoning-parser"),
    )
