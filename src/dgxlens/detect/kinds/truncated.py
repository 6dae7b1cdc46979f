"""The reply was cut at the token limit.

Some vLLM releases close a call that the limit cut, and report `tool_calls` as if it were whole. So
a call that used up all the tokens counts too.
"""

import re

from dgxlens.detect.cause import OnAnyServer, Suspect
from dgxlens.detect.replies import evidence_at_end, parsed_choices, says_nothing, token_limit
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Request

KIND = "truncated"
LAYER = Layer.HARNESS
SUSPECTS: list[Suspect] = []
USUALLY: Cause = OnAnyServer(
    summary="The request's token limit, or what the prompt left of the context, was too small. "
    "Reasoning counts against it.",
    flag="max_tokens",
    fix="raise the limit, or shorten the history",
)

_AT_LEAST_A_TOKEN = re.compile(r"\w+|[^\w\s]+")
_FRAME_TOKENS = 3  # at least: two around a call, and one that ends the turn


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        if choice.finish_reason == "length" or _used_up(exchange, request, choice):
            part = "answer" if not choice.calls else "tool call"
            part = "reasoning" if choice.reasoning and says_nothing(choice) else part
            return Finding(
                kind=KIND,
                message=f"The token limit cut the reply in its {part}.",
                evidence=evidence_at_end(choice, index),
                signature=f"in the {part}",
            )
    return None


def _used_up(exchange: Exchange, request: Request, choice: Choice) -> bool:
    limit, reply = token_limit(request), exchange.reply
    if not (limit and reply and choice.calls and choice.finish_reason) or len(reply.choices) > 1:
        return False
    if reply.usage and reply.usage.completion:
        return reply.usage.completion == limit
    written = (f"{call.name} {call.arguments}" for call in choice.calls)
    said = " ".join((choice.reasoning, choice.content, *written))
    least = len(_AT_LEAST_A_TOKEN.findall(said)) + _FRAME_TOKENS
    return limit <= least <= limit * 1.25  # far more means that the server has no such limit
