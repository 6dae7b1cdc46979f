"""One token or phrase repeated to the very end of a reply, or of an open stream so far.

A long table, a rule of dashes and an array of zeros repeat too, but they end, or go on differently.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dgxlens.detect.cause import Suspect
from dgxlens.detect.repetition import Loop, loop_ending
from dgxlens.detect.replies import brief, evidence_at, recent_question
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Request

KIND = "token-flood"
LAYER = Layer.MODEL
SUSPECTS: list[Suspect] = []
USUALLY = Cause(
    summary="One token without end points to NaNs in the computation, from a kernel, a "
    "quantisation or concurrent load. A phrase points to greedy sampling or a JSON schema.",
    fix="send the request again alone; set max_tokens, and sample as the model's card says",
)


class _Least(NamedTuple):
    repeats: int
    long_repeats: int  # are enough if they fill _LONG characters


# By finish_reason. A reply that stopped by itself needs the most.
_LEAST = {"length": _Least(200, 8), None: _Least(400, 8), "stop": _Least(400, 20)}
_SHORTEST, _LONG, _SHORTEST_TABLE = 200, 1000, 20_000  # characters
_TABLE_ROW = re.compile(r"\n(?:\||[^\s,]{1,40}[\t,]\S)")
_ASKING = ("repeat", " times", " copies")
_FORBIDDING = re.compile(
    r"(?:\bnot|n['\u2019]?t|\bnever|\bno|\bavoid|\bwithout|(?<!t )(?<!never )\bstop)"
    r" (?:(?:ever|just|keep|to|need to) )?repeat[^.,;!?\n]*"
)
_COUNT = re.compile(r"(?<![\d,.])(\d[\d,]{0,11}) (?:times|copies)")


def find(exchange: Exchange) -> Finding | None:
    request = exchange.request or Request()
    for index, choice in enumerate(exchange.reply.choices if exchange.reply else ()):
        for field, text in texts_of(choice):
            loop = _loop_in(text) if len(text) >= _SHORTEST else None
            if loop and _is_endless(loop, choice) and not _was_asked_for(loop, request):
                unit = brief(loop.unit.strip()) or "white space"
                return Finding(
                    kind=KIND,
                    message=f"In the {field}, this comes {loop.repeats:,} times in a row: {unit}",
                    evidence=evidence_at(text, loop.start, field=field, choice=index),
                    signature=unit if len(unit.split()) == 1 or loop.unit.isspace() else "a phrase",
                )
    return None


def texts_of(choice: Choice) -> Iterator[tuple[str, str]]:
    yield "content", choice.content
    yield "reasoning", choice.reasoning
    if choice.calls:
        yield "calls", choice.calls[-1].arguments


def _loop_in(text: str) -> Loop | None:
    """White space floods in any mixture, as it does under a JSON schema."""
    words = text.rstrip()
    if len(text) - len(words) >= _SHORTEST:
        return Loop(len(words), " ", len(text) - len(words))
    return loop_ending(words)


def _is_endless(loop: Loop, choice: Choice) -> bool:
    if choice.finish_reason != "length" and _TABLE_ROW.search(loop.unit * 2):
        return not choice.finish_reason and loop.length >= _SHORTEST_TABLE
    least = _LEAST.get(choice.finish_reason, _LEAST["stop"])
    return loop.repeats >= (least.long_repeats if loop.length >= _LONG else least.repeats)


def _was_asked_for(loop: Loop, request: Request) -> bool:
    if request.settings.get("ignore_eos") is True:  # a load test makes the model ramble
        return True
    question, words = recent_question(request).lower(), loop.unit.lower().split()
    quoted = words and all(word.strip(".,") in question for word in words)
    wanted = _FORBIDDING.sub("", question)
    if not quoted or not any(phrase in wanted for phrase in _ASKING):
        return False
    counts = [int(count.replace(",", "")) for count in _COUNT.findall(wanted)]
    # What was to be repeated is no longer than the question, which bounds the reply.
    return not counts or loop.length <= max(counts) * len(question)
