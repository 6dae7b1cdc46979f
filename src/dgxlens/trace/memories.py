"""The memories in a context."""

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from dgxlens.records import Message
from dgxlens.trace.patterns import MemoryPattern

_REMEMBERED = 2048  # messages, most of which come again on every turn
_ESCAPED = re.compile(r"&(?:amp|lt|gt|quot|#39);")  # as OpenClaw writes them


class Memory(Struct, frozen=True, kw_only=True):
    source: str  # the name of the pattern that found it
    text: str

    def mentions(self, words: str) -> bool:
        return _plain(words) in _plain(self.text)


class MemoryFinder:
    def __init__(self, patterns: Sequence[MemoryPattern]) -> None:
        self._patterns = patterns
        self._in_message = lru_cache(maxsize=_REMEMBERED)(self._search)

    def memories_in(self, context: Sequence[Message]) -> list[Memory]:
        """In their order, and each text once."""
        tools: dict[str, str] = {}
        found: dict[str, Memory] = {}
        for message in context:
            tools.update((call.id, call.name) for call in message.calls)
            tool = tools.get(message.call_id, "") if message.role == "tool" else ""
            for memory in self._in_message(message.role, tool, message.content):
                found.setdefault(memory.text, memory)
        return list(found.values())

    def _search(self, role: str, tool: str, content: str) -> list[Memory]:
        content = content.replace("\r\n", "\n")
        return [
            Memory(source=pattern.name, text=_ESCAPED.sub(lambda it: html.unescape(it[0]), text))
            for pattern in self._patterns
            if (tool and pattern.tool.fullmatch(tool) if pattern.tool else role in pattern.roles)
            for block in _blocks(pattern, content)
            for text in filter(None, map(str.strip, _items(pattern, block)))
        ]


def _blocks(pattern: MemoryPattern, content: str) -> Iterator[str]:
    if pattern.start is None:
        yield content
        return
    position = 0
    while position < len(content) and (start := pattern.start.search(content, position)):
        if pattern.end is None:
            yield content[start.end() :]
            return
        if (end := pattern.end.search(content, start.end())) is None:
            return  # a prompt that only speaks of the tag
        yield content[start.end() : end.start()]
        position = max(end.start(), position + 1)


def _items(pattern: MemoryPattern, block: str) -> list[str]:
    if pattern.keys and block.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return list(_under(pattern.keys, msgspec.json.decode(block)))
    return [found[1 if pattern.item.groups else 0] or "" for found in pattern.item.finditer(block)]


def _under(keys: frozenset[str], value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _under(keys, each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from [each] if key in keys and isinstance(each, str) else _under(keys, each)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
