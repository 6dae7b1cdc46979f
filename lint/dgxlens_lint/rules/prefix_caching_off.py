"""Agents use this server, and it computes each of their turns from the start.

An agent sends its whole history with every turn, and the prefix cache is what makes that quick.
Before vLLM 0.26.0 the cache is off by default for hybrid models, such as Qwen3.5 and Nemotron 3.
That is reported for a server with a tool parser. `--no-enable-prefix-caching` may be meant, so it
is reported only where a client that offers tools is in sight.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge import sources
from dgxlens_lint.rules._advice import to_move
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = """\
pip install vllm==0.23.0
vllm serve Qwen/Qwen3.6-27B --reasoning-parser qwen3 \\
  --enable-auto-tool-choice --tool-call-parser qwen3_coder
"""
PASSES = FAILS.replace("qwen3 \\", "qwen3 --enable-prefix-caching \\")

_FLAG = "--enable-prefix-caching"
_HARM = "Each turn of an agent will compute its whole history again."


def check(setup: Setup) -> Iterator[Fault]:
    given, architectures = setup.arguments[_FLAG], setup.architectures
    if given:
        if not given.is_on and setup.client and setup.client.sends_tools:
            message = f"Prefix caching is off. {_HARM}"
            yield Fault("warning", given.word, message, f"remove {given.word}")
    elif (
        setup.parser("tool")
        and setup.sees_every_flag
        and architectures
        and all(map(sources.is_hybrid, architectures))
        and sources.has(setup.release, "behaviours", "caches-hybrids") is False
    ):
        variable = setup.server.variables and " to vllm_extra_args"
        yield Fault(
            "warning",
            setup.server.at,
            f"On {setup.release} prefix caching is off by default for this hybrid model. {_HARM}",
            f"add {_FLAG}{variable or ''}, or {to_move(setup)}",
        )
