"""The first token, or the next one, did not come within the sidecar's `--stall-timeout`.

A long prompt takes time to read, so the first token gets one second more for each 4 KB of request.
A reply that is not streamed shows nothing until it is whole, so it gets five times the limit. A
stall after the first token is missed if a gateway sends keep-alives during it.
"""

from itertools import pairwise

from dgxlens.detect.cause import Suspect
from dgxlens.detect.context import Context
from dgxlens.detect.replies import evidence_at
from dgxlens.records import Cause, Exchange, Finding, Layer, Outcome

KIND = "stalled"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY = Cause(
    summary="The engine has locked up, or its queue or KV cache is full. Its /health may answer "
    "all the same. A client that stops reading looks alike.",
    fix="look at vLLM's waiting requests and throughput, and restart it if no token moves",
)

_PROMPT_BYTES_A_SECOND = 4000  # about a thousand tokens
_UNSTREAMED = 5  # times the limit


def find(exchange: Exchange, context: Context) -> Finding | None:
    limit, request = context.stall_seconds * 1000, exchange.request
    if exchange.duration_ms < limit or not request or exchange.outcome is Outcome.REFUSED:
        return None
    if exchange.response_body.omitted:
        return None
    streams = bool(exchange.reply.streamed if exchange.reply else request.stream)
    first = _first_token(exchange) if streams else None
    reading = exchange.request_body.size * 1000 / _PROMPT_BYTES_A_SECOND
    waited = exchange.duration_ms if first is None else first
    if waited >= reading + limit * (1 if streams else _UNSTREAMED):
        return _finding("first token" if streams else "reply", 0, waited)
    if first is None:
        return None
    times = [float(time) for time, _ in exchange.chunks if time >= first]
    if exchange.reply and exchange.reply.cut_short:
        times.append(exchange.duration_ms)
    pause = next(((a, b) for a, b in pairwise(times) if b - a >= limit), None)
    return _finding("next token", *pause) if pause else None


def _first_token(exchange: Exchange) -> float | None:
    """In a compressed stream a token's time is not known, and the first bytes stand in for it."""
    choices = exchange.reply.choices if exchange.reply else ()
    has_tokens = any(each.content or each.reasoning or each.calls for each in choices)
    if exchange.first_token_ms is None and has_tokens and exchange.chunks:
        return exchange.chunks[0][0]
    return exchange.first_token_ms


def _finding(awaited: str, since: float, until: float) -> Finding:
    silence = f"nothing from {since / 1000:.1f} s to {until / 1000:.1f} s"
    return Finding(
        kind=KIND,
        message=f"No {awaited} came for {(until - since) / 1000:,.0f} s.",
        evidence=evidence_at(silence, field="chunks"),
        signature=f"no {awaited}",
    )
