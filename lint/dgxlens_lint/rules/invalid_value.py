"""A flag has a value that it does not accept, so the server does not start.

Numbers, sizes and fixed choices are checked. Choices change between releases, so they are checked
only on a measured one.
"""

import re
from collections.abc import Iterator

from dgxlens_lint.knowledge.releases import Flag
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup

_SCRIPT = """\
pip install vllm==0.31.0
vllm serve meta-llama/Llama-3.1-8B-Instruct --dtype %s
"""
FAILS = _SCRIPT % "bf16"
PASSES = _SCRIPT % "bfloat16"


def check(setup: Setup) -> Iterator[Fault]:
    for given in setup.arguments.uses:
        flag = given.flag
        if flag.choices and not setup.release.is_measured:
            continue
        for value in given.values:
            if (
                value.is_known
                and "$" not in value
                and value not in flag.also
                and (wanted := _wanted(flag, value))
            ):
                yield Fault(
                    error_if(setup.is_modern or not value),
                    value,
                    f'{flag.name} does not accept "{value[:40]}", so vLLM will not start.',
                    f"give it {wanted}",
                )


def _wanted(flag: Flag, value: str) -> str | None:
    """What the flag takes, if the value is not that."""
    if flag.choices:
        spellings = {value, value.lower().replace("-", "_"), value.upper(), value or "None"}
        return None if spellings & set(flag.choices) else f"one of {', '.join(flag.choices)}"
    if flag.takes == "integer" and _number(int, value) is None:
        return "a whole number"
    if flag.takes == "size" and _number(int, value) is None:
        is_size = re.fullmatch(r"\d+[KMGT]|\d+(\.\d+)?[kmgt]", value.strip())
        return None if is_size or value.lower() in flag.also else "a size, such as 32768 or 32K"
    if flag.takes == "number":
        number = _number(float, value)
        if "--gpu-memory-utilization" in flag.names and not 0 < (number or 0) <= 1:
            return "a share from 0 to 1"
        return "a number" if number is None else None
    return None


def _number(kind: type[int] | type[float], value: str) -> float | None:
    try:
        return kind(value)
    except ValueError:
        return None
