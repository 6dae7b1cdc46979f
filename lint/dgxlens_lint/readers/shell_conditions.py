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
_BEARS_ON_NO_OTHER_FLAG = re.compile(
    r"(?!.*(parser|tool|template|--config))\s*--[a-z].*", re.DOTALL
)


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


def merged(
    ends: list[dict[str, words.Value]], condition: Text, sigil: str = "$"
) -> dict[str, words.Value]:
    """The variables after ways that may each have been taken."""
    variables = {}
    for name in {name for end in ends for name in end}:
        values = [end.get(name) for end in ends]
        if None in values and re.search(rf"\$\{{?{re.escape(name)}\b", condition):
            # It tests whether the variable came from outside, and gives it a default.
            values = [value for value in values if value is not None]
        first = values[0]
        if first is not None and all(value is first or value == first for value in values):
            variables[name] = first
        else:
            variables[name] = _merged_value(
                values, condition.unknown(f"{sigil}{name} depends on this")
            )
    return variables


def _merged_value(values: list[words.Value | None], unknown: Text) -> words.Value:
    """Ways that only add flags leave the earlier ones known."""
    known = [value for value in values if value is not None]
    start = min(known, key=len)
    if len(known) < len(values) or any(value[: len(start)] != start for value in known):
        return unknown
    added = [value[len(start) :] for value in known if len(value) > len(start)]
    texts = [one if isinstance(one, Text) else joined(one, " ") for one in added]
    if isinstance(start, Text) and not all(
        re.match(r"\s" if start else r"\s*--", one) for one in texts
    ):
        return unknown
    if len(added) == 1 and _BEARS_ON_NO_OTHER_FLAG.fullmatch(texts[0]):
        return max(known, key=len)  # Checked as if given, it need not cast doubt on the rest.
    return [*start, unknown] if isinstance(start, list) else joined([start, unknown], " ")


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
