"""A control token stands in the content, the reasoning or a tool's name.

A special token, such as `<turn|>`, `<pad>` or anything shaped like `<|eot_id|>`, counts also as a
part of a leaked call or thought. A plain tag such as `</think>` counts only where it is part of
neither, as in an empty thought.
"""

import re
from collections.abc import Iterator

from dgxlens.detect.cause import Suspect
from dgxlens.detect.kinds import reasoning_leaked, tool_call_leaked
from dgxlens.detect.markers import SPECIAL_TOKEN, TAG
from dgxlens.detect.quoting import TEMPLATE_CODE, Quotes, brought_up, is_in_a_sentence
from dgxlens.detect.replies import evidence_at, parsed_choices, recent_question
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Request

KIND = "control-token-leaked"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("tool-calls-gated-on-reasoning", "--reasoning-parser", streamed=True),
    Suspect("thinking-switch-unset", "chat_template_kwargs", streamed=True),
    *(suspect for suspect in reasoning_leaked.SUSPECTS if suspect.flag != "skip_special_tokens"),
]
USUALLY = Cause(
    summary="No parser took the token out: one is missing, or the chat template is wrong.",
    fix="run `dgxlens lint` on the server's config",
)


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        for field, token in _leaks(exchange, request, choice):
            return Finding(
                kind=KIND,
                message=f"The control token {token[0]} reached the client in the {field}.",
                evidence=evidence_at(token.string, token.start(), field=field, choice=index),
                signature=f"{token[0]} in the {field}",
            )
    return None


def _leaks(
    exchange: Exchange, request: Request, choice: Choice
) -> Iterator[tuple[str, re.Match[str]]]:
    for call in choice.calls:
        if token := SPECIAL_TOKEN.search(call.name):
            yield "calls", token
    for field, text in (("content", choice.content), ("reasoning", choice.reasoning)):
        token = _in_use(SPECIAL_TOKEN, text)
        if token and not _was_asked_for(request, token):
            yield field, token
    if (tag := _in_use(TAG, choice.content)) and not (
        tool_call_leaked.find(exchange)
        or reasoning_leaked.find(exchange)
        or brought_up(request, TAG)
    ):
        yield "content", tag


def _in_use(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The first marker, unless the text is about markers: then only one stuck to its very end."""
    if not pattern.search(text) or TEMPLATE_CODE.search(text):
        return None
    quotes = Quotes(text)
    found = [marker for marker in pattern.finditer(text) if marker.start() not in quotes]
    if not found or not is_in_a_sentence(found[0]):
        return found[0] if found else None
    last = found[-1]
    ends_a_sentence = text.endswith((".", "!", "?"), 0, last.start())
    is_cut_off = text.endswith("...", 0, last.start())
    return last if ends_a_sentence and not is_cut_off and not text[last.end() :].strip() else None


def _was_asked_for(request: Request, token: re.Match[str]) -> bool:
    """At a reply's edge, only the question excuses it: an old leak may sit in a memory."""
    text = token.string
    if text[: token.start()].strip() and not text.rstrip().endswith(">"):
        return brought_up(request, re.compile(re.escape(token[0])))
    return bool(SPECIAL_TOKEN.search(recent_question(request)))
