"""What a rule yields, and the edits that it may offer with it."""

from collections.abc import Sequence
from typing import NamedTuple

from dgxlens_lint.findings import Edit, Severity
from dgxlens_lint.text import Text


class Fault(NamedTuple):
    severity: Severity
    at: Text
    message: str
    fix: str
    edit: Edit | None = None
    basis: str = ""


def error_if(is_certain: object) -> Severity:
    return "error" if is_certain else "warning"


def replace(text: Text, replacement: str) -> Edit | None:
    if not (span := text.span):
        return None
    source, start, end = span
    return Edit(source.path, start, end, replacement)


def remove(words: Sequence[Text], first: Text, count: int = 1) -> Edit | None:
    """Take out words, and with them what parts them from the next one or else the one before."""
    index = _index(words, first)
    if index is None:
        return None
    last = index + count - 1
    before, after = _gap(words, index - 1), _gap(words, last)
    start, end = first.span, words[last].span
    if not (start and end and start[0] is end[0]):
        return None
    if after and not (before and "\n" in after and "\n" not in before):
        return Edit(start[0].path, start[1], end[2] + len(after), "")
    return Edit(start[0].path, start[1] - len(before), end[2], "") if before else None


def insert_before(words: Sequence[Text], word: Text, *new: str) -> Edit | None:
    """Put in words, parted as their neighbours are: by a continuation, a comma, a list's dash."""
    index = _index(words, word)
    if index is None or not word.span:
        return None
    source, start, _ = word.span
    gap = _gap(words, index - 1) or _gap(words, index)
    return Edit(source.path, start, start, "".join(one + gap for one in new)) if gap else None


def _index(words: Sequence[Text], word: Text) -> int | None:
    origin = word.pieces[0]
    return next((index for index, one in enumerate(words) if one.pieces[0] == origin), None)


def _gap(words: Sequence[Text], index: int) -> str:
    """What is written between a word and the next, if that is only punctuation and even."""
    if not 0 <= index < len(words) - 1:
        return ""
    left, right = words[index].span, words[index + 1].span
    if not (left and right and left[0] is right[0]):
        return ""
    gap = left[0].content[left[2] : right[1]]
    is_even = gap.count('"') % 2 == gap.count("'") % 2 == 0
    return gap if is_even and not gap.strip(" \t\n\\,-\"'") else ""
