"""Tell a marker that is shown or talked about from one that leaked."""

import re
from bisect import bisect_right
from functools import cached_property

import msgspec

from dgxlens.detect.markers import THOUGHT_CLOSERS
from dgxlens.known_clients.context import own_words
from dgxlens.records import Request

_QUOTED = re.compile(
    r"""
      (`{3,9}|~{3,9}) (?s:.*?) (?:\1|(?P<open>\Z))  # a fenced block, perhaps cut short
    | `[^`\n]+`                                 # inline code
    | (?<=[ (]) "[^"\n`]{1,200}" (?![\w|])      # a short quotation
    | (?P<line>^>[ ]) [^\n`]*                   # a quoted line
    | (?<=\n\n) (?: (?:[ ]{4}|\t) [ ]*+ (?![*+-][ ]|\d+\.) [^\n`]*+ \n? )++  # indented, not a list
    """,
    re.VERBOSE | re.MULTILINE,
)
TEMPLATE_CODE = re.compile(r"\{%-? ?[a-z]|\{\{-? ?[a-z'\"]")
_WORDS_BEFORE = re.compile(r"""(?:[^\s.!?] +|:\s+|(?<!\S)["'(*]+)\Z""")
_WORDS_AFTER = re.compile(r""" +[a-z(]|[,.;:)"'*\\](?![\w*])|\\""")

# Scripts that put no space beside a word: Thai, Lao, Burmese, Khmer, Japanese, Chinese, Korean.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3040-\u9fff\uac00-\ud7a3"
_WIDE_PUNCTUATION = r"\u3001\u3002\u300d\u300f\u201d\uff09\uff0c\uff1a\uff1b"  # that follows a word
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_BEFORE_AN_UNSPACED_WORD = re.compile(rf"[{_UNSPACED}\u3001\uff0c\uff1a]")
_AFTER_AN_UNSPACED_WORD = re.compile(f"[{_WIDE_PUNCTUATION}]")
_SENTENCE_SO_FAR = re.compile(rf"(?:[\w,] |[{_UNSPACED}])\Z")
_REST_OF_A_SENTENCE = re.compile(rf" [a-z(]|[,.;)](?!\S)| ?[{_UNSPACED}{_WIDE_PUNCTUATION}]")


class Quotes:
    """The places in a text that are code or quotation: `offset in Quotes(text)`.

    The text is read at the first question, so a clean reply never pays for it.
    """

    def __init__(self, text: str) -> None:
        self._text = text

    def __contains__(self, offset: int) -> bool:
        return bisect_right(self._edges, offset) % 2 == 1

    def is_left_open(self, offset: int) -> bool:
        """Whether a quoted place is in a fence that never closes, or trails a last quoted line."""
        if not self._quotes:
            return False
        quote = self._quotes[bisect_right(self._edges, offset) // 2]
        trails_a_line = self._last_paragraph < quote.end("line") < offset
        return trails_a_line or quote.start("open") >= 0

    @cached_property
    def _last_paragraph(self) -> int:
        return self._text.rstrip().rfind("\n\n")

    @cached_property
    def _quotes(self) -> list[re.Match[str]]:
        return [] if _is_json(self._text) else list(_QUOTED.finditer(self._text))

    @cached_property
    def _edges(self) -> list[int]:
        if not self._quotes and _is_json(self._text):
            opening = len(self._text) - len(self._text.lstrip())
            return [opening + 1, len(self._text)]
        return [edge for quote in self._quotes for edge in quote.span()]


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
    if before or _WORDS_AFTER.match(text, marker.end()):
        return True
    if _AFTER_AN_UNSPACED_WORD.match(text, marker.end()):
        return True
    # In such a script, a leaked thought's closer stands between two letters as well.
    return marker[0] not in THOUGHT_CLOSERS and bool(
        start
        and _BEFORE_AN_UNSPACED_WORD.match(text, start - 1)
        and _UNSPACED_LETTER.match(text, marker.end())
    )


def is_inside_a_sentence(text: str, start: int, end: int) -> bool:
    """Whether one sentence leads up to a stretch of text and goes on after it."""
    before = _SENTENCE_SO_FAR.search(text, max(0, start - 2), start)
    return bool(before and _REST_OF_A_SENTENCE.match(text, end))


def brought_up(request: Request, *patterns: re.Pattern[str]) -> bool:
    """Whether a prompt, a user or a tool wrote such text. This reads the whole history.

    The model's own turns do not count, or one leak would excuse all that follow it. Nor does a
    client's own context, which may quote them.
    """
    return any(
        pattern.search(own_words(message))
        for message in reversed(request.messages)
        if message.role != "assistant"
        for pattern in patterns
    )
