"""The model thinks, and nothing parts its thinking from its answer.

Without a reasoning parser the thinking arrives in `content`, often with no marker left to tell it
by. It is only a warning for a plain server (no tools, no client in sight) whose model merely thinks
by default, since its clients may turn that off.
"""

from collections.abc import Iterator

from dgxlens_lint.rules import _matrix
from dgxlens_lint.rules._advice import to_move, to_set, to_switch_thinking, why_thinking
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup

FAILS = "vllm serve Qwen/Qwen3.6-27B --enable-auto-tool-choice --tool-call-parser qwen3_xml\n"
PASSES = """\
vllm serve Qwen/Qwen3.6-27B --enable-auto-tool-choice --tool-call-parser qwen3_xml \\
  --reasoning-parser qwen3
"""


def check(setup: Setup) -> Iterator[Fault]:
    family, thinking = setup.family, setup.thinking
    if not (family and family.reasoning_parser and thinking.is_on and setup.sees_every_flag):
        return
    if setup.parser("reasoning"):
        return
    has_users = setup.client or setup.parser("tool")
    is_assumed = thinking.set_at is None and setup.has_custom_template and not setup.template
    fix = to_set(setup, "--reasoning-parser", family.reasoning_parser)
    if _matrix.fails_with_thinking_on(setup):
        fix += f" and {to_move(setup)}"
    yield Fault(
        error_if((thinking.set_at or has_users or not family.switch) and not is_assumed),
        setup.server.at,
        f"The server has no reasoning parser, and {why_thinking(setup)}."
        " The thinking will arrive in content, mixed with the answer.",
        f"{fix}, or {to_switch_thinking(setup, False)}" if family.switch else fix,
    )
