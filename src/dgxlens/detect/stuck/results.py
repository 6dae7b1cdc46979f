"""What came back."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from dgxlens.detect.stuck.attempts import Attempt
from dgxlens.detect.stuck.kinds import SHORT, Kind, kind_of
from dgxlens.detect.stuck.words import FILLERS, ends, steady, without_temp_names, words_of

_LONGEST_WEIGHED = 8000  # characters, for how much is new
_LONGEST_STEADIED = 32_000  # past this, a clock in the middle of a result counts as a change
_LONGEST_EXCERPT = 200


class Result(NamedTuple):
    kind: Kind
    short: bool
    digest: int  # equal if nothing changed but the order, and what `steady` leaves out
    gist: int  # equal also if they echo different calls
    pieces: Sequence[int]  # hashes of its words if it is short, else of its pairs of words
    excerpt: str

    def share_new(self, earlier: Iterable["Result"]) -> float:
        unseen = set(self.pieces)
        for result in earlier:
            unseen.difference_update(result.pieces)
        return len(unseen) / max(1, len(self.pieces))


def result_of(attempt: Attempt, text: str, *, offered: bool = True) -> Result:
    text = text.strip()
    kind, short = kind_of(attempt, text, offered=offered), len(text) <= SHORT
    lasting = steady(ends(text, _LONGEST_STEADIED).lower())
    if kind is Kind.ERROR:
        lasting = without_temp_names(lasting, attempt.text.lower())
    middle = text[_LONGEST_STEADIED // 2 : -_LONGEST_STEADIED // 2]
    words = words_of(ends(lasting, _LONGEST_WEIGHED))
    own_words = frozenset(words) - FILLERS - (attempt.words if attempt.tool else frozenset())
    if kind is Kind.NOTHING:  # however it is put
        own_words = frozenset()
    return Result(
        kind=kind,
        short=short,
        digest=hash((middle, *sorted(lasting.split()))),
        gist=hash(own_words),
        pieces=array("q", set(map(hash, own_words if short else pairwise(words)))),
        excerpt=text[:_LONGEST_EXCERPT],
    )
