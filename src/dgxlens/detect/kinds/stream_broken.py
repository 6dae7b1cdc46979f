"""A stream had no `finish_reason`, had an error or an unreadable event, or was cut short.

It does not count when the client is the one that left.
"""

from dgxlens.detect.cause import Suspect
from dgxlens.detect.replies import ABORTED, evidence_at, evidence_at_end, was_served
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Outcome, Reply

KIND = "stream-broken"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY = Cause(
    summary="The engine failed or was restarted in mid-reply, a parser raised, or a gateway before "
    "the server dropped the last events.",
    fix="read the server's log at that time",
)


def find(exchange: Exchange) -> Finding | None:
    reply = exchange.reply or _unsent_stream(exchange)
    if not (reply and reply.streamed and was_served(exchange)):
        return None
    choices = reply.choices or (Choice(),)
    index = next((index for index, each in enumerate(choices) if not each.finish_reason), 0)
    evidence = evidence_at_end(choices[index], index)
    if reply.error:
        fault, evidence = "holds an error event", evidence_at(reply.error, field="error")
    elif exchange.outcome in (Outcome.ABANDONED, Outcome.REFUSED):  # the latter by a pause
        return None
    elif exchange.outcome is Outcome.INTERRUPTED and reply.cut_short:
        fault = "was cut short"
    elif not choices[index].finish_reason:
        fault = "has no finish_reason"
    elif any(choice.finish_reason in ABORTED for choice in choices):
        fault = "was aborted by the server"
    elif reply.unreadable_events:
        fault = "holds events that cannot be read"
    else:
        return None
    return Finding(kind=KIND, message=f"The stream {fault}.", evidence=evidence, signature=fault)


def _unsent_stream(exchange: Exchange) -> Reply | None:
    body, asked = exchange.response_body, exchange.request and exchange.request.stream
    return (
        Reply(streamed=True, cut_short=True) if asked and not (body.size or body.omitted) else None
    )
