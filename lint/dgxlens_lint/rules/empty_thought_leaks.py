"""Gemma 4 has tools and no reasoning parser, so an empty thought leaks its markers.

With thinking off the model sometimes writes an empty thought after a tool result all the same.
Only the reasoning parser takes its markers out. Answers and tool calls still arrive.
"""

from collections.abc import Iterator

from dgxlens_lint.rules import _matrix
from dgxlens_lint.rules._advice import to_move, to_set, to_switch_thinking
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = """\
pip install vllm==0.31.0
vllm serve google/gemma-4-31B-it --enable-auto-tool-choice --tool-call-parser gemma4
"""
PASSES = """\
pip install vllm==0.31.0
vllm serve google/gemma-4-31B-it --enable-auto-tool-choice --tool-call-parser gemma4 \\
  --reasoning-parser gemma4 --default-chat-template-kwargs '{"enable_thinking": true}'
"""


def check(setup: Setup) -> Iterator[Fault]:
    row = _matrix.configuration(setup)
    if not row or row.reasoning_parser != "none" or setup.thinking.is_on:
        return
    if verdict := _matrix.verdict(setup, row):
        move = f" and {to_move(setup)}" if _matrix.fails_with_thinking_on(setup) else ""
        yield Fault(
            verdict.severity,
            setup.at_parser("tool"),
            "There is no reasoning parser. If Gemma 4 writes an empty thought unasked, its"
            " markers will reach the client: <|channel>thought <channel|>",
            f"{to_set(setup, '--reasoning-parser', 'gemma4')}"
            f" and {to_switch_thinking(setup, True)}{move}",
        )
