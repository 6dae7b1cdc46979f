"""The limits on sizes, counts and times, and what happens past each.

In limits.template, `{wire.limits.MAX_MESSAGES}` stands for that constant of dgxlens, and
`{lint.…}` for one of the linter's. It may be a field's default or have a `[key]`, and a `:bytes`
or a `:seconds` after it gives its unit.
"""

import inspect
import pkgutil
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec

_CONSTANT = re.compile(r"\{(lint\.)?([\w.]+)(?:\[(\w+)\])?(?::(bytes|seconds))?\}")
_UNITS = {
    "bytes": {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "KiB": 2**10, "bytes": 1},
    "seconds": {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1},
}


def text() -> str:
    return _CONSTANT.sub(_filled_in, Path(__file__).with_suffix(".template").read_text())


def _filled_in(found: re.Match[str]) -> str:
    of_the_linter, name, key, kind = found.groups()
    value = _value_of(f"{'dgxlens_lint' if of_the_linter else 'dgxlens'}.{name}")
    return spelt(value[key] if key else value, kind)


def _value_of(name: str) -> Any:
    value = pkgutil.resolve_name(name)
    if inspect.ismemberdescriptor(value):
        fields = msgspec.structs.fields(value.__objclass__)
        return next(field.default for field in fields if field.name == value.__name__)
    return value


def spelt(value: float | timedelta, kind: str | None) -> str:
    """In the largest unit that gives a whole number, so that nothing is rounded."""
    if isinstance(value, timedelta):
        value, kind = value.total_seconds(), "seconds"
    if kind is None:
        return f"{value:,.12g}"
    whole = (unit for unit, size in _UNITS[kind].items() if value % size == 0)
    unit = next(whole, kind)
    number = value / _UNITS[kind][unit]
    return f"{number:,.12g} {unit.removesuffix('s') if number == 1 else unit}"
