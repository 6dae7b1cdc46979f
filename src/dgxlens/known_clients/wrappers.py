"""See through a tool that stands for many, such as OpenClaw's `tool_call`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from dgxlens.known_clients.context import latest_first
from dgxlens.known_clients.senders import system_prompt
from dgxlens.known_clients.table import CLIENTS, Wrapper
from dgxlens.records import Request, Tool, ToolCall

WRAPPERS = [client.wrapper for client in CLIENTS if client.wrapper]
_WRAPPING_TOOLS = {wrapper.tool for wrapper in WRAPPERS}
_DISCOVERY = {tool for wrapper in WRAPPERS for tool in wrapper.discovery}
_LISTED = re.compile(r"(?m)^- ([\w.-]+)")
_ENVELOPE = re.compile(r'\s*\{\s*"tool":\s*\{')
_REFUSAL_WITHIN = 150  # characters; further in, a page or a file may only quote one


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that the model meant, or the very same object if it is not wrapped."""
    given = _json(call.arguments) if call.name in _WRAPPING_TOOLS else None
    if not isinstance(given, dict):
        return call
    wrappers = [each for each in WRAPPERS if each.tool == call.name]
    naming = [key for each in wrappers for key in each.name_keys if isinstance(given.get(key), str)]
    if not naming:
        return call
    name = given.pop(naming[0]).strip().rpartition(":")[2]  # an id may be SOURCE:OWNER:NAME
    nested = [given.pop(key) for each in wrappers for key in each.argument_keys if key in given]
    arguments = next(filter(None, nested), given)  # models also put them beside the name
    written = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return replace(call, name=name, arguments=written)


def unwrapped_result(text: str) -> str:
    """What the real tool answered, if a wrapper has put that in an envelope."""
    match _json(text) if _ENVELOPE.match(text) else None:
        case {"result": {"content": [_, *_] as parts}}:
            return "\n".join(map(_text_of, parts))
        case {"result": {"details": result} | result}:
            return result if isinstance(result, str) else msgspec.json.encode(result).decode()
    return text


def _text_of(part: Any) -> str:
    match part:
        case {"text": str(text)}:
            return text
        case {"type": str(kind)}:
            return f"[{kind}]"
    return ""


def tool_named(request: Request, name: str) -> Tool | None:
    """One that the request offers, in its list or behind a wrapper."""
    listed = next((tool for tool in request.tools if tool.name == name), None)
    if listed or not _offers_a_wrapper(request):
        return listed
    described = [tool for tool in _discovered(request) if tool.name == name]
    if described:
        return max(described, key=lambda tool: tool.parameters is not None)
    is_hidden = any(name in (_catalogue(each, request) or ()) for each in WRAPPERS)
    return Tool(name=name) if is_hidden else None


def offered_name(request: Request | None, call: ToolCall) -> str | None:
    """The called tool's name, or else its wrapper's. None if it is the model's own invention."""
    names = (unwrapped(call).name, call.name)
    return next((name for name in names if request and tool_named(request, name)), None)


def cannot_reach(request: Request, call: ToolCall) -> bool:
    """Whether the request shows for certain that a wrapped call names no tool."""
    meant = unwrapped(call)
    if meant is call or tool_named(request, meant.name):
        return False
    return any(
        _catalogue(wrapper, request) is not None and not re.search(wrapper.unlisted, call.arguments)
        for wrapper in WRAPPERS
    )


def refused_calls(
    request: Request, reason: Literal["no_such_tool", "bad_arguments"]
) -> Iterator[tuple[ToolCall, str]]:
    """Wrapped calls of the turn before that the program refused, each with its words."""
    results: dict[str, str] = {}
    for message in latest_first(request) if _offers_a_wrapper(request) else ():
        if message.role == "tool":
            if not _ENVELOPE.match(message.content):  # which shows that the tool ran
                results[message.call_id] = message.content
            continue
        for call in message.calls:
            said = results.get(call.id, "")
            refusals = (getattr(each, reason) for each in WRAPPERS if each.tool == call.name)
            for refusal in filter(None, refusals):
                if found := re.search(refusal, said[:_REFUSAL_WITHIN]):
                    yield call, said[found.start() :]
        return


def _offers_a_wrapper(request: Request) -> bool:
    return any(tool.name in _WRAPPING_TOOLS for tool in request.tools)


def _catalogue(wrapper: Wrapper, request: Request) -> list[str] | None:
    found = wrapper.catalogue and re.search(wrapper.catalogue, system_prompt(request))
    return _LISTED.findall(found[1]) if found else None


def _discovered(request: Request) -> Iterator[Tool]:
    asked: set[str] = set()
    for message in request.messages:
        if message.calls:
            asked = {call.id for call in message.calls if call.name in _DISCOVERY}
        elif message.call_id in asked and message.role == "tool":
            yield from _tools_in(_json(message.content))


def _tools_in(result: Any) -> Iterator[Tool]:
    waiting = [result]
    while waiting:
        match waiting.pop():
            case {"name": str(name)} as described:
                yield Tool(name=name, parameters=described.get("parameters"))
            case dict(members):
                waiting += members.values()
            case list(items):
                waiting += items


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    return None
