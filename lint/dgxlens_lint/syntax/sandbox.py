"""Jinja's sandbox, with a bound on how much work a template may do."""

import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

from jinja2 import Template
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

MOST_STEPS = 200_000
_MOST_REPEATS = 10_000


class RenderError(Exception):
    """A template raised, went past a limit, or reached for what the sandbox forbids."""


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        numbers = [abs(side) for side in (left, right) if isinstance(side, int | float)]
        if (operator == "**" or len(numbers) == 1) and max(numbers) > _MOST_REPEATS:
            raise RenderError("it computes a value that is too large")
        return super().call_binop(context, operator, left, right)


def render(template: Template, variables: Mapping[str, Any]) -> str:
    return bounded(lambda: template.render(variables))  # type: ignore[no-any-return]


def bounded(evaluate: Callable[[], Any]) -> Any:
    """Count the lines that templates execute, so that the limit is the same on every machine."""
    steps = 0

    def count(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal steps
        steps += 1
        if steps > MOST_STEPS:
            raise RenderError(f"it takes more than {MOST_STEPS:,} steps to render")
        return count if frame.f_code.co_filename == "<template>" else None

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        return evaluate()
    except Exception as error:  # A template can raise anything.
        raise RenderError(str(error) or type(error).__name__) from None
    finally:
        sys.settrace(tracer)
