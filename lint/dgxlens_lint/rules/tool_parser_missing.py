"""Tools are wanted, and the server has no tool parser.

`--enable-auto-tool-choice` without `--tool-call-parser` stops the server at start. With neither,
it starts, and answers 400 to every request that offers tools.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._advice import to_set
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup

FAILS = "vllm serve meta-llama/Llama-3.1-8B-Instruct --enable-auto-tool-choice\n"
PASSES = """\
vllm serve meta-llama/Llama-3.1-8B-Instruct \\
  --enable-auto-tool-choice --tool-call-parser llama3_json
"""


def check(setup: Setup) -> Iterator[Fault]:
    if setup.parser("tool") or not setup.sees_every_flag:
        return
    family, auto = setup.family, setup.arguments["--enable-auto-tool-choice"]
    fix = to_set(setup, "--tool-call-parser", (family and family.tool_parser) or "NAME")
    if auto and auto.is_on:
        message = "--enable-auto-tool-choice needs a tool parser. vLLM will not start."
        yield Fault("error", auto.word, message, fix)
    elif setup.client and setup.client.sends_tools:
        yield Fault(
            error_if(not (family and family.tool_parser_is_optional)),
            setup.server.at,
            f"The client at {setup.client.at.place} offers tools, and this server has no tool"
            " parser. Such requests will fail with status 400.",
            fix if setup.server.variables else f"{fix} and --enable-auto-tool-choice",
        )
