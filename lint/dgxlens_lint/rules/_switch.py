"""Telling that a key is meant as a thinking switch, whatever it is called."""

import re

from dgxlens_lint.rules._slips import is_slip
from dgxlens_lint.syntax.tree import Node

_WISHES = {
    **dict.fromkeys(("true", "on", "yes", "enabled", "1"), True),
    **dict.fromkeys(("false", "off", "no", "disabled", "0"), False),
}


def is_switch(key: str) -> bool:
    names = r"((enabled?|use)[-_]?)?(think(ing)?|reasoning)([-_]?(mode|enabled?))?"
    is_misspelt = any(
        is_slip(key, name) for name in ("enable_thinking", "thinking", "thinking_mode")
    )
    return is_misspelt or bool(re.fullmatch(names, key, re.IGNORECASE))


def wish(value: Node) -> bool | None:
    """Whether the value asks for thinking; None if it is no such request."""
    return _WISHES.get(str(value.value).lower())
