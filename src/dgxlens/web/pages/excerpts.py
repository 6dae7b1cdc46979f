"""A text of any length ▶ as much of it as is good to read, with its marks in sight."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_CHARACTERS_A_LINE = 120
_AROUND_A_MARK = 240  # characters on each side
_NOT_WORTH_FOLDING = 160
_LONGEST_FOLD = 8000  # a longer stretch is a link away


class Mark(NamedTuple):
    start: int
    end: int
    finding: int | None = None  # its number on the page; None for what a search found
    token: bool = False  # a control token within the evidence


class Run(NamedTuple):
    """Characters under the same marks."""

    text: str
    begins: tuple[int, ...] = ()  # the findings whose evidence starts here
    style: str = ""  # evidence, token or found


class Stretch(NamedTuple):
    """Shown if it has runs, else folded if it has text, else only counted."""

    start: int
    length: int
    runs: tuple[Run, ...] = ()
    folded: str = ""


def excerpt(text: str, marks: Sequence[Mark] = (), lines: int = 12) -> list[Stretch]:
    """The first lines and what is around each mark. The stretches cover the whole text."""
    wanted = [(0, _end_of_lines(text, 0, lines, lines * _CHARACTERS_A_LINE))]
    for mark in marks:
        before = text[max(0, mark.start - _AROUND_A_MARK) : mark.start]
        start = mark.start - len("\n".join(before.split("\n")[-3:]))
        wanted.append((start, _end_of_lines(text, mark.end, 3, _AROUND_A_MARK)))
    stretches, position = [], 0
    for start, end in _joined(text, sorted(wanted)):
        if start > position:
            stretches.append(_hidden(text, position, start))
        if end > start:
            stretches.append(Stretch(start, end - start, tuple(runs(text, marks, start, end))))
        position = end
    if position < len(text):
        stretches.append(_hidden(text, position, len(text)))
    return stretches


def runs(text: str, marks: Sequence[Mark], start: int, end: int) -> Iterator[Run]:
    edges = {edge for mark in marks for edge in mark[:2] if start < edge < end}
    for left, right in pairwise(sorted({start, *edges, end})):
        over = [mark for mark in marks if mark.start <= left and right <= mark.end]
        begins = tuple(mark.finding for mark in over if mark.finding and mark.start == left)
        yield Run(text[left:right], begins, _style(over))


def _style(marks: list[Mark]) -> str:
    if any(mark.finding is None and not mark.token for mark in marks):
        return "found"
    if any(mark.token for mark in marks):
        return "token"
    return "evidence" if marks else ""


def _end_of_lines(text: str, start: int, lines: int, most: int) -> int:
    kept = "\n".join(text[start : start + most].split("\n")[:lines])
    if len(kept) == most and start + most < len(text):  # end on a word, if one ends nearby
        kept = kept[: space + 1] if (space := kept.rfind(" ", most - 40)) > 0 else kept
    end = start + len(kept)
    return end + text.startswith("\n", end)


def _joined(text: str, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    start, end = spans[0]
    for following, until in [*spans[1:], (len(text), len(text))]:
        if following - end > _NOT_WORTH_FOLDING or text.count("\n", end, following) > 3:
            yield start, end
            start = following
        end = max(end, until)
    yield start, end


def _hidden(text: str, start: int, end: int) -> Stretch:
    length = end - start
    return Stretch(start, length, folded=text[start:end] if length <= _LONGEST_FOLD else "")
