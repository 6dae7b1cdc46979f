"""The model thinks, and nothing parts its thinking from its answer.

Without a reasoning parser the thinking arrives in `content`, often with no marker left to tell it
by. It is only a warning for a plain server (no tools, no client in sight) whose model merely thinks
by default, since its clients may turn that off.
"""

from collections.abc import Iterator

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
    fix = setup.to_set("--reasoning-parser", family.reasoning_parser)
    yield Fault(
        error_if((thinking.set_at or has_users or not family.switch) and not is_assumed),
        thinking.set_at or setup.arguments.model or setup.server.at,
        f"The server has no reasoning parser, and {setup.why_thinking}."
        " The thinking will arrive in content, mixed with the answer.",
        f"{fix}, or {setup.to_switch_thinking(False)}" if family.switch else fix,
    )
