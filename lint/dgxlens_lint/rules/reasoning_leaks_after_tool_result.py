"""Gemma 4's thinking leaks into a streamed answer after a tool result.

Templates from July 2026 on open the thought in the prompt, and before vLLM 0.24.0 the reasoning
parser does not notice. On 0.19.0 it is also misled by a client that sends earlier reasoning back.
This is a warning, because the model's revision decides which template it has. It is an error when
the template or the request that triggers it is in sight.
"""

from collections.abc import Iterator

from dgxlens_lint.rules import _matrix
from dgxlens_lint.rules._advice import to_move
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SCRIPT = """\
pip install vllm==%s
vllm serve google/gemma-4-31B-it --reasoning-parser gemma4 \\
  --enable-auto-tool-choice --tool-call-parser gemma4 \\
  --default-chat-template-kwargs '{"enable_thinking": true}'
"""
FAILS = _SCRIPT % "0.21.0"
PASSES = _SCRIPT % "0.31.0"


def check(setup: Setup) -> Iterator[Fault]:
    row = _matrix.configuration(setup)
    if not row or row.reasoning_parser == "none" or not setup.thinking.is_on:
        return
    if verdict := _matrix.verdict(setup, row._replace(skip_special_tokens="false")):
        when = (
            "With this template and client the thinking will"
            if verdict.severity == "error"
            else "Depending on the model's template and on the client, the thinking may"
        )
        yield Fault(
            verdict.severity,
            setup.at_parser("reasoning"),
            f"{verdict.on} the gemma4 reasoning parser can miss a thought that follows a tool"
            f" result. {when} arrive in content.",
            to_move(setup),
        )
