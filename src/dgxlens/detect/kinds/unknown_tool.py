"""The reply calls a tool that is not among those that the request offers.

A request with no list at all is not judged, because its tools are defined somewhere out of sight.
Where a wrapper hides the list, the client's refusal gives the call away one turn later.
"""

from dgxlens.detect.cause import OnAnyServer, Suspect
from dgxlens.detect.markers import SPECIAL_TOKEN
from dgxlens.detect.replies import (
    brief,
    evidence_at,
    finish_message,
    finished_calls,
    parsed_choices,
    was_served,
)
from dgxlens.known_clients.wrappers import cannot_reach, refused_calls, tool_named, unwrapped
from dgxlens.records import Cause, Exchange, Finding, Layer, Request, ToolCall

KIND = "unknown-tool"
LAYER = Layer.MODEL
SUSPECTS: list[Suspect] = []
USUALLY: Cause = OnAnyServer(
    summary="The model made the name up, or took it from a prompt, a memory or an earlier turn "
    "that names a tool which is no longer offered.",
    flag="tools",
    fix="offer the tool, or take its name out of the agent's prompt and memories",
)

_GARBLED = Cause(
    summary="The tool parser took a control token for a part of the name.",
    flag="--tool-call-parser",
    fix="upgrade vLLM",
)


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        if choice.finish_reason == "unexpected_tool_call":
            return Finding(
                kind=KIND,
                message="The model called a tool that was not offered, and the server left it out.",
                evidence=evidence_at(finish_message(choice), field="finish_reason", choice=index),
                signature="left out by the server",
            )
        for call in finished_calls(choice):
            if _is_unknown(request, call):
                name = unwrapped(call).name
                garbled = SPECIAL_TOKEN.search(name)
                return Finding(
                    kind=KIND,
                    message=f"The reply calls {brief(name)}, which was not offered.",
                    evidence=evidence_at(name, field="calls", choice=index),
                    cause=_GARBLED if garbled else None,
                    layer=Layer.HARNESS if garbled else None,
                    signature=brief(name),
                )
    return _refused(exchange.request) if exchange.request and was_served(exchange) else None


def _is_unknown(request: Request, call: ToolCall) -> bool:
    if not request.tools or not call.name:
        return False
    return not tool_named(request, call.name) or cannot_reach(request, call)


def _refused(request: Request) -> Finding | None:
    for call, words in refused_calls(request, "no_such_tool"):
        if not _is_unknown(request, call):  # or else it was found a turn ago
            name = brief(unwrapped(call).name)
            return Finding(
                kind=KIND,
                message=f"The turn before called {name}, and the client has no such tool.",
                evidence=evidence_at(words, field="messages"),
                signature=name,
            )
    return None
