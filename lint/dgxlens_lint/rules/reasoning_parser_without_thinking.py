"""Gemma 4 has a reasoning parser, and thinking is off.

Nothing goes wrong on this release. But this is the pair of settings that leaked tool calls on
0.19.0, was mended in 0.19.1 and leaked again in 0.22.0, and it usually means that someone believes
thinking to be on. `--strict` and the playbook's gate reject it.
"""

from collections.abc import Iterator

from dgxlens_lint.rules import _matrix
from dgxlens_lint.rules._advice import to_remove, to_switch_thinking, why_thinking
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = """\
pip install vllm==0.31.0
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4
"""
PASSES = """\
pip install vllm==0.31.0
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4 \\
  --default-chat-template-kwargs '{"enable_thinking": true}'
"""


def check(setup: Setup) -> Iterator[Fault]:
    if _matrix.is_parsing_nothing(setup) and not _matrix.with_thinking_off(setup):
        yield Fault(
            "warning",
            setup.at_parser("reasoning"),
            f"The gemma4 reasoning parser is on, but {why_thinking(setup)}."
            " With tools, some vLLM releases leak calls as text in this state.",
            f"{to_switch_thinking(setup, True)}, or {to_remove(setup, '--reasoning-parser')}",
        )
