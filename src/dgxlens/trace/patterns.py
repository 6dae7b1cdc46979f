"""Memory patterns: ours, and those of a user's file."""

import re
import tomllib
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from dgxlens.errors import UserError
from dgxlens.known_clients.table import MEMORY_PATTERNS

_EVERY_LINE = r"^[ \t]*(?:(?:[-*•]|\d+\.) +)?(\S.*)"

_Role = Literal["system", "developer", "user", "assistant", "tool"]
_Text = Annotated[str, Meta(min_length=1)]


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
