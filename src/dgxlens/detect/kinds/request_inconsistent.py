"""The request's own settings break a lint rule on this server.

For example, its thinking switch is misplaced, misnamed or not a boolean. A request that asks the
template to keep earlier thinking, and sends none back, counts too. What the server gets wrong
whatever a client sends does not count: `dgxlens lint` says that once.
"""

import msgspec

from dgxlens.detect.cause import OnAnyServer, Suspect, flags_are_known, lint, linted_settings
from dgxlens.detect.context import Context
from dgxlens.detect.replies import evidence_at, was_served
from dgxlens.records import Api, Cause, Exchange, Finding, Layer
from dgxlens.records.exchange import DEFAULT_UPSTREAM

KIND = "request-inconsistent"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY = Cause(summary="The client's settings do not suit the server.")

REASONING_DROPPED = OnAnyServer(
    summary="The client leaves the reasoning out of the history. A model that was trained with it "
    "there loses its plan, and may then write empty arguments.",
    flag="messages",
    fix="have the client send each reply's `reasoning` back",
)
_RECENT = 32  # messages

# These need no knowledge of the server's flags.
_OF_THE_REQUEST_ALONE = ("setting-misplaced", "switch-misnamed", "switch-not-boolean")
_STRIPPED = "special-tokens-stripped"


def _drops_reasoning(exchange: Exchange) -> bool:
    """The model thinks, is meant to see its earlier thoughts, and its last few turns have none."""
    request, reply = exchange.request, exchange.reply
    match request and request.settings.get("chat_template_kwargs"):
        case {"preserve_thinking": True} | {"clear_thinking": False} if request and reply:
            earlier = [each for each in request.messages[-_RECENT:] if each.role == "assistant"]
            kept = any(each.reasoning or "</think>" in each.content for each in earlier)
            return len(earlier) >= 3 and not kept and any(each.reasoning for each in reply.choices)
    return False


def find(exchange: Exchange, _: Context) -> Finding | None:
    request, known = exchange.request, flags_are_known(exchange)
    if not request or request.api is not Api.CHAT or not was_served(exchange):
        return None
    sent = linted_settings(exchange)
    if _drops_reasoning(exchange):
        return Finding(
            kind=KIND,
            message="The request asks the template to keep earlier thinking, and sends none back.",
            evidence=evidence_at(msgspec.json.encode(sent).decode(), field="settings"),
            cause=REASONING_DROPPED,
            signature="reasoning dropped",
        )
    if exchange.upstream != DEFAULT_UPSTREAM or not (sent or known):  # the rules are vLLM's
        return None
    anyway = {(found.rule, found.severity) for found in lint(exchange, as_deployed=True).findings}
    strips = sent.get("skip_special_tokens") is True
    for found in lint(exchange).findings:
        is_certain = found.rule in _OF_THE_REQUEST_ALONE or (found.rule == _STRIPPED and strips)
        if (found.rule, found.severity) in anyway:
            continue
        if is_certain or (known and found.severity == "error"):
            flag = "skip_special_tokens" if found.rule == _STRIPPED else "chat_template_kwargs"
            return Finding(
                kind=KIND,
                message=f"The request's thinking settings break the lint rule {found.rule}.",
                evidence=evidence_at(msgspec.json.encode(sent).decode(), field="settings"),
                cause=Cause(summary=found.message, flag=flag, rule=found.rule, fix=found.fix),
            )
    return None
