"""Thinking should be on, by the deployment or the request, and this agent's replies have none.

A model may skip the thought on an easy turn, so it takes ten replies in a row.
"""

from dgxlens.detect.cause import OnAnyServer, Suspect, flags_are_known, linted_settings, thinks
from dgxlens.detect.context import Context
from dgxlens.detect.kinds import reasoning_leaked
from dgxlens.detect.replies import evidence_at, parsed_choices
from dgxlens.records import Cause, Exchange, Finding, Layer

KIND = "thinking-inactive"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("reasoning-parser-missing", "--reasoning-parser"),
    Suspect("template-ignores-switch", "--chat-template"),
    Suspect("parser-wrong-for-model", "--reasoning-parser", says="--reasoning-parser"),
    Suspect("special-tokens-stripped", "skip_special_tokens"),
]
USUALLY = Cause(
    summary="The switch does not reach the chat template, the template ignores it, or there is no "
    "reasoning parser.",
    fix="run `dgxlens lint` on the server's config together with the client's",
)

_NOT_ASKED_FOR = OnAnyServer(
    summary="This agent's requests turn thinking off, or lack the switch that turns it on.",
    flag="chat_template_kwargs",
    fix="mend the agent's settings or, if they are meant so, mute this kind for it",
)
_IN_A_ROW = 10


def find(exchange: Exchange, context: Context) -> Finding | None:
    habits = context.habits
    for request, index, choice in parsed_choices(exchange):
        if choice.reasoning.strip() or not _should_think(exchange):
            habits.replies_without_reasoning = 0
        elif choice.finish_reason and request.settings.get("include_reasoning") is not False:
            if reasoning_leaked.find(exchange):  # it thinks, and another kind says where
                return None
            habits.replies_without_reasoning = min(habits.replies_without_reasoning + 1, _IN_A_ROW)
            if habits.replies_without_reasoning == _IN_A_ROW:
                return Finding(
                    kind=KIND,
                    message=f"Thinking should be on, and this agent's last {_IN_A_ROW} replies "
                    "hold no reasoning.",
                    evidence=evidence_at(choice.content, field="content", choice=index),
                    cause=_NOT_ASKED_FOR if thinks(exchange) is False else None,
                )
        break  # the first choice speaks for the others
    return None


def _should_think(exchange: Exchange) -> bool:
    known = flags_are_known(exchange)
    if known and thinks(exchange, as_deployed=True):
        return True
    match linted_settings(exchange).get("chat_template_kwargs"):
        case {"enable_thinking": True} | {"thinking": True}:
            return thinks(exchange) is not False
    return known and bool(thinks(exchange))
