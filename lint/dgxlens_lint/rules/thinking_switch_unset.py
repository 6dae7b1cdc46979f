"""Gemma 4's parser and template disagree about a switch that is not set.

From vLLM 0.24.0 to 0.26.0 the reasoning parser takes a missing `enable_thinking` for true, while
the template takes it for false. A streamed answer after a tool result then lands in `reasoning`,
or on 0.26.0 a control token leaks into it. Either value of the switch is clean.
"""

from collections.abc import Iterator

from dgxlens_lint.rules import _matrix
from dgxlens_lint.rules._advice import to_switch_thinking
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = """\
pip install vllm==0.24.0
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4 \\
  --enable-auto-tool-choice --tool-call-parser gemma4
"""
PASSES = """\
pip install vllm==0.24.0
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4 \\
  --enable-auto-tool-choice --tool-call-parser gemma4 \\
  --default-chat-template-kwargs '{"enable_thinking": true}'
"""


def check(setup: Setup) -> Iterator[Fault]:
    verdict = _matrix.with_thinking_off(setup)
    if verdict and not verdict.shows("tool_call_leaked"):
        harm = "land in `reasoning`" if verdict.shows("answer_in") else "hold control tokens"
        yield Fault(
            verdict.severity,
            setup.at_parser("reasoning"),
            f"{verdict.on} the gemma4 reasoning parser expects thinking when enable_thinking is"
            f" not set, but the template leaves it off. Streamed answers will {harm}.",
            to_switch_thinking(setup, True),
        )
