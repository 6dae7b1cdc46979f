"""TOML as a tree. tomllib gives no places, so keys are looked up in the lines afterwards."""

import re
import tomllib
from typing import Any

from dgxlens_lint.syntax.tree import Node, Unreadable
from dgxlens_lint.text import Text

_PART = r"""[\w-]++|"[^"\n]*+"|'[^'\n]*+'"""
_KEY = rf"(?:{_PART})(?:[ \t]*+\.[ \t]*+(?:{_PART}))*+"
_LINE = re.compile(
    rf"^[ \t]*+(?:\[++[ \t]*+(?P<table>{_KEY})|(?P<key>{_KEY})[ \t]*+=[ \t]*+(?P<value>.*))",
    re.MULTILINE,
)

_Places = dict[tuple[str, ...], tuple[Text, Text]]
"""For each path of keys, its last key and what follows on that line."""


def document(text: Text) -> Node:
    try:
        values = tomllib.loads(str(text))
    except ValueError as error:
        raise Unreadable(text, f"it is not valid TOML: {error}") from None
    return _node(values, (), text[:1], _places(text))


def _places(text: Text) -> _Places:
    places: _Places = {}
    table: tuple[str, ...] = ()
    for line in _LINE.finditer(text):
        kind = "table" if line["table"] else "key"
        written = text[line.start(kind) : line.end(kind)]
        path = tuple(part.strip("\"'") for part in re.findall(_PART, written))
        if line["table"]:
            table = path
            places.setdefault(path, (written, written))
        else:
            places.setdefault(table + path, (written, text[line.start("value") : line.end()]))
    return places


def _node(value: Any, path: tuple[str, ...], at: Text, places: _Places) -> Node:
    if not isinstance(value, dict):
        return Node.of(at.decoded(value) if isinstance(value, str) else value, at)
    fields = {}
    for name, child in value.items():
        key, rest = places.get((*path, name), (at, at))
        fields[key.decoded(name)] = _node(child, (*path, name), rest, places)
    return Node(fields, at)
