"""The reply repeats one token, phrase or call to its very end.

That takes hundreds of repeats of a short unit, or at least eight that fill 1,000 characters. The
same call eight times counts too, and so does a reply that was cut at the limit while it mixed a few
fragments in no order.

A long table, a rule of dashes and an array of zeros repeat too, but they end, or go on differently.
Repeats that the user asked for do not count, and nor do requests with `ignore_eos`. A loop in which
something changes, such as a counter, is missed.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from dgxlens.detect.cause import OnAnyServer, Suspect
from dgxlens.detect.replies import brief, demanded_format, evidence_at, recent_question
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Request

LONGEST_UNIT = 4000  # characters
_PROBE = 24
_MOST_TRIES = 16

KIND = "token-flood"
LAYER = Layer.MODEL
SUSPECTS: list[Suspect] = []
USUALLY = Cause(
    summary="Garbage on every request points to the wrong template, tokenizer or quantisation, and "
    "on a few to NaNs under concurrent load. A phrase points to greedy sampling.",
    fix="send a short request alone, and sample as the model's card says",
)

_HELD_TO_A_SCHEMA = OnAnyServer(
    summary="The model is held to a schema that it does not know how to end, such as a strict "
    "tool with no arguments.",
    flag="tools",
    fix="send the request without `strict` or `response_format`, or give the tool an argument",
)
_CALLS_WITHOUT_END = OnAnyServer(
    summary="The model does not end its turn after a call, and a client would run each copy.",
    flag="parallel_tool_calls",
    fix="send parallel_tool_calls false, and sample as the model's card says",
)


class Loop(NamedTuple):
    start: int
    unit: str  # as it stands at the start
    length: int  # from there to the text's end

    @property
    def repeats(self) -> int:
        return self.length // len(self.unit)


def loop_ending(text: str) -> Loop | None:
    """The longest stretch at the text's end that is one unit twice or more."""
    probe, before = text[-_PROBE:], len(text) - 1
    earliest, best = max(0, len(text) - _PROBE - LONGEST_UNIT), None
    for _ in range(_MOST_TRIES):  # the probe may also recur inside the unit
        found = text.rfind(probe, earliest, before)
        if found < 0:
            break
        period = len(text) - _PROBE - found
        length = _periodic_length(text, period)
        start = len(text) - length
        if length >= 2 * period and (best is None or length > best.length):
            best = Loop(start, text[start : start + period], length)
        if length > 2 * LONGEST_UNIT or start == 0:
            break
        before = min(found + _PROBE, start + period + _PROBE) - 1
    return best


def _periodic_length(text: str, period: int) -> int:
    """For how long the text's end equals what stands `period` characters before it."""
    end, step = len(text), _PROBE
    while step:
        begin = end - step
        if begin >= period and text[begin:end] == text[begin - period : end - period]:
            end, step = begin, step * 2
        else:
            step //= 2
    return len(text) - end + period


class _Least(NamedTuple):
    repeats: int
    long_repeats: int  # are enough if they fill _LONG characters


# By finish_reason. A reply that stopped by itself needs the most.
_LEAST = {"length": _Least(200, 8), None: _Least(400, 8), "stop": _Least(400, 20)}
_SHORTEST, _LONG, _SHORTEST_TABLE = 200, 1000, 20_000  # characters
_FEWEST_PAIRS, _SAME_CALLS = 60, 8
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
                    cause=_HELD_TO_A_SCHEMA if _has_a_schema(request, field) else None,
                    signature=unit if len(unit.split()) == 1 or loop.unit.isspace() else "a phrase",
                )
            if choice.finish_reason == "length" and _is_ragged(text) and not _is_load_test(request):
                return Finding(
                    kind=KIND,
                    message=f"In the {field}, a few fragments come again and again in no order.",
                    evidence=evidence_at(text, len(text) - _LONG, field=field, choice=index),
                    signature="fragments",
                )
        if finding := _repeated_call(choice, index):
            return finding
    return None


def _is_ragged(text: str) -> bool:
    """Prose, code and tables have hundreds of different pairs of characters, and bases only 16."""
    end = text[-_LONG:]
    pairs, letters = set(pairwise(end)), {each.lower() for each in end if each.isalpha()}
    is_data = sum(map(str.isalpha, end)) < len(end) / 2 or letters <= set("acgtun")
    is_flood = len(end) == _LONG and len(pairs) <= _FEWEST_PAIRS and not is_data
    return is_flood and not _TABLE_ROW.search(end) and _loop_is_short(text)


def _loop_is_short(text: str) -> bool:
    """A strict period is judged by its own rules, which know when it was asked for."""
    loop = loop_ending(text.rstrip())
    return loop is None or loop.length < _LONG / 2


def _repeated_call(choice: Choice, index: int) -> Finding | None:
    made = Counter((call.name, call.arguments) for call in choice.calls)
    for (name, arguments), count in made.most_common(1):
        if count >= _SAME_CALLS:
            return Finding(
                kind=KIND,
                message=f"The reply makes the same call to {brief(name)} {count:,} times.",
                evidence=evidence_at(arguments, field="calls", choice=index),
                cause=_CALLS_WITHOUT_END,
                signature="a call",
            )
    return None


def _has_a_schema(request: Request, field: str) -> bool:
    return field == "calls" or (field == "content" and demanded_format(request) is not None)


def _is_load_test(request: Request) -> bool:
    return request.settings.get("ignore_eos") is True  # which makes the model ramble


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
    if _is_load_test(request):
        return True
    question, words = recent_question(request).lower(), loop.unit.lower().split()
    quoted = words and all(word.strip(".,") in question for word in words)
    wanted = _FORBIDDING.sub("", question)
    if not quoted or not any(phrase in wanted for phrase in _ASKING):
        return False
    counts = [int(count.replace(",", "")) for count in _COUNT.findall(wanted)]
    # What was to be repeated is no longer than the question, which bounds the reply.
    return not counts or loop.length <= max(counts) * len(question)
