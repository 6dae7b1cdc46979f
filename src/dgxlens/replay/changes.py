"""Set or remove one field of a request."""

import copy
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from dgxlens.errors import UserError
from dgxlens.records.replay import Change
from dgxlens.wire.documents import Object, shallow
from dgxlens.wire.limits import Undecodable

_DEEPEST = 20
_MISSING = object()
_WORDS = {"true": True, "false": False, "null": None}


def setting_from(typed: str) -> Change:
    """FIELD=VALUE. The value is JSON, or else a string."""
    field, equals, given = typed.partition("=")
    if not equals:
        raise UserError("--set takes FIELD=VALUE, such as skip_special_tokens=false.")
    return Change(field=field.strip(), value=_value_of(given))


def described(change: Change) -> str:
    """As it is typed."""
    if change.remove:
        return f"--unset {change.field}"
    return f"--set {change.field}={json.dumps(change.value, ensure_ascii=False)}"


def apply(changes: Sequence[Change], document: Object) -> Object:
    changed = copy.deepcopy(document)
    for change in changes:
        if change.remove and _at(changed, _names_of(change)) is _MISSING:
            fields = ", ".join(name[:40] for name in list(changed)[:30])
            raise UserError(f"the request has no {change.field} to remove. It has: {fields}.")
        _make(change, changed)
    return changed


def holds(change: Change, document: Object) -> bool:
    """Whether a request is already as the change would make it."""
    found = _at(document, _names_of(change))
    if change.remove:
        return found is _MISSING
    return isinstance(found, bool) == isinstance(change.value, bool) and found == change.value


def _value_of(given: str) -> Any:
    # Python's False must not become a string, which a chat template takes for true.
    if (word := given.strip().lower()) in _WORDS:
        return _WORDS[word]
    with suppress(ValueError, RecursionError, Undecodable):
        return shallow(msgspec.json.decode(given))
    if given.lstrip().startswith(("{", "[", '"')):
        raise UserError(
            "the value of --set starts as JSON and is not. Put FIELD=VALUE in single quotes,"
            " and a string in double ones."
        )
    return given


def _names_of(change: Change) -> list[str]:
    names = change.field.split(".")
    if not all(names) or len(names) > _DEEPEST:
        raise UserError(
            f"{change.field[:80]!r} is not a field. Write it as temperature, or with dots as"
            " chat_template_kwargs.enable_thinking or messages.0.content."
        )
    return names


def _key_in(holder: Any, name: str) -> str | int | None:
    if isinstance(holder, dict):
        return name
    if isinstance(holder, list) and name.isascii() and name.isdigit() and len(name) < 10:
        return int(name) if int(name) < len(holder) else None
    return None


def _at(value: Any, names: Sequence[str]) -> Any:
    for name in names:
        key = _key_in(value, name)
        if key is None or (isinstance(value, dict) and key not in value):
            return _MISSING
        value = value[key]
    return value


def _make(change: Change, holder: Any) -> None:
    names = _names_of(change)
    for depth, name in enumerate(names):
        if (key := _key_in(holder, name)) is None:
            raise UserError(f"cannot set {change.field}: {'.'.join(names[:depth])} has no {name}.")
        if depth < len(names) - 1:
            if isinstance(holder, dict) and holder.get(key) is None:
                holder[key] = {}
            holder = holder[key]
        elif change.remove:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(change.value)
