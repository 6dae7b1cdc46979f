"""The tool parser is named, but never loaded.

vLLM loads it only with `--enable-auto-tool-choice`. Without that flag the server starts, and
answers 400 to every request that offers tools.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault, error_if, insert_before
from dgxlens_lint.rules._setup import Setup

FAILS = "vllm serve meta-llama/Llama-3.1-8B-Instruct --tool-call-parser llama3_json\n"
PASSES = """\
vllm serve meta-llama/Llama-3.1-8B-Instruct \\
  --enable-auto-tool-choice --tool-call-parser llama3_json
"""

_FLAG = "--enable-auto-tool-choice"


def check(setup: Setup) -> Iterator[Fault]:
    given = setup.arguments["--tool-call-parser"]
    if (
        given
        and setup.parser("tool")
        and setup.sees_every_flag
        and not setup.arguments.is_on(_FLAG)
    ):
        is_needed = not (setup.family and setup.family.tool_parser_is_optional)
        yield Fault(
            error_if(is_needed),
            given.word,
            f"--tool-call-parser has no effect without {_FLAG}."
            + (" Requests that offer tools will fail with status 400." if is_needed else ""),
            f"add {_FLAG}",
            insert_before(setup.server.words, given.word, _FLAG),
        )
