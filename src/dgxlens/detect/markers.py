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
STRIPPED_THOUGHTS = _each_of(text for markers in _ALL for text in markers.stripped_reasoning)
