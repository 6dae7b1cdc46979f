"""The shape of `table.toml`, whose opening comment explains the signs."""

import tomllib
from importlib.resources import files
from typing import Any

import msgspec
from msgspec import Struct

from dgxlens.records import TurnKind

Sign = dict[str, str]  # places of an exchange, each with the expression that must be found there


class Wrapper(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool through which the model calls others, which the request does not list."""

    tool: str
    name_keys: tuple[str, ...]  # where its arguments name the real tool
    argument_keys: tuple[str, ...]  # and where they hold that tool's arguments
    discovery: tuple[str, ...] = ()  # tools whose results describe hidden tools
    catalogue: str = ""  # captures a complete list of hidden tools in the system prompt
    unlisted: str = ""  # in a call: the tool may exist although that list lacks it
    no_such_tool: str = ""  # how the program refuses a call
    bad_arguments: str = ""


class KnownClient(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    signs: tuple[Sign, ...]
    turns: dict[TurnKind, tuple[Sign, ...]] = {}
    status_line: tuple[str, ...] = ()  # how the line begins in which it says who it is
    probes: tuple[Sign, ...] = ()  # beside any request that is not a POST
    outranks_user: bool = False  # its name goes before the request's `user` and the key's agent
    library: bool = False  # any number of programs, each with tools of its own, share its name
    quoted_reply: str = ""  # how a summary or a title that names no agent quotes the replies
    context: tuple[str, str] | None = None  # the marks around text that the program adds
    wrapper: Wrapper | None = None
    passing_tools: frozenset[str] = frozenset()  # offered on some turns and not on others
    repeat_notice: str = ""  # what it answers in place of a result that it has given before
    memory: tuple[dict[str, Any], ...] = ()  # `dgxlens.trace.memories` reads these


class _Table(Struct, forbid_unknown_fields=True):
    client: tuple[KnownClient, ...]
    memory: tuple[dict[str, Any], ...]


_TABLE = msgspec.convert(
    tomllib.loads(files(__package__).joinpath("table.toml").read_text("utf-8")), _Table
)
CLIENTS = _TABLE.client
MEMORY_PATTERNS = [*(each for client in CLIENTS for each in client.memory), *_TABLE.memory]
