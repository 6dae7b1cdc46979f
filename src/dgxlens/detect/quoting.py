"""Tell a marker that is shown or talked about from one that leaked."""

import re
from bisect import bisect_right
from functools import cached_property

import msgspec

from dgxlens.records import Request

_QUOTED = re.compile(
    r"""
      (`{3,9}|~{3,9}) (?s:.*?) (?:\1|\Z)        # a fenced block, perhaps cut short
    | `[^`\n]+`                                 # inline code
    | (?<=[ (]) "[^"\n`]{1,200}" (?![\w|])      # a short quotation
    | ^>[ ] [^\n`]*                             # a quoted line
    | (?<=\n\n) (?: (?:[ ]{4}|\t) [ ]*+ (?![*+-][ ]|\d+\.) [^\n`]*+ \n? )++  # indented, not a list
    """,
    re.VERBOSE | re.MULTILINE,
)
TEMPLATE_CODE = re.compile(r"\{%-? ?[a-z]|\{\{-? ?[a-z'\"]")
_WORDS_BEFORE = re.compile(r"""(?:[^\s.!?] +|:\s+|(?<!\S)["'(*]+)\Z""")
_WORDS_AFTER = re.compile(r""" +[a-z(]|[,.;:)"'*\\](?![\w*])|\\""")


class Quotes:
    """The places in a text that are code or quotation: `offset in Quotes(text)`.

    The text is read at the first question, so a clean reply never pays for it.
    """

    def __init__(self, text: str) -> None:
        self._text = text

    def __contains__(self, offset: int) -> bool:
        return bisect_right(self._edges, offset) % 2 == 1

    @cached_property
    def _edges(self) -> list[int]:
        if _is_json(self._text):
            opening = len(self._text) - len(self._text.lstrip())
            return [opening + 1, len(self._text)]
        return [edge for quote in _QUOTED.finditer(self._text) for edge in quote.span()]


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def is_in_a_sentence(marker: re.Match[str]) -> bool:
    """Whether a marker stands where a word would, as in "wraps it in <think> tags"."""
    text, start = marker.string, marker.start()
    before = _WORDS_BEFORE.search(text, max(0, start - 4), start)
    return bool(before or _WORDS_AFTER.match(text, marker.end()))


def brought_up(request: Request, *patterns: re.Pattern[str]) -> bool:
    """Whether a prompt, a user or a tool wrote such text. This reads the whole history.

    The model's own turns do not count, or one leak would excuse all that follow it.
    """
    return any(
        pattern.search(message.content)
        for message in reversed(request.messages)
        if message.role != "assistant"
        for pattern in patterns
    )
