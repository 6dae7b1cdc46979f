"""A finished reply with reasoning, no content and no call."""

from dgxlens.detect.cause import Suspect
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
    fix="set the thinking switch in chat_template_kwargs, so that parser and template agree",
)


def find(exchange: Exchange) -> Finding | None:
    for _, index, choice in parsed_choices(exchange):
        if choice.finish_reason == "stop" and says_nothing(choice) and choice.reasoning.strip():
            return Finding(
                kind=KIND,
                message="All of the reply is in its reasoning, so the client has no answer.",
                evidence=evidence_at(choice.reasoning, field="reasoning", choice=index),
            )
    return None
