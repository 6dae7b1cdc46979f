"""Work through a list looks like circling: the same call, and often the same answer."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from dgxlens.detect.stuck.attempts import ToolAttempt

_MOST_TOKENS = 4  # of one item
_MOST_MENTIONS = 20  # that are tried, of one item in one message
_MOST_REWORDED = 0.25  # of a request that only crosses an item off
_SURROUNDINGS = 12  # characters

_TOKEN = re.compile(r"[\w@-]+(?:\.[\w@-]+)*")
_IDENTIFIER = re.compile(r"[\d._@]")
_BEFORE_AN_ITEM = re.compile(r"(?:[,:;\[\n*•-]|\d[.)]|\band|\bor|^)[ \"'`]*$")
_AFTER_AN_ITEM = re.compile(r"[ \"'`]*(?:[,;.\]\n(]|and\b|or\b|$)")
_NAME = r"[A-Z0-9]\w{0,30}(?:(?: [&-]| of| the)? [A-Z0-9]\w{0,30}){0,5}"
_NEIGHBOURS = re.compile(rf"\b(?=({_NAME})(?:,|,? and|,? or) ({_NAME}))")
_QUOTES = str.maketrans("", "", "'\"\N{RIGHT SINGLE QUOTATION MARK}")


class Item(Enum):
    LISTED = auto()  # the conversation had named it
    UNLISTED = auto()  # the next in a series, or else a guess


def new_item(
    attempt: ToolAttempt, earlier: Sequence[ToolAttempt], context: Sequence[str]
) -> Item | None:
    """Whether this is an earlier call again, aimed at something else."""
    earlier = [each for each in earlier if each.tool == attempt.tool]
    if not earlier:
        return None
    if attempt.targets and all(attempt.targets != each.targets for each in earlier):
        new = _unseen(" ".join(attempt.targets), earlier)[:_MOST_TOKENS]
        return Item.LISTED if _any_listed([" ".join(new), *new], context) else Item.UNLISTED
    new = _unseen(attempt.wording, earlier)
    if attempt.writes or not 0 < len(new) <= _MOST_TOKENS:
        return None
    if _any_listed([attempt.wording], context):
        return Item.LISTED
    if not any(_only_swaps(new, attempt, each) for each in earlier):
        return None
    identifiers = new if all(map(_IDENTIFIER.search, new)) else []
    if _any_listed([" ".join(new), *identifiers], context):
        return Item.LISTED
    return Item.UNLISTED if identifiers else None


def crosses_off(attempt: ToolAttempt, following: ToolAttempt) -> bool:
    """Whether "check A, B and C" is followed by "check B and C"."""
    added, dropped = following.words - attempt.words, attempt.words - following.words
    if not dropped or len(added) > _MOST_REWORDED * len(following.words):
        return False
    kept = following.wording.translate(_QUOTES)
    neighbours = _NEIGHBOURS.findall(attempt.wording.translate(_QUOTES))
    return any(first not in kept and second in kept for first, second in neighbours)


def _unseen(text: str, earlier: Sequence[ToolAttempt]) -> list[str]:
    known = set(_TOKEN.findall(" ".join(each.text for each in earlier)))
    return [token for token in dict.fromkeys(_TOKEN.findall(text)) if token not in known]


def _only_swaps(new: list[str], attempt: ToolAttempt, before: ToolAttempt) -> bool:
    """The new tokens replace a few old ones, and all else stands in the same order."""
    rest = [token for token in _TOKEN.findall(attempt.wording) if token not in new]
    old = _TOKEN.findall(before.wording)
    replaced = set(old) - set(rest)
    return 0 < len(replaced) <= _MOST_TOKENS and rest == [t for t in old if t not in replaced]


def _any_listed(items: Sequence[str], context: Sequence[str]) -> bool:
    return any(_is_listed(item, text) for item in set(items) - {""} for text in context)


def _is_listed(item: str, text: str) -> bool:
    """An id or a file's name may stand anywhere. Words and numbers must stand in an enumeration."""
    anywhere = " " not in item and not item.isdigit() and _IDENTIFIER.search(item)
    start = -1
    for _ in range(_MOST_MENTIONS):
        if (start := text.find(item, start + 1)) < 0:
            break
        end = start + len(item)
        before, after = text[max(0, start - _SURROUNDINGS) : start], text[end : end + _SURROUNDINGS]
        if before[-1:].isalnum() or after[:1].isalnum():
            continue
        if anywhere or (_BEFORE_AN_ITEM.search(before) and _AFTER_AN_ITEM.match(after)):
            return True
    return False
