"""A request as the prefix cache sees it, and where two of them first differ."""

from collections.abc import Sequence
from itertools import compress, count, zip_longest
from operator import ne
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from dgxlens.detect.cause import family_serving
from dgxlens.records import Exchange, Message, Request, Tool
from dgxlens.records.speed import Difference
from dgxlens.speed import tokens
from dgxlens.wire.histories import longest_match

SYSTEM, TOOLS = "system", "tools"

_SWITCHES = ("chat_template_kwargs", "reasoning_effort", "cache_salt")  # which count from the top
_OF_A_DEFINITION = 0.95  # of its JSON, as templates write a tool
_AROUND = 90  # characters of a long line, on each side of its change
_encode = msgspec.json.encode


class Prompt(NamedTuple):
    """Sizes are in estimated tokens."""

    request: Request
    tools_first: bool  # its template writes them before the system prompt
    definitions: bytes  # the tools as JSON, whose order of keys some templates keep
    tools_size: float
    sizes: list[float]  # of each message
    kept: int  # the first message after the system prompt that the earlier prompt did not have

    @property
    def opening(self) -> int:
        """Where the dialogue begins."""
        return _opening(self.request.messages)

    @property
    def system(self) -> str:
        return self.request.messages[0].content if self.opening else ""

    @property
    def size(self) -> float:
        return self.tools_size + sum(self.sizes)

    def size_before(self, index: int) -> float:
        return self.tools_size + sum(self.sizes[:index])

    def last(self, role: str) -> int:
        """The index of that role's last message, or else the dialogue's first."""
        messages = self.request.messages
        indexes = reversed(range(len(messages)))
        return next((index for index in indexes if messages[index].role == role), self.opening)


class Change(NamedTuple):
    part: str
    shared: float  # the size of all that comes before it
    message: int = 0  # its index, if it is in one


def prompt_of(exchange: Exchange, earlier: Prompt | None = None) -> Prompt:
    """Only what the earlier prompt did not have is weighed."""
    request, family = exchange.request or Request(), family_serving(exchange)
    messages, definitions = request.messages, _encode(request.tools) if request.tools else b""
    kept = opening = _opening(messages)
    if earlier and earlier.opening == opening:
        unlike = map(ne, earlier.request.messages[opening:], messages[opening:])
        kept = next(compress(count(opening), unlike), min(len(messages), len(earlier.sizes)))
    if earlier and earlier.request.messages[: earlier.opening] == messages[:opening]:
        sizes = earlier.sizes[:opening]
    else:
        sizes = tokens.in_messages(messages[:opening])
    sizes += earlier.sizes[opening:kept] if earlier else []
    sizes += tokens.in_messages(messages[kept:])
    if earlier and earlier.definitions == definitions:
        tools_size = earlier.tools_size
    else:
        tools_size = _OF_A_DEFINITION * tokens.in_text(definitions.decode())
    return Prompt(
        request, bool(family and family.tools_first), definitions, tools_size, sizes, kept
    )


def first_change(earlier: Prompt, later: Prompt) -> Change | None:
    """In the template's order. None if the prompt only grew. `later` was made with `earlier`."""
    if _switches(earlier) != _switches(later):
        return Change(SYSTEM, 0)
    system_size = sum(later.sizes[: later.opening])
    if earlier.definitions != later.definitions and (
        later.tools_first or earlier.system == later.system
    ):
        share = _shared(earlier.definitions, later.definitions) / max(1, len(later.definitions))
        return Change(TOOLS, system_size * (not later.tools_first) + share * later.tools_size)
    if earlier.system != later.system:
        share = _shared(earlier.system, later.system) / max(1, len(later.system))
        return Change(SYSTEM, later.tools_size * later.tools_first + share * system_size)
    if later.request.settings.get("previous_response_id"):  # the server holds the history
        return None
    was, now, asked = earlier.request.messages, later.request.messages, later.last("user")
    for index in range(later.kept, min(len(was), len(now))):
        old, new = (_written(each[index], thoughts=index > asked) for each in (was, now))
        if old != new:
            share = _shared(old, new) / max(1, len(new))
            shared = later.size_before(index) + share * later.sizes[index]
            return Change(f"messages[{index}]", shared, index)
    return None


def difference(earlier: Prompt, later: Prompt, change: Change) -> Difference:
    """The change in words, with the line that holds it."""
    if _switches(earlier) != _switches(later):
        was, now = (_encode(_switches(each)).decode() for each in (earlier, later))
        return _in_lines("the template's switches", was, now)
    if change.part == TOOLS:
        return _in_tools(earlier.request.tools, later.request.tools)
    if change.part == SYSTEM:
        return _in_lines("the system prompt", earlier.system, later.system)
    old, new = (each.request.messages[change.message] for each in (earlier, later))
    thoughts = change.message > later.last("user")
    found = _in_lines(
        f"message {change.message + 1}", *(_written(each, thoughts=thoughts) for each in (old, new))
    )
    return replace(found, line=max(1, found.line - 1))  # the first line is its role


def _opening(messages: Sequence[Message]) -> int:
    return int(bool(messages) and messages[0].role in ("system", "developer"))


def _switches(prompt: Prompt) -> dict[str, object]:
    settings = prompt.request.settings
    return {name: settings[name] for name in _SWITCHES if settings.get(name)}


def _written(message: Message, *, thoughts: bool) -> str:
    """What templates make of it: no ids, no outer space, and arguments as they were parsed."""
    calls = (f"{call.name} {call.tidied()}" for call in message.calls)
    attached = (f"[{each.kind} {each.checksum}]" for each in message.attachments)
    said = message.reasoning.strip() * thoughts, message.content.strip(), *attached, *calls
    return "\n".join([f"[{message.role}]", *filter(None, said)])


def _in_tools(was: Sequence[Tool], now: Sequence[Tool]) -> Difference:
    names = [[tool.name for tool in tools] for tools in (was, now)]
    if names[0] != names[1]:
        where = "the order of the tools" if sorted(names[0]) == sorted(names[1]) else "the tools"
        return _in_lines(where, *map(", ".join, names))
    pairs = ((new.name, _encode(old), _encode(new)) for old, new in zip_longest(was, now))
    name, old, new = next(each for each in pairs if each[1] != each[2])
    return _in_lines(f"the tool {name[:60]}", old.decode(), new.decode())


def _in_lines(where: str, was: str, now: str) -> Difference:
    was, now = f"{was}\n", f"{now}\n"  # so that a line added at the end is the one that differs
    at = _shared(was, now)
    start = now.rfind("\n", 0, at) + 1
    if at - start > _AROUND:  # cut between words, so that no secret is cut in two
        start = now.rfind(" ", start, at - _AROUND) + 1 or start
    before, after = (_line_at(text, start, at) for text in (was, now))
    line = now.count("\n", 0, at) + 1
    return Difference(where=where, line=line, before=before, after=after, column=at - start)


def _line_at(text: str, start: int, at: int) -> str:
    ends = text.find("\n", at), text.find(" ", at + _AROUND), len(text)
    return text[start : min(end for end in ends if end >= 0)]


def _shared(one: str | bytes, other: str | bytes) -> int:
    """The length of what both start with."""
    most = min(len(one), len(other))
    return longest_match(most, lambda known, tried: one[known:tried] == other[known:tried])
