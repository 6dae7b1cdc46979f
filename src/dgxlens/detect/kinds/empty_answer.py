"""The reply finished with no content, no reasoning and no call.

It does not count where the request asks for audio or offers a built-in tool of the Responses API,
because the log does not decode such output.
"""

from dgxlens.detect.cause import Suspect
from dgxlens.detect.replies import evidence_at, parsed_choices, says_nothing
from dgxlens.known_clients.context import follows_a_tool
from dgxlens.records import Api, Cause, Exchange, Finding, Layer, Request

KIND = "empty-answer"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("stream-interval-breaks-calls", "--stream-interval", streamed=True),
    Suspect("parser-wrong-for-model", "--tool-call-parser", says="--tool-call-parser"),
]
USUALLY = Cause(
    summary="A parser swallowed output that it could not read, such as a misspelt call, or the "
    "model ended its turn at once.",
    fix="compare with the completion tokens: more than one or two means that a parser took them",
)

# Their output is of a form that the log does not decode.
_BUILT_IN_TOOLS = ("apply_patch", "computer", "image_generation", "local_shell", "mcp", "shell")


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        is_empty = says_nothing(choice) and not choice.reasoning.strip()
        if choice.finish_reason == "stop" and is_empty and not _may_answer_otherwise(request):
            return Finding(
                kind=KIND,
                message="The reply finished with no content, no reasoning and no call.",
                evidence=evidence_at(choice.finish_reason, field="finish_reason", choice=index),
                signature="after a tool result" if follows_a_tool(request) else "",
            )
    return None


def _may_answer_otherwise(request: Request) -> bool:
    bare = (tool.name for tool in request.tools if tool.parameters is None)
    built_in = request.api is Api.RESPONSES and any(n.startswith(_BUILT_IN_TOOLS) for n in bare)
    return built_in or "audio" in request.settings
