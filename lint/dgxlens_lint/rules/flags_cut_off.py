"""A command ends before its last flags.

A line lacks its backslash, or a blank line or a comment follows one. vLLM starts without the flags
below that point, and only when it exits does the shell complain of them. Flags in list items
after `sh -c SCRIPT` are lost in the same way, as are those after `;`, `&` or `>` in a string for
Compose.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = """\
vllm serve meta-llama/Llama-3.1-8B-Instruct \\
  # --enforce-eager \\
  --max-model-len 16384
"""
PASSES = """\
# --enforce-eager
vllm serve meta-llama/Llama-3.1-8B-Instruct \\
  --max-model-len 16384
"""

_FIXES = {
    "line end": "keep the command in one piece: a backslash ends each line,"
    " and no comment is between",
    "sh -c": "put the flags into the one string that follows -c, or run vllm with no shell",
    "operator": "quote the value that holds ; & | < or >, or write the command as a list",
}


def check(setup: Setup) -> Iterator[Fault]:
    if (word := setup.server.cut_off) is not None:
        yield Fault(
            "error",
            word,
            f"The command ends before this, so vLLM never gets {word.partition('=')[0]}"
            " or what follows it.",
            _FIXES[setup.server.cut_off_by],
        )
