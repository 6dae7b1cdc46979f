"""A 2xx response that is no reply: an empty or foreign body, no choice, or an aborted one.

A body that is past the log's own limits, or was not recorded, says nothing about the server.
"""

from dgxlens.detect.cause import Suspect
from dgxlens.detect.replies import ABORTED, evidence_at, evidence_at_end, was_served
from dgxlens.records import Cause, Choice, Evidence, Exchange, Finding, Layer, Outcome, Request

KIND = "unusable-reply"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY = Cause(
    summary="The engine gave the request up, or a gateway before the server answered in its place.",
    fix="see the body with `dgxlens show ID --raw response`, and the server's log at that time",
)

# The decoder's reasons that blame the body. Its others are limits of our own.
_GARBLED = ("it is not JSON", "it is not a JSON object", "it is not valid ", "too many of its ev")


def find(exchange: Exchange) -> Finding | None:
    ended_well = was_served(exchange) and exchange.outcome in (Outcome.OK, Outcome.WRONG)
    if not ended_well or exchange.response_body.omitted or _may_be_another_task(exchange):
        return None
    return _in_the_reply(exchange) if exchange.reply else _in_the_body(exchange)


def _may_be_another_task(exchange: Exchange) -> bool:
    """/invocations also serves embeddings and scores."""
    has_messages = exchange.request and exchange.request.messages
    return exchange.path.rstrip("/").endswith("/invocations") and not has_messages


def _in_the_body(exchange: Exchange) -> Finding | None:
    body, request = exchange.response_body, exchange.request
    if body.undecoded:
        evidence = evidence_at(body.undecoded, field="body")
        return _finding("cannot be read", evidence) if body.undecoded.startswith(_GARBLED) else None
    if request and not request.stream and not body.size:  # an empty stream is a broken one
        return _finding("has no body", evidence_at("0 bytes", field="body"))
    return None


def _in_the_reply(exchange: Exchange) -> Finding | None:
    reply, request = exchange.reply, exchange.request or Request()
    if not reply or reply.streamed or reply.error:
        return None
    for index, choice in enumerate(reply.choices):
        if choice.finish_reason in ABORTED:
            return _finding("was aborted by the server", evidence_at_end(choice, index))
    is_fetched_later = request.settings.get("background") is True
    if all(choice == Choice() for choice in reply.choices) and not is_fetched_later:
        return _finding("holds no answer", evidence_at("no output", field="body"))
    return None


def _finding(fault: str, evidence: Evidence) -> Finding:
    return Finding(kind=KIND, message=f"The reply {fault}.", evidence=evidence, signature=fault)
