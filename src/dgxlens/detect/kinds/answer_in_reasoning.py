"""The reply finished with reasoning, but with no content and no call."""

from dgxlens.detect.cause import (
    OnAnyServer,
    Suspect,
    cause_of,
    family_serving,
    linted_settings,
    thinks,
)
from dgxlens.detect.replies import demanded_format, evidence_at, parsed_choices, says_nothing
from dgxlens.records import Cause, Exchange, Finding, Layer, Request

KIND = "answer-in-reasoning"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("answer-taken-for-reasoning", "--reasoning-parser"),
    Suspect("thinking-switch-unset", "chat_template_kwargs", streamed=True),
    Suspect("parser-wrong-for-model", "--reasoning-parser", says="--reasoning-parser"),
]
USUALLY = Cause(
    summary="The reasoning parser waited for the end of a thought, and the model answered without "
    "one.",
    fix="if neither client nor server sets the thinking switch, set it in chat_template_kwargs",
)
LEFT_OPEN = Cause(
    summary="Thinking is on, and the model ended its turn without closing the thought, or the "
    "reasoning parser missed its end.",
    fix="if it is now and then, have the client ask again; if always, try another server release",
)

_SWITCHED_OFF = Cause(
    summary="Thinking is off, and the reasoning parser waited for the end of a thought even so.",
    flag="--reasoning-parser",
    fix="use the model's own reasoning parser, or none while thinking is off",
)
_ONLY_THOUGHT = OnAnyServer(
    summary="The model ended its turn inside its thought. It has no thinking switch to set.",
    fix="have the client ask again, and send earlier reasoning back with each tool result",
)
_FORMAT_IN_THOUGHT = Cause(
    summary="The answer's format was enforced from the first token, inside the thought.",
    flag="--structured-outputs-config",
    fix="take enable_in_reasoning out of the server's flags",
)


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        if choice.finish_reason == "stop" and says_nothing(choice) and choice.reasoning.strip():
            return Finding(
                kind=KIND,
                message="All of the reply is in its reasoning, so the client has no answer.",
                evidence=evidence_at(choice.reasoning, field="reasoning", choice=index),
                cause=_evident_cause(exchange, request, choice.reasoning),
            )
    return None


def _evident_cause(exchange: Exchange, request: Request, thought: str) -> Cause | None:
    """Where the thinking switch is not to blame."""
    if thought.lstrip()[0] in "{[" and demanded_format(request) is not None:
        return _FORMAT_IN_THOUGHT
    if (family := family_serving(exchange)) and family.reasoning_parser_is_automatic:
        return _ONLY_THOUGHT
    if is_on := thinks(exchange):
        return cause_of(exchange, SUSPECTS, LEFT_OPEN)
    if is_on is False and "chat_template_kwargs" in linted_settings(exchange):
        return cause_of(exchange, SUSPECTS, _SWITCHED_OFF)
    return None
