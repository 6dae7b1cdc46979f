"""A record's fields and an enum's members, with the comments that stand beside them."""

import inspect
import re
from enum import Enum

from tools.reference._markdown import table


def comments(record: type) -> dict[str, str]:
    found = re.findall(r"^    (\w+)(?::| =) .*?  # (.+)", inspect.getsource(record), re.MULTILINE)
    return {name: _as_sentence(comment) for name, comment in found}


def members(enum: type[Enum]) -> str:
    said = comments(enum)
    return table(("Value", "Meaning"), ((f"`{one.value}`", said[one.name]) for one in enum))


def _as_sentence(comment: str) -> str:
    return comment[0].upper() + comment[1:].removesuffix(".") + "."
