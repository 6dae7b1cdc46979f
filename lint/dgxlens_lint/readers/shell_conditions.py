"""Deciding a shell's conditions where that can be done, and merging its ways where it cannot."""

import fnmatch
import operator
import re
from collections.abc import Sequence

from dgxlens_lint.syntax import words
from dgxlens_lint.text import Text, joined

_COMPARISONS = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def test(text: Text, variables: words.Variables) -> bool | None:
    """`[ ... ]`, `[[ ... ]]` or `(( $# ))`; None if it cannot be decided."""
    if re.fullmatch(r"\(\(\s*\"?\$#\"?\s*(>\s*0\s*)?\)\)", text):
        return builtin([Text("getopts")], variables)
    return _holds(words.expand_operands(text, variables)[1:-1])


def builtin(argv: Sequence[Text], variables: words.Variables) -> bool | None:
    if argv[0] == "getopts":
        return None if variables["@"] else False
    return _holds(argv[1:]) if argv[0] == "test" else argv[0] == "true"


def matches(subject: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(subject, pattern) for pattern in patterns)


def merged(ends: list[dict[str, words.Value]], condition: Text) -> dict[str, words.Value]:
    """The variables after ways that may each have been taken."""
    variables = {}
    for name in {name for end in ends for name in end}:
        values = [end.get(name) for end in ends]
        if re.search(rf"\$\{{?{re.escape(name)}\b", condition):
            # It tests whether the variable came from outside, and gives it a default.
            values = [value for value in values if value is not None]
        first = values[0]
        if first is not None and all(value == first for value in values):
            variables[name] = first
        else:
            variables[name] = _shared_start(values, condition.unknown(f"${name} depends on this"))
    return variables


def _shared_start(values: list[words.Value | None], unknown: Text) -> words.Value:
    """Ways that only add flags leave the earlier ones known."""
    shortest = min((value or Text() for value in values), key=len)
    if not all(value is not None and value[: len(shortest)] == shortest for value in values):
        return unknown
    if isinstance(shortest, list):
        return [*shortest, unknown]
    only_adds = shortest and all(
        value and value[len(shortest) :][:1] in ("", " ") for value in values
    )
    return joined([shortest, unknown], " ") if only_adds else unknown


def _holds(argv: Sequence[Text]) -> bool | None:
    for joiners, decider in ((("||", "-o"), True), (("&&", "-a"), False)):
        if at := next((index for index, word in enumerate(argv) if word in joiners), 0):
            sides = _holds(argv[:at]), _holds(argv[at + 1 :])
            return decider if decider in sides else None if None in sides else not decider
    if argv[:1] == ["!"]:
        outcome = _holds(argv[1:])
        return None if outcome is None else not outcome
    if not all(word.is_known for word in argv):
        return None
    match argv:
        case [value] | ["-n", value]:
            return bool(value)
        case ["-z", value]:
            return not value
        case [left, "=" | "==" | "!=" as sign, right]:
            return (left == right or matches(left, [right])) is (sign != "!=")
        case [left, sign, right] if sign in _COMPARISONS and left.isdecimal() and right.isdecimal():
            return bool(_COMPARISONS[sign](float(left), float(right)))
    return None
