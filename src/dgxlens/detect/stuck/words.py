"""Text as words, less what changes by itself."""

import re

_UNSPACED = "\u3040-\u9fff"  # Japanese and Chinese, where each character stands for a word
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")
_ASCII_WORD = re.compile(r"[a-z0-9_]+")

FILLERS = frozenset(
    """a an and are as at be by can do for from how i if in is it me my of on or please
    that the their then this to what which will with you""".split()  # noqa: SIM905
)

_VOLATILE = re.compile(
    r"""\b(?:
        \d{4}-\d\d-\d\d[t ]\d\d:\d\d[\d:.,]*(?:z|[+-][\d:]+)?     # a time stamp
      | \d\d?:\d\d:\d\d[\d.,]*                                    # the time of day
      | 1[6-9]\d{8}(?:\d{3}|\.\d+)?\b                             # Unix time
      | (?:0x|(?=[0-9a-f]{0,40}[a-f])(?=[a-f]{0,40}\d))[0-9a-f]{8,64}\b   # a hash, an address
      | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}               # a UUID
      | (?:in|took|after)\ [\d.]{1,12}\ ?(?:[mµn]?s|seconds?)\b
      | (?:elapsed|took|duration|latency|uptime|wall\ time|attempts?|retry|try|pid)
        (?:_?[a-z]{1,8})?\W{1,4}[\d.]{1,12}[a-z]{0,2}
      | (?:score|relevance|similarity)\W{1,4}0\.\d+
      | (?:req|request|trace|call|correlation|chunk)[ _-]?id\W{1,4}[\w-]{1,64}
    )(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?""",
    re.VERBOSE,
)


def words_of(lower_case: str) -> list[str]:
    return (_ASCII_WORD if lower_case.isascii() else _WORD).findall(lower_case)


def steady(lower_case: str) -> str:
    """Without the clocks, counters and ids that make every answer look new."""
    return _VOLATILE.sub("", lower_case)


def ends(text: str, length: int) -> str:
    """At most this much of a text. Its news is mostly at the start or at the end."""
    half = length // 2
    return text if len(text) <= length else f"{text[:half]}\n{text[-half:]}"
