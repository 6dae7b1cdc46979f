"""Gemma 4's streamed tool calls reach the client as text.

On vLLM 0.19.0, and again from 0.22.0 to 0.23.0, the tool parser starts on a stream only once the
reasoning parser has seen a thought end. With thinking off there is no thought after a tool result,
so the next call is passed on as content, with status 200, and the tool never runs.

Where the files name no release and allow one of those, this is an error until you name it.
"""

from collections.abc import Iterator

from dgxlens_lint.rules import _matrix
from dgxlens_lint.rules._advice import to_move, to_remove, to_switch_thinking, why_thinking
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = """\
pip install vllm==0.19.0
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4 \\
  --enable-auto-tool-choice --tool-call-parser gemma4
"""
PASSES = """\
pip install vllm==0.31.0
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4 \\
  --enable-auto-tool-choice --tool-call-parser gemma4 \\
  --default-chat-template-kwargs '{"enable_thinking": true}'
"""


def check(setup: Setup) -> Iterator[Fault]:
    verdict = _matrix.with_thinking_off(setup)
    if verdict and verdict.shows("tool_call_leaked"):
        is_named = bool(setup.release.name)
        yield Fault(
            verdict.severity,
            setup.at_parser("reasoning"),
            f"{verdict.on} the gemma4 tool parser waits for reasoning to end, and"
            f" {why_thinking(setup)}."
            f" {'Streamed' if is_named else 'On those, streamed'} tool calls will reach the client"
            " as text: <|tool_call>call:exec{...}",
            f"{to_remove(setup, '--reasoning-parser')}; or, to have thinking,"
            f" {to_switch_thinking(setup, True)} and {to_move(setup)}"
            + (
                ""
                if is_named
                else "; or, if it runs another release, name that with --vllm-version"
            ),
        )
