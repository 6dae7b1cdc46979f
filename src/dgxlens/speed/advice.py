"""An agent keeps losing the prefix cache at one place.

It takes two losses of 500 tokens or more within a day, and compactions and restarts do not count.
This is only advice: it raises no alert and spends no budget.

Most often the client changes an early part of its prompt. The finding then names the place and what
to do about it. Otherwise the cause is in the server.
"""

from datetime import datetime, timedelta
from operator import itemgetter

from msgspec.structs import replace

from dgxlens.known_clients.context import is_context
from dgxlens.records import Cause, Evidence, Exchange, Finding, Layer, TurnKind
from dgxlens.records.exchange import DEFAULT_UPSTREAM
from dgxlens.records.finding import CACHE_MISSED
from dgxlens.records.phrases import took
from dgxlens.records.speed import Cache, Reason
from dgxlens.speed.prompts import SYSTEM, TOOLS, Change, difference
from dgxlens.speed.reuse import RETENTION, Turn

_LEAST_LOSS = 500  # tokens
_AGAIN_WITHIN = timedelta(days=1)
_COMPACTED = 0.7  # a history that shrinks below this share was summarized
_MOST_PLACES = 10_000
_LONGEST_EVIDENCE = 300

_OF_THE_SERVER = {
    Reason.CACHING_OFF: Cause(
        summary="The server reuses nothing, although the prompt only grows.",
        flag="--enable-prefix-caching",
        fix="start vLLM with --enable-prefix-caching, or restart it if it has the flag",
    ),
    Reason.EVICTED: Cause(
        summary="Other requests push the conversation out of the cache between its turns.",
        flag="--gpu-memory-utilization",
        fix="give the cache more room, with --kv-cache-dtype fp8 or a higher"
        " --gpu-memory-utilization, or have the agents compact sooner",
    ),
    Reason.SLIDING_WINDOW: Cause(
        summary="The model has sliding windows or recurrent layers, and vLLM keeps few places from"
        " which it can resume those. So a late change also loses much of what came before it.",
        flag=RETENTION,
        fix=f"start vLLM with `{RETENTION} None`",
    ),
    Reason.TEMPLATE: Cause(
        summary="The chat template writes the history anew, as when it drops earlier thinking.",
        flag="chat_template_kwargs",
        fix="send preserve_thinking: true (for GLM, clear_thinking: false) in"
        " chat_template_kwargs, if the template has that switch",
    ),
    None: Cause(
        summary="The server computes again a prompt that only grew, and the log does not show why.",
        fix="look in vLLM's log for restarts and preemptions, and for other clients",
    ),
}
_FIXES = {
    "the template's switches": "send the same switches on every turn",
    "the order of the tools": "sort the tools, so that they come in one order",
    "the tools": "offer the same tools on every turn",
}


class Advice:
    def __init__(self) -> None:
        self._last_losses: dict[tuple[str, str], datetime] = {}  # by agent and place

    def on(
        self, exchange: Exchange, cache: Cache, last: Turn, turn: Turn, change: Change | None
    ) -> Finding | None:
        if cache.lost_tokens < _LEAST_LOSS or _is_a_one_off(cache, last, turn, change):
            return None
        by_the_server = turn.shared - (turn.cached or 0) if cache.reason or not change else 0
        blamed = []
        if by_the_server >= _LEAST_LOSS / 2 and exchange.upstream == DEFAULT_UPSTREAM:
            blamed.append((by_the_server, _of_the_server(cache.reason)))
        if change and (by_the_client := cache.lost_tokens - by_the_server) >= _LEAST_LOSS / 2:
            blamed.append((by_the_client, _of_the_client(last, turn, change)))
        repeated = [each for each in blamed if self._is_again(exchange, each[1].signature)]
        if not repeated:
            return None
        _, finding = max(repeated, key=itemgetter(0))
        cost = f"That cost about {cache.lost_tokens:,} tokens and {took(cache.lost_ms)}."
        return replace(finding, message=f"{finding.message} {cost}", layer=Layer.HARNESS)

    def _is_again(self, exchange: Exchange, place: str) -> bool:
        before = self._last_losses.pop((exchange.agent, place), None)
        if len(self._last_losses) >= _MOST_PLACES:
            del self._last_losses[next(iter(self._last_losses))]
        self._last_losses[exchange.agent, place] = exchange.started_at
        return before is not None and exchange.started_at - before < _AGAIN_WITHIN


def _is_a_one_off(cache: Cache, last: Turn, turn: Turn, change: Change | None) -> bool:
    was, now = (len(each.prompt.sizes) for each in (last, turn))
    has_shrunk = change is not None and now < _COMPACTED * was
    is_compaction = has_shrunk or TurnKind.COMPACTION in (last.kind, turn.kind)
    return is_compaction or cache.reason is Reason.RESTARTED


def _of_the_server(reason: Reason | None) -> Finding:
    return Finding(
        kind=CACHE_MISSED,
        message="The server computed again what had not changed.",
        cause=_OF_THE_SERVER[reason],
        signature=reason.replace("-", " ") if reason else "not reused",
    )


def _of_the_client(last: Turn, turn: Turn, change: Change) -> Finding:
    found = difference(last.prompt, turn.prompt, change)
    place, fix = found.where, _FIXES.get(found.where)
    if change.part == TOOLS:
        fix = fix or "keep its description and its parameters the same, in one order"
    elif change.part == SYSTEM and not fix:
        is_last = found.line > last.prompt.system.count("\n") > 0  # as it grows, its number moves
        place = f"{'the end' if is_last else f'line {found.line}'} of the system prompt"
        fix = "keep this line the same, or move it into the newest message"
        if TurnKind.HEARTBEAT in (last.kind, turn.kind) and last.kind is not turn.kind:
            fix = "give heartbeats a session of their own (in OpenClaw, `isolatedSession: true`)"
    elif not fix:
        place, fix = _in_the_history(last, turn, change.message)
    is_gone = (
        found.before and change.part == SYSTEM and found.after in last.prompt.system.split("\n")
    )
    quoted = found.before if is_gone or not found.after else found.after
    is_quotable = " " in quoted and len(quoted) <= _LONGEST_EVIDENCE
    return Finding(
        kind=CACHE_MISSED,
        message=f"The client changed {place} again.",
        evidence=Evidence(text=quoted, field="messages") if is_quotable else None,
        cause=Cause(summary="The server can reuse a prompt only up to its first change.", fix=fix),
        signature=place,
    )


def _in_the_history(last: Turn, turn: Turn, index: int) -> tuple[str, str]:
    was, now = last.prompt.request.messages, turn.prompt.request.messages
    if now[index] in was[index + 1 :] and was[index] not in now[index:]:
        return "the oldest messages", "drop many at once, and so less often, or compact"
    asked_since = (
        each for each in was[index + 1 :] if each.role == "user" and not is_context(each)
    )
    if was[index].role == "user" and not any(asked_since):
        return "the last user message", "leave in it what was added for its turn, such as memories"
    return f"an earlier {was[index].role[:20]} message", "send the history back as it was"
