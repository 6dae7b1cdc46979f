"""Where in a text a search finds its phrase, so that a page can mark it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dgxlens.store.texts import COLOUR, folded, pattern_for, readings

_ONE_ESCAPE = re.compile(
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"  # a surrogate pair
    r'|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'
)

Span = tuple[int, int]


class _Edit(NamedTuple):
    """A stretch of a rewritten text, and the stretch that it was."""

    start: int
    end: int
    was_start: int
    was_end: int


def spans(words: str, text: str) -> list[Span]:
    """In order, and apart from each other. An escape or a letter is never cut in two."""
    found: list[Span] = []
    for start, end in sorted(_at_any_depth(words, text)) if folded(words) else ():
        if not found or start >= found[-1][1]:
            found.append((start, end))
    return found


def _at_any_depth(words: str, text: str) -> Iterator[Span]:
    pattern, outer = pattern_for(words), list[str]()
    for reading in readings(text):
        if found := [each.span() for each in pattern.finditer(folded(reading))]:
            found = _before(found, _folding(reading))
            for earlier in reversed(outer):
                found = _before(found, _undoing(earlier))
            yield from found
        outer.append(reading)


def _undoing(text: str) -> list[_Edit]:
    if COLOUR.search(text):
        return _edits(text, COLOUR, lambda _: 0)
    return _edits(text, _ONE_ESCAPE, lambda _: 1)


def _folding(text: str) -> list[_Edit]:
    longer = (re.escape(letter) for letter in set(text) if len(folded(letter)) > 1)
    changing = re.compile("|".join([r"\A\s+|\s\s+", *longer]))
    return _edits(text, changing, lambda it: len(folded(it[0])) or int(it.start() > 0))


def _edits(
    text: str, changing: re.Pattern[str], length_of: Callable[[re.Match[str]], int]
) -> list[_Edit]:
    edits = [_Edit(0, 0, 0, 0)]
    for found in changing.finditer(text):
        start = edits[-1].end + found.start() - edits[-1].was_end
        edits.append(_Edit(start, start + length_of(found), *found.span()))
    return edits


def _before(found: list[Span], edits: list[_Edit]) -> list[Span]:
    def source(offset: int) -> Span:
        """Of one character."""
        edit = edits[bisect_right(edits, offset, key=lambda edit: edit.start) - 1]
        past = edit.was_end + offset - edit.end
        return (edit.was_start, edit.was_end) if offset < edit.end else (past, past + 1)

    return [(source(start)[0], source(end - 1)[1]) for start, end in found]
