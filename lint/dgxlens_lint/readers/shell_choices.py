"""The other ways to call a script that chooses with `case "${1:-default}"`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dgxlens_lint.text import Text

_BEFORE_A_DEFAULT = re.compile(r"""\$\{(\w+):?[-=]["']?$""")


class Choice(NamedTuple):
    """Giving a variable or an argument this value takes a branch that its default does not."""

    name: str
    value: Text


def choices(subject: Text, patterns: Sequence[Text], body: str) -> Iterator[Choice]:
    """The choice of a branch that was passed by, if the subject is only a default."""
    if not (span := subject.span) or not patterns or patterns[0] == "*":
        return
    source, start, _ = span
    default = _BEFORE_A_DEFAULT.search(source.content[max(0, start - 100) : start])
    only_leaves = re.search(r"\bexit\b", body) and "vllm" not in body
    if default and not only_leaves:
        yield Choice(default[1], patterns[0])
