"""The markers of every model family, compiled.

All families are looked for in every reply, because a served name need not say what the model is.
"""

import re
from collections.abc import Iterable

from dgxlens_lint.knowledge import families

_ALL = [family.markers for family in families()]


def _any_of(literals: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(set(literals), key=lambda text: (-len(text), text))
    return re.compile("|".join(map(re.escape, longest_first)))


def _each_of(patterns: Iterable[str]) -> tuple[re.Pattern[str], ...]:
    return tuple(map(re.compile, dict.fromkeys(patterns)))


CALL = _any_of(text for markers in _ALL for text in markers.tool_call)
STRIPPED_CALLS = _each_of(text for markers in _ALL for text in markers.stripped_tool_call)

THOUGHT = _any_of(text for markers in _ALL for text in markers.reasoning)
THOUGHT_OPENERS = frozenset(text for markers in _ALL for text in markers.reasoning[::2])
THOUGHT_CLOSERS = frozenset(text for markers in _ALL for text in markers.reasoning[1::2])
STRIPPED_THOUGHTS = _each_of(text for markers in _ALL for text in markers.stripped_reasoning)

# The shapes of special tokens, so that those of a family with no entry are known too.
_SPECIAL_SHAPES = (
    r"<\|[\w\"]{1,40}\|?>|<\w{1,40}\|>"
    r"|</?\uff5c[\w\u2581\uff5c]{1,40}>"  # DeepSeek's bars are full-width
    r"|<(?:start_of_turn|end_of_turn|bos|eos|unused\d{1,4})>"
)
_CHANNELS = [text for markers in _ALL for text in markers.reasoning if text.startswith("<|")]
_CONTROL = _any_of([*_CHANNELS, *(text for markers in _ALL for text in markers.control)])
SPECIAL_TOKEN = re.compile(f"{_CONTROL.pattern}|{_SPECIAL_SHAPES}")

# Markers that read as ordinary tags, which a prompt may ask for: <think>, [TOOL_CALLS].
TAG = _any_of(
    text
    for markers in _ALL
    for text in (*markers.reasoning, *markers.tool_call)
    if text.endswith((">", "]", "[")) and not SPECIAL_TOKEN.match(text)
)

CALL_OPENER = _any_of(markers.tool_call[0] for markers in _ALL if len(markers.tool_call) > 1)
