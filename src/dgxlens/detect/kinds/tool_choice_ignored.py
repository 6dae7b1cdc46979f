"""The reply has no call where `tool_choice` demands one, or has a call that it rules out."""

from typing import Any, NamedTuple

import msgspec

from dgxlens.detect.cause import Suspect
from dgxlens.detect.replies import brief, evidence_at, parsed_choices
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer

KIND = "tool-choice-ignored"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("parser-wrong-for-model", "--tool-call-parser", says="--tool-call-parser"),
    Suspect("tool-parser-missing", "--tool-call-parser"),
]
USUALLY = Cause(
    summary="The server did not hold the model to tool_choice. Some vLLM releases leave that to "
    "the prompt for some tool parsers.",
    flag="tool_choice",
    fix="try another vLLM release, and have the client check for the call that it needs",
)


class _Demand(NamedTuple):
    needs_a_call: bool = False
    allowed: frozenset[str] | None = None  # None allows any


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        asked = request.settings.get("tool_choice") or request.settings.get("toolConfig")
        if asked and (breach := _breach(_demand(asked), choice)):
            sent = msgspec.json.encode(asked).decode()
            return Finding(
                kind=KIND,
                message=f"tool_choice {breach}.",
                evidence=evidence_at(sent, field="tool_choice", choice=index),
                signature=breach,
            )
    return None


def _breach(demand: _Demand, choice: Choice) -> str | None:
    if demand.needs_a_call and not choice.calls and choice.finish_reason in ("stop", "tool_calls"):
        return "demands a call, and the reply makes none"
    for call in choice.calls if choice.finish_reason else ():
        if demand.allowed is not None and call.name not in demand.allowed:
            return f"rules out {brief(call.name)}, and the reply calls it"
    return None


def _demand(asked: Any) -> _Demand:
    match asked:
        case "none" | {"type": "none"}:
            return _Demand(allowed=frozenset())
        case "required" | "any" | {"type": "any"}:
            return _Demand(needs_a_call=True)
        case {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [_, *_] as names}}:
            return _Demand(needs_a_call=True, allowed=frozenset(map(str, names)))
        case {"functionCallingConfig": {"mode": str(mode)}}:
            return _demand(mode.lower())
        case {"allowed_tools": dict(listing)}:
            return _demand(listing)
        case {"tools": list(tools)}:
            return _Demand(asked.get("mode") == "required", frozenset(map(_name, tools)))
        case {"type": "function" | "tool"} if _name(asked):
            return _Demand(needs_a_call=True, allowed=frozenset([_name(asked)]))
    return _Demand()


def _name(tool: Any) -> str:
    match tool:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    return ""
