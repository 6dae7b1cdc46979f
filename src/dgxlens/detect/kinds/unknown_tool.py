"""A call to a tool that is not among those that the request offers.

A request with no list at all is not judged: its tools are defined somewhere out of sight.
"""

from dgxlens.detect.cause import Suspect
from dgxlens.detect.markers import SPECIAL_TOKEN
from dgxlens.detect.replies import brief, evidence_at, parsed_choices
from dgxlens.records import Cause, Exchange, Finding, Layer

KIND = "unknown-tool"
LAYER = Layer.MODEL
SUSPECTS: list[Suspect] = []
USUALLY = Cause(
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
        offered = {tool.name for tool in request.tools} if choice.calls else set()
        for call in choice.calls if choice.finish_reason else choice.calls[:-1]:
            if offered and call.name and call.name not in offered:
                garbled = SPECIAL_TOKEN.search(call.name)
                return Finding(
                    kind=KIND,
                    message=f"The reply calls {brief(call.name)}, which was not offered.",
                    evidence=evidence_at(call.name, field="calls", choice=index),
                    cause=_GARBLED if garbled else None,
                    layer=Layer.HARNESS if garbled else None,
                    signature=brief(call.name),
                )
    return None
