"""The memories in a context, and those that a reply writes.

Patterns find them: ours, and those of a user's file.
"""

import html
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from dgxlens.errors import UserError
from dgxlens.known_clients.table import MEMORY_PATTERNS
from dgxlens.known_clients.wrappers import unwrapped, unwrapped_result
from dgxlens.records import Message
from dgxlens.trace.contexts import shared_start

_EVERY_LINE = r"^[ \t]*(?:(?:[-*•]|\d+\.) +)?(\S.*)"

_Role = Literal["system", "developer", "user", "assistant", "tool"]
_Text = Annotated[str, Meta(min_length=1)]

_REMEMBERED = 2048  # messages, most of which come again on every turn
_MOST_RESULTS = 256  # between a call and its own
_ESCAPED = re.compile(r"&(?:amp|lt|gt|quot|#39);")  # as OpenClaw writes them


class _Written(Struct, forbid_unknown_fields=True):
    name: _Text
    start: _Text | None = None
    end: _Text | None = None
    item: _Text = _EVERY_LINE
    skip: _Text | None = None
    only_if: _Text | None = None
    tool: _Text | None = None
    writes: bool = False
    keys: frozenset[str] = frozenset()
    roles: frozenset[_Role] = frozenset(("system", "developer", "user"))


class _File(Struct, forbid_unknown_fields=True):
    defaults: bool = True
    memory: list[_Written] = []


class MemoryPattern(NamedTuple):
    """Memories stand in a **block**: from `start` to `end`, or all of a message."""

    name: str
    start: re.Pattern[str] | None
    end: re.Pattern[str] | None
    item: re.Pattern[str]  # one memory of a block; its first group, if it has one
    skip: re.Pattern[str] | None  # what is taken out of a block first
    only_if: re.Pattern[str] | None  # what the message must hold
    tool: re.Pattern[str] | None  # look in this tool's results, and not in `roles`
    writes: bool  # look in the reply: in this tool's arguments, or else in its text
    keys: frozenset[str]  # of a block that is JSON: only the strings under these are read
    roles: frozenset[str]


def memory_patterns(toml: str = "") -> list[MemoryPattern]:
    """A user's come first, and replace ours of the same name."""
    given = _parsed(toml)
    written = given.memory
    if given.defaults:
        ours = msgspec.convert(MEMORY_PATTERNS, list[_Written])
        replaced = {each.name for each in written}
        written += [each for each in ours if each.name not in replaced]
    if not written:
        raise UserError("it turns the defaults off and has no [[memory]] table. Add one.")
    return list(map(_compiled, written))


def _parsed(toml: str) -> _File:
    try:
        return msgspec.convert(tomllib.loads(toml), _File)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"it is not TOML: {error}. Put patterns in 'single quotes'.") from None
    except msgspec.ValidationError as error:
        keys = ", ".join(_Written.__struct_fields__)
        raise UserError(f"{error}. A [[memory]] table has the keys {keys}.") from None


def _compiled(written: _Written) -> MemoryPattern:
    def expression(key: str) -> re.Pattern[str]:
        try:
            return re.compile(getattr(written, key), re.MULTILINE)
        except (re.error, RecursionError, OverflowError) as error:
            raise UserError(
                f"`{key}` of {written.name} is no regular expression: {error}."
            ) from None

    if not (written.start or written.tool or written.only_if or written.item != _EVERY_LINE):
        raise UserError(
            f"{written.name} would match every line. Give it `start`, `tool` or `item`."
        )
    return MemoryPattern(
        name=written.name,
        start=expression("start") if written.start else None,
        end=expression("end") if written.end else None,
        item=expression("item"),
        skip=expression("skip") if written.skip else None,
        only_if=expression("only_if") if written.only_if else None,
        tool=expression("tool") if written.tool else None,
        writes=written.writes,
        keys=written.keys,
        roles=written.roles,
    )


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
