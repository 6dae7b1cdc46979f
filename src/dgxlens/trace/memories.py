"""The memories in a context, and those that a reply writes."""

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from dgxlens.known_clients.wrappers import unwrapped, unwrapped_result
from dgxlens.records import Message
from dgxlens.trace.contexts import shared_start
from dgxlens.trace.patterns import MemoryPattern

_REMEMBERED = 2048  # messages, most of which come again on every turn
_MOST_RESULTS = 256  # between a call and its own
_ESCAPED = re.compile(r"&(?:amp|lt|gt|quot|#39);")  # as OpenClaw writes them


class Memory(Struct, frozen=True, kw_only=True):
    source: str  # the name of the pattern that found it
    text: str

    def mentions(self, words: str) -> bool:
        return _plain(words) in _plain(self.text)


class MemoryFinder:
    def __init__(self, patterns: Sequence[MemoryPattern]) -> None:
        self._reading = [pattern for pattern in patterns if not pattern.writes]
        self._writing = [pattern for pattern in patterns if pattern.writes]
        self._in_message = lru_cache(maxsize=_REMEMBERED)(self._search)
        self._context: Sequence[Message] = ()  # the last one, and the memories of its messages
        self._found: list[tuple[int, list[Memory]]] = []

    def memories_in(self, context: Sequence[Message]) -> list[Memory]:
        """In their order, and each text once."""
        shared = shared_start(self._context, context)
        self._found = [(index, found) for index, found in self._found if index < shared]
        for index, message in enumerate(context[shared:], shared):
            tool = _tool_answering(context, index) if message.role == "tool" else ""
            if memories := self._in_message(message.role, tool, message.content):
                self._found.append((index, memories))
        self._context = context
        found: dict[str, Memory] = {}
        for memory in (memory for _, memories in self._found for memory in memories):
            found.setdefault(memory.text, memory)
        return list(found.values())

    def written_by(self, reply: Message | None, known: Sequence[Memory]) -> list[Memory]:
        """An agent that writes a whole file again does not write the `known` memories anew."""
        calls = map(unwrapped, reply.calls) if reply else ()
        said = [("", reply.content if reply else ""), *((c.name, c.arguments) for c in calls)]
        found = {
            memory.text: memory
            for tool, text in said
            for pattern in self._writing
            if (tool and pattern.tool.fullmatch(tool) if pattern.tool else not tool)
            for memory in _written_in(pattern, text)
        }
        old = {memory.text for memory in known}
        return [memory for text, memory in found.items() if text not in old]

    def _search(self, role: str, tool: str, content: str) -> list[Memory]:
        content = (unwrapped_result(content) if tool else content).replace("\r\n", "\n")
        return [
            memory
            for pattern in self._reading
            if (tool and pattern.tool.fullmatch(tool) if pattern.tool else role in pattern.roles)
            if pattern.only_if is None or pattern.only_if.search(content)
            for block in _blocks(pattern, content)
            for text in _texts(pattern, block)
            for memory in _items(pattern, text)
        ]


def _tool_answering(context: Sequence[Message], index: int) -> str:
    earlier = (context[each] for each in reversed(range(max(0, index - _MOST_RESULTS), index)))
    calls = (call for each in earlier for call in each.calls if call.id == context[index].call_id)
    return next((unwrapped(call).name for call in calls), "")


def _written_in(pattern: MemoryPattern, said: str) -> Iterator[Memory]:
    """Here the JSON is outside, as a call's arguments, and the blocks are in its values."""
    if pattern.only_if and not pattern.only_if.search(said):
        return
    texts = _texts(pattern, said)
    # An edit repeats the lines around its change, as the text to be replaced.
    replaced = _values(frozenset(("oldText", "old_text", "old_string")), said) or []
    kept = {memory for text in replaced for memory in _items(pattern, text)}
    for block in (block for text in texts for block in _blocks(pattern, text)):
        yield from (memory for memory in _items(pattern, block) if memory not in kept)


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


def _texts(pattern: MemoryPattern, block: str) -> list[str]:
    values = _values(pattern.keys, block) if pattern.keys else None
    return [block] if values is None else values


def _values(keys: frozenset[str], block: str) -> list[str] | None:
    """None if the block is not JSON. A model may put it in a code fence."""
    bare = block.strip().removeprefix("```json").strip("`\n")
    if bare.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return list(_under(keys, msgspec.json.decode(bare)))
    return None


def _under(keys: frozenset[str], value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _under(keys, each, key)
    elif isinstance(value, dict):
        for inner, each in value.items():
            yield from _under(keys, each, inner)
    elif isinstance(value, str) and key in keys:
        yield value


def _items(pattern: MemoryPattern, text: str) -> Iterator[Memory]:
    for found in pattern.item.finditer(pattern.skip.sub("", text) if pattern.skip else text):
        if item := (found[1 if pattern.item.groups else 0] or "").strip():
            unescaped = _ESCAPED.sub(lambda it: html.unescape(it[0]), item)
            yield Memory(source=pattern.name, text=unescaped)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
