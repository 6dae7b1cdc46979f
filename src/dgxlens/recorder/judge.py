"""An exchange ▶ its findings and its outcome, as the recorder and a rescan both need them."""

import re
import sqlite3
from collections.abc import Callable, Container
from typing import Protocol

import msgspec
from msgspec.structs import replace

from dgxlens.detect import KINDS, Context, Habits, findings_in, spoil_the_reply, stuck
from dgxlens.detect.replies import was_served
from dgxlens.records import Exchange, Finding, Outcome
from dgxlens.records.own import is_own

ANSWERED = (Outcome.OK, Outcome.WRONG, Outcome.UNJUDGED)
_NO_HABITS = "{}"
# The routes on which a model writes a reply, also those that we cannot decode.
_OF_A_MODEL = re.compile(
    r"(?i)(?:/completions|/responses|/messages|/chat|/complete|/generate(?:_stream)?"
    r"|generateContent|rawPredict|/converse(?:-stream)?|/invoke[\w-]*|/interactions)/?\Z"
)


class HabitsByAgent(Protocol):
    def get(self, agent: str, /) -> str | None: ...
    def __setitem__(self, agent: str, habits: str, /) -> None: ...


class Judge:
    """Give it exchanges in the order in which they are recorded. `recall` finds an earlier one."""

    def __init__(
        self,
        recall: Callable[[str], Exchange | None],
        habits: HabitsByAgent,
        stall_seconds: float,
        on_error: Callable[[str, Exception], None],
    ) -> None:
        self._monitor = stuck.Monitor(recall)
        self._habits = habits
        self._stall_seconds = stall_seconds
        self._on_error = on_error

    def findings_in(self, exchange: Exchange, kinds: Container[str] = KINDS) -> tuple[Finding, ...]:
        if is_own(exchange.agent):  # probes and replays differ and repeat on purpose
            context = Context(stall_seconds=self._stall_seconds)
            return tuple(findings_in(exchange, self._on_error, context=context, kinds=kinds))
        known = self._habits.get(exchange.agent) or _NO_HABITS
        habits = msgspec.json.decode(known, type=Habits)
        context = Context(habits=habits, stall_seconds=self._stall_seconds)
        found = findings_in(exchange, self._on_error, context=context, kinds=kinds)
        if (learnt := msgspec.json.encode(habits).decode()) != known:
            self._habits[exchange.agent] = learnt
        return (*found, *(self._circling(exchange) if stuck.KIND in kinds else ()))

    def _circling(self, exchange: Exchange) -> list[Finding]:
        try:
            found = self._monitor.findings_in(exchange)
        except sqlite3.Error:
            raise  # the store is at fault, and not the monitor
        except Exception as error:
            self._on_error(stuck.KIND, error)
            return []
        return [replace(each, signature=each.signature or exchange.agent) for each in found]


def outcome_of(exchange: Exchange, *, checked: bool = True) -> Outcome:
    """Findings decide only among the whole replies. `checked` is false if a detector failed."""
    if exchange.outcome not in ANSWERED:
        return exchange.outcome
    if spoil_the_reply(exchange.findings):
        return Outcome.WRONG
    is_read = exchange.reply and exchange.reply.choices and not exchange.response_body.omitted
    is_due = was_served(exchange) and _asks_for_a_reply(exchange)
    return Outcome.UNJUDGED if is_due and not (is_read and checked) else Outcome.OK


def _asks_for_a_reply(exchange: Exchange) -> bool:
    return exchange.method == "POST" and _OF_A_MODEL.search(exchange.path) is not None


def ending_of(exchange: Exchange) -> tuple[Outcome, str | None]:
    """The outcome and the note of a reply that came to its end, before any finding counts."""
    reply = exchange.reply
    if (exchange.status or 0) >= 400 or (reply and reply.error and not reply.streamed):
        return Outcome.FAILED, None
    if reply and reply.error:
        return Outcome.INTERRUPTED, "the server sent an error in the stream"
    if reply and reply.cut_short and not any(choice.finish_reason for choice in reply.choices):
        return Outcome.INTERRUPTED, "the stream ended before the reply had finished"
    return Outcome.OK, None
