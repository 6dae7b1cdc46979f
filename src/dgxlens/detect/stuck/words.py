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
      | (?:process|tid)\W{1,3}\d{3,7}\b(?!\ of\b|/)        # a process id, not a count
      | \d{2,7}\ +(?=segmentation\ fault|aborted\ +[(.]|killed\ +[(./]|bus\ error|illegal\ instr)
      | (?:(?<=[a-z]\[)\d{2,7}(?=\]:\ )|(?<===)\d{2,7}(?===)|(?<=\(node:)\d+|(?<=/proc/)\d+)
      | (?:tmp(?!_|\d{8})(?=[a-z]{0,7}[\d_])\w{8}|tmp\.[a-z0-9]{10})\b     # a temp name
      | (?<=/)(?:pytest-|go-build)\d+
      | (?:score|relevance|similarity)\W{1,4}0\.\d+
      | (?:req|request|trace|call|correlation|chunk)[ _-]?id\W{1,4}[\w-]{1,64}
    )(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?""",
    re.VERBOSE,
)

# A field, in JSON or as `name=value`, whose value is a number with perhaps a unit of time.
_FIELD = re.compile(
    r"""(?<![\w.-])(?P<name>[A-Za-z][\w.-]{0,60}+)(?:\\*"|')?[ ]?[:=][ ]*(?:\\*"|')?
        -?\d[\d.]{0,20}+(?:e-\d+)?(?P<unit>[ ]?(?:[mµun]?s|m?secs?|(?:milli)?seconds)\b)?""",
    re.VERBOSE,
)
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_OF_TIME = re.compile(
    r"[mun]?s|[mun]?secs?|(?:milli|micro|nano)s|\w*seconds?|\w*time|timings?|elapsed|took|dur"
    r"|duration|latency|rtt|wall|age"
)
_STILL_TO_GO = {"eta", "remaining", "left", "lag", "behind"}  # falling, these are progress
_TIMINGS = re.compile(r'"(?:timings?|durations?|latenc(?:y|ies)|perf\w*)": ?\{[^{}]{0,2000}\}')

_TEMPORARY = re.compile(r"(?:/tmp/|\\temp\\+|/var/folders/\w+/\w+/t/)([\w.-]+)")


def words_of(lower_case: str) -> list[str]:
    return (_ASCII_WORD if lower_case.isascii() else _WORD).findall(lower_case)


def steady(lower_case: str) -> str:
    """Without the clocks, counters and ids that make every answer look new."""
    return _VOLATILE.sub("", lower_case)


def without_timings(text: str) -> tuple[str, tuple[str, ...]]:
    """Without the fields that say how long something took, by their names or units; and those."""
    timings: list[str] = []

    def take(field: re.Match[str]) -> str:
        if field.re is _FIELD:
            parts = [part.lower() for part in _NAME_PART.findall(field["name"])]
            is_time = field["unit"] or any(map(_OF_TIME.fullmatch, parts))
            if not is_time or not _STILL_TO_GO.isdisjoint(parts):
                return field[0]
        timings.append(field[0])
        return ""

    return _FIELD.sub(take, _TIMINGS.sub(take, text)), tuple(timings)


def without_temp_names(error: str, call: str) -> str:
    """Names in a temp directory are made up anew each time, unless the call named them."""
    return _TEMPORARY.sub(lambda path: path[0] if path[1] in call else "", error)


def ends(text: str, length: int) -> str:
    """At most this much of a text. Its news is mostly at the start or at the end."""
    half = length // 2
    return text if len(text) <= length else f"{text[:half]}\n{text[-half:]}"
