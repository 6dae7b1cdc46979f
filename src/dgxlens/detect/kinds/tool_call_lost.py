"""The reply's `finish_reason` says that there are tool calls, and there are none."""

from dgxlens.detect.cause import Suspect
from dgxlens.detect.replies import evidence_at, parsed_choices
from dgxlens.records import Cause, Exchange, Finding, Layer

KIND = "tool-call-lost"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("stream-interval-breaks-calls", "--stream-interval", streamed=True),
    Suspect("parser-wrong-for-model", "--tool-call-parser", says="--tool-call-parser"),
]
USUALLY = Cause(
    summary="The tool parser dropped a call that it could not read, or tool_choice forced one and "
    "the model wrote prose.",
    fix="check that --tool-call-parser suits the model, and try a newer vLLM",
)


def find(exchange: Exchange) -> Finding | None:
    for _, index, choice in parsed_choices(exchange):
        if choice.finish_reason == "tool_calls" and not choice.calls:
            return Finding(
                kind=KIND,
                message="The reply says that it ends in tool calls, and holds none.",
                evidence=evidence_at(choice.finish_reason, field="finish_reason", choice=index),
                signature="with text" if choice.content.strip() else "with no text",
            )
    return None
