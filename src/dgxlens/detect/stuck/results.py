"""What came back."""

from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from dgxlens.detect.stuck.attempts import ToolAttempt
from dgxlens.detect.stuck.kinds import SHORT, Kind, kind_of, output_of
from dgxlens.detect.stuck.words import (
    FILLERS,
    ends,
    steady,
    without_temp_names,
    without_timings,
    words_of,
)

_LONGEST_WEIGHED = 8000  # characters, for how much is new
_LONGEST_STEADIED = 32_000  # past this, a clock in the middle of a result counts as a change
_LARGEST_PARSED = 2**18
_LONGEST_EXCERPT = 200


class Result(NamedTuple):
    kind: Kind
    short: bool
    digest: int  # equal if nothing changed but the order, and what `steady` leaves out
    timings: int  # of the fields that give a time, which play no part in the others
    gist: int  # equal also if they echo different calls
    pieces: Sequence[int]  # hashes of its words if it is short, else of its pairs of words
    excerpt: str

    def share_new(self, earlier: Iterable["Result"]) -> float:
        unseen = set(self.pieces)
        for result in earlier:
            unseen.difference_update(result.pieces)
        return len(unseen) / max(1, len(self.pieces))


def result_of(attempt: ToolAttempt, text: str, *, offered: bool = True) -> Result:
    text, exited_well = output_of(text.strip()) if attempt.runs else (text.strip(), None)
    kind = kind_of(attempt, text, offered=offered, exited_well=exited_well)
    short = len(text) <= SHORT
    timed = _hits_in(text) if attempt.searches else text
    untimed, timings = without_timings(ends(timed, _LONGEST_STEADIED))
    lasting = steady(untimed.lower())
    if kind is Kind.ERROR:
        lasting = without_temp_names(lasting, attempt.text.lower())
    middle = timed[_LONGEST_STEADIED // 2 : -_LONGEST_STEADIED // 2]
    words = words_of(ends(lasting, _LONGEST_WEIGHED))
    own_words = frozenset(words) - FILLERS - (attempt.words if attempt.tool else frozenset())
    if kind is Kind.NOTHING:  # however it is put
        own_words = frozenset()
    return Result(
        kind=kind,
        short=short,
        digest=hash((middle, *sorted(lasting.split()))),
        timings=hash(timings),
        gist=hash(own_words),
        pieces=array("q", set(map(hash, own_words if short else pairwise(words)))),
        excerpt=text[:_LONGEST_EXCERPT],
    )


def _hits_in(text: str) -> str:
    """A search is judged by what it found. Numbers beside the list of hits are bookkeeping."""
    if text.startswith("{") and len(text) <= _LARGEST_PARSED:
        with suppress(ValueError, RecursionError):
            found = msgspec.json.decode(text)
            if any(isinstance(value, list) for value in found.values()):
                return msgspec.json.encode(_without_numbers(found)).decode()
    return text


def _without_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_numbers(each) for name, each in value.items()}
    return None if type(value) in (int, float) else value
