"""The response has a 2xx status, but a client cannot use it.

It is empty, unreadable or aborted, its answer breaks `response_format`, or its text is made of
token pieces that were not decoded. A body that is past the log's own limits, or was not recorded,
says nothing about the server and does not count.
"""

import re
from typing import Any

import msgspec

from dgxlens.detect.cause import Suspect
from dgxlens.detect.replies import (
    ABORTED,
    demanded_format,
    evidence_at,
    evidence_at_end,
    parsed_choices,
    was_served,
)
from dgxlens.detect.schema import first_breach
from dgxlens.records import Cause, Choice, Evidence, Exchange, Finding, Layer, Outcome, Request

KIND = "unusable-reply"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY = Cause(
    summary="The engine gave the request up, or a gateway before the server answered in its place.",
    fix="see the body with `dgxlens show ID --raw response`, and the server's log at that time",
)

_NOT_DECODED = Cause(
    summary="The server loaded a tokenizer that does not turn this model's tokens back into text.",
    flag="--tokenizer",
    fix="use the model's own tokenizer files, with the transformers release that its card names",
)
_NOT_HELD = Cause(
    summary="The server did not hold the model to the format. Some releases lose the grammar where "
    "a thought ends, or under speculative decoding.",
    flag="response_format",
    fix="try another vLLM release, and have the client check the answer before it uses it",
)
# A word with its leading space as BPE or SentencePiece spell that.
_TOKEN_PIECE = re.compile(r"[\u0120\u2581][^\W\d_]")
_LONGEST_READ = 2000

# The decoder's reasons that blame the body. Its others are limits of our own.
_GARBLED = ("it is not JSON", "it is not a JSON object", "it is not valid ", "too many of its ev")


def find(exchange: Exchange) -> Finding | None:
    ended_well = was_served(exchange) and exchange.outcome in (Outcome.OK, Outcome.WRONG)
    if not ended_well or exchange.response_body.omitted or _may_be_another_task(exchange):
        return None
    if exchange.reply is None:
        return _in_the_body(exchange)
    return _in_the_reply(exchange) or _in_the_answer(exchange)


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


def _in_the_answer(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        text = choice.content
        evidence = evidence_at(text, field="content", choice=index)
        if " " not in text.strip() and len(_TOKEN_PIECE.findall(text, 0, _LONGEST_READ)) >= 3:
            return _finding("has token pieces in place of spaces", evidence, _NOT_DECODED)
        schema = demanded_format(request)
        is_answer = choice.finish_reason == "stop" and text.strip() and not choice.calls
        if schema is not None and is_answer and (fault := _breach_of(schema, text)):
            return _finding(fault, evidence, _NOT_HELD)
    return None


def _breach_of(schema: dict[str, Any], text: str) -> str | None:
    try:
        breach = first_breach(msgspec.json.decode(text), schema)
    except (ValueError, RecursionError):
        return "is not the JSON that response_format demands"
    return "breaks the schema in response_format" if breach else None


def _finding(fault: str, evidence: Evidence, cause: Cause | None = None) -> Finding:
    message = f"The reply {fault}."
    return Finding(kind=KIND, message=message, evidence=evidence, cause=cause, signature=fault)
