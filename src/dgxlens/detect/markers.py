"""The markers of every model family, compiled.

All families are looked for in every reply, because a served name need not say what the model is.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from dgxlens.records import Exchange
from dgxlens_lint.knowledge import Family, families, family_of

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

_family_of = lru_cache(maxsize=64)(family_of)
_LONGEST_MODEL_NAME = 300


def family_serving(exchange: Exchange) -> Family | None:
    """The deployed model's family or, where that is unknown, that of the name in the request."""
    deployed = exchange.deployment.model if exchange.deployment else None
    asked_for = exchange.request.model if exchange.request else ""
    return _family_of(deployed or "") or _family_of(asked_for[-_LONGEST_MODEL_NAME:])
