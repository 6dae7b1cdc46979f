"""A large `--stream-interval` loses or corrupts Gemma 4's streamed tool calls.

Up to vLLM 0.23.0 the parsers go wrong when a whole call arrives in one step. That was measured at
an interval of 64, which is an error. An interval of 4 was clean, and those between are warnings.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._advice import to_set
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup

_SCRIPT = """\
pip install vllm==0.21.0
vllm serve google/gemma-4-31B-it --enable-auto-tool-choice --tool-call-parser gemma4 \\
  --stream-interval %d
"""
FAILS = _SCRIPT % 64
PASSES = _SCRIPT % 4

_MEASURED_CLEAN, _MEASURED_BROKEN = 4, 64


def check(setup: Setup) -> Iterator[Fault]:
    interval = setup.arguments.value("--stream-interval")
    if not (interval and interval.isdecimal() and setup.parser("tool") == "gemma4"):
        return
    if float(interval) > _MEASURED_CLEAN and setup.release.does("interval-breaks-calls"):
        yield Fault(
            error_if(float(interval) >= _MEASURED_BROKEN),
            interval,
            f"On {setup.release} a tool call that comes within one interval is lost or corrupted.",
            to_set(setup, "--stream-interval", "1"),
        )
