"""A finished reply with reasoning, no content and no call."""

from dgxlens.detect.cause import Suspect, cause_of, linted_settings, thinks
from dgxlens.detect.replies import evidence_at, parsed_choices, says_nothing
from dgxlens.records import Cause, Exchange, Finding, Layer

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


def find(exchange: Exchange) -> Finding | None:
    for _, index, choice in parsed_choices(exchange):
        if choice.finish_reason == "stop" and says_nothing(choice) and choice.reasoning.strip():
            return Finding(
                kind=KIND,
                message="All of the reply is in its reasoning, so the client has no answer.",
                evidence=evidence_at(choice.reasoning, field="reasoning", choice=index),
                cause=_cause_despite_the_switch(exchange),
            )
    return None


def _cause_despite_the_switch(exchange: Exchange) -> Cause | None:
    if is_on := thinks(exchange):
        return cause_of(exchange, SUSPECTS, LEFT_OPEN)
    if is_on is False and "chat_template_kwargs" in linted_settings(exchange):
        return cause_of(exchange, SUSPECTS, _SWITCHED_OFF)
    return None
