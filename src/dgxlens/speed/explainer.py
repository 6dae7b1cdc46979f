"""Follows the traffic, and fills in each exchange's usage, timing and cache."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from dgxlens.detect.replies import was_served
from dgxlens.records import Api, Exchange, Finding, Outcome, TurnKind, Usage
from dgxlens.records.own import is_own
from dgxlens.records.speed import Cache, CacheCause
from dgxlens.speed import tokens
from dgxlens.speed.advice import Advice
from dgxlens.speed.prompts import Prompt, first_change, prompt_of
from dgxlens.speed.reuse import Reuse, Turn
from dgxlens.speed.timing import Arrivals, Pace
from dgxlens.wire.limits import IDLE_SECONDS

_MOST_BYTES = 48 * 2**20
_BYTES_A_MESSAGE = 256
_MOST_NAMES = 1000
_EMPTY_EVENTS = 2  # of a stream: its first, and the one that ends it
_ASIDES = (TurnKind.TITLE, TurnKind.COMPACTION)


@dataclass
class _Server:
    pace: Pace = field(default_factory=Pace)
    reuse: Reuse = field(default_factory=Reuse)


class _Kept(NamedTuple):
    turn: Turn
    before: Turn | None
    size: int  # of both, in bytes
    at: float


class Explainer:
    """Give it exchanges in the order in which they are recorded, each with its parent.

    It stores nothing. `recall` gives an earlier exchange by its id, for a conversation that it has
    forgotten.
    """

    def __init__(self, recall: Callable[[str], Exchange | None]) -> None:
        self._recall = recall
        self._server = lru_cache(_MOST_NAMES)(lambda _upstream: _Server())
        self._scale = lru_cache(_MOST_NAMES)(lambda *_names: tokens.Scale())
        self._advice, self._arrivals = Advice(), Arrivals()
        self._latest: dict[str, _Kept] = {}  # by conversation, the oldest first
        self._room = _MOST_BYTES
        # Small enough to outlive the prompts: `Turn.computed` and `Turn.outages`, by exchange.
        self._ends: dict[str, tuple[int, int]] = {}

    def explain(self, exchange: Exchange, events: int = 0) -> Finding | None:
        """`events` counts those of a stream that has no usage."""
        server: _Server = self._server(exchange.upstream)
        is_behind = self._arrivals.was_behind_an_open_one(exchange.id)
        if exchange.outcome is Outcome.FAILED and exchange.status in (502, 503):
            server.reuse.outages += 1
        left_waiting = exchange.status is None and exchange.outcome is Outcome.ABANDONED
        if exchange.probe or not (exchange.request and (was_served(exchange) or left_waiting)):
            return None
        last = self._turn_before(exchange)
        prompt = prompt_of(exchange, last.prompt if last else None)
        usage = exchange.usage = self._usage(exchange, prompt, last, events)
        turn = _turn_of(exchange, prompt, usage, last)
        server.reuse.note(turn.cached)
        change = first_change(last.prompt, prompt) if last else None
        cache = Cache(cause=CacheCause.NEW)
        if last:
            cache = server.reuse.cache_of(exchange, last, turn, change)
        computed = max(1, turn.tokens - round(turn.shared if turn.cached is None else turn.cached))
        written = usage.completion or 0
        timing = server.pace.timing_of(exchange, computed, written, is_behind=is_behind)
        exchange.timing = timing
        server.reuse.computed += computed + written
        if is_own(exchange.agent):  # probes and replays differ and repeat on purpose
            return None
        self._remember(exchange, last, turn, server.reuse)
        if cache.lost_tokens:
            lost_ms = timing.prefill_ms * min(1, cache.lost_tokens / computed)
            cache = replace(cache, lost_ms=round(lost_ms, 3))
        exchange.cache = cache
        return self._advice.on(exchange, cache, last, turn, change) if last else None

    def _usage(self, exchange: Exchange, prompt: Prompt, last: Turn | None, events: int) -> Usage:
        told, size = exchange.usage or Usage(), prompt.size
        of_the_model = self._scale(exchange.upstream, exchange.model)
        of_the_agent = self._scale(exchange.upstream, exchange.model, exchange.agent)
        if told.prompt is not None:
            of_the_model.learn(told.prompt, size)
            of_the_agent.learn(told.prompt, size)
            if told.completion is not None or not exchange.reply:
                return told
        factor = of_the_agent.factor(of_the_model.factor())
        stored = last.tokens if last and prompt.request.settings.get("previous_response_id") else 0
        choices = exchange.reply.choices if exchange.reply else ()
        written = factor * sum(map(tokens.in_choice, choices))
        # A stream has an event for each token, unless a parser or a busy server has joined some.
        has_calls = any(choice.calls for choice in choices)
        if not has_calls and written <= events - _EMPTY_EVENTS <= 2 * written:
            written = events - _EMPTY_EVENTS
        return replace(
            told,
            prompt=stored + round(factor * size) if told.prompt is None else told.prompt,
            completion=round(written) if told.completion is None else told.completion,
            estimated=True,
        )

    def _turn_before(self, exchange: Exchange) -> Turn | None:
        if is_own(exchange.agent) or (exchange.turn_kind in _ASIDES and not exchange.parent):
            return None
        kept = self._latest.get(exchange.conversation or "")
        last = kept.turn if kept else None
        if kept and kept.before and kept.before.id == exchange.parent:  # a retry, or a branch
            last = kept.before
        elif exchange.parent and not (last and last.id == exchange.parent):
            parent = self._recall(exchange.parent)
            if parent and parent.request and parent.usage and was_served(parent):
                last = _turn_of(parent, prompt_of(parent), parent.usage, None)
                last.computed, last.outages = self._ends.get(parent.id, (None, None))
        return last if last and last.server == (exchange.upstream, exchange.model) else None

    def _remember(self, exchange: Exchange, last: Turn | None, turn: Turn, reuse: Reuse) -> None:
        if not exchange.conversation or (exchange.turn_kind in _ASIDES and not exchange.parent):
            return
        turn.computed, turn.outages = self._ends[turn.id] = reuse.computed, reuse.outages
        self._ends.pop(exchange.parent or "", None)
        if len(self._ends) > 10 * _MOST_NAMES:
            del self._ends[next(iter(self._ends))]
        if replaced := self._latest.pop(exchange.conversation, None):
            self._room += replaced.size
        size = 2 * exchange.request_body.size + _BYTES_A_MESSAGE * (len(turn.prompt.sizes) + 8)
        self._latest[exchange.conversation] = _Kept(turn, last, size, now := time.monotonic())
        self._room -= size
        while self._latest:
            name, oldest = next(iter(self._latest.items()))
            if self._room >= 0 and oldest.at > now - IDLE_SECONDS:
                break
            self._room += self._latest.pop(name).size


def _turn_of(exchange: Exchange, prompt: Prompt, usage: Usage, last: Turn | None) -> Turn:
    cached, live = usage.cached, exchange.deployment
    # Older releases of vLLM leave a count of none out.
    is_asked = live and "--enable-prompt-tokens-details" in (live.arguments or ())
    has_told = last and last.cached is not None and last.deployment == live
    tells = has_told or (is_asked and prompt.request.api is Api.CHAT)
    if cached is None and tells and not usage.estimated:
        cached = 0
    return Turn(
        id=exchange.id,
        server=(exchange.upstream, exchange.model),
        deployment=live,
        kind=exchange.turn_kind,
        prompt=prompt,
        tokens=usage.prompt or 0,
        cached=cached,
        scale=(usage.prompt or 0) / max(1, prompt.size),
    )
