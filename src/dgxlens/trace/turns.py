"""A conversation's exchanges ▶ its turns."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct

from dgxlens.known_clients.wrappers import unwrapped, unwrapped_result
from dgxlens.records import Exchange, Finding, Message, Outcome, ToolCall, TurnKind, Usage
from dgxlens.trace.changes import Passage, changes, without
from dgxlens.trace.contexts import Context, Contexts
from dgxlens.trace.memories import Memory, MemoryFinder


class Result(Struct, frozen=True, kw_only=True):
    size: int  # bytes, in UTF-8
    text: str


class Call(Struct, kw_only=True):
    id: str
    name: str
    arguments: str
    through: str | None = None  # the tool that wrapped it
    result: Result | None = None  # as the next turn brought it


class Turn(Struct, kw_only=True):
    """What came and left is counted from the turn numbered `after`."""

    turn: int
    after: int | None
    id: str
    started_at: datetime
    host: str
    agent: str
    conversation: str | None
    turn_kind: TurnKind | None
    status: int | None
    outcome: Outcome
    duration_ms: float
    usage: Usage | None
    findings: tuple[Finding, ...]
    unknown: list[str] = []  # what the log cannot tell of this turn, and why
    came: list[Passage] = []
    left: list[Passage] = []
    tools_came: list[str] = []
    tools_left: list[str] = []
    memories: list[Memory] = []
    memories_came: list[Memory] = []
    memories_left: list[Memory] = []
    memories_written: list[Memory] = []
    reasoning: str = ""
    content: str = ""
    calls: list[Call] = []
    error: str | None = None


def turns_of(exchanges: Iterable[Exchange], finder: MemoryFinder) -> list[Turn]:
    """The exchanges come oldest first. Only what each adds is kept."""
    contexts, turns = Contexts(), dict[str, Turn]()
    for number, exchange in enumerate(exchanges, 1):
        before = contexts.before(exchange)
        context, earlier = contexts.add(exchange), turns.get(before.id)
        turns[exchange.id] = turn = _turn(
            exchange, number, earlier.turn if earlier else None, context
        )
        if exchange.request:
            turn.came, turn.left = changes(before.messages, before.reply, context.messages)
            turn.tools_came = without(context.tools, before.tools)
            turn.tools_left = without(before.tools, context.tools)
            turn.memories = finder.memories_in(context.messages)
            known = earlier.memories if earlier else []
            turn.memories_came = without(turn.memories, known)
            turn.memories_left = without(known, turn.memories)
            turn.memories_written = finder.written_by(context.reply, turn.memories)
        if earlier:
            _answer(earlier.calls, context.messages, continued=exchange.parent == earlier.id)
    return list(turns.values())


def _turn(exchange: Exchange, number: int, after: int | None, context: Context) -> Turn:
    said = exchange.reply.choices if exchange.reply else ()
    turn = Turn(
        turn=number,
        after=after,
        id=exchange.id,
        started_at=exchange.started_at,
        host=exchange.host,
        agent=exchange.agent,
        conversation=exchange.conversation,
        turn_kind=exchange.turn_kind,
        status=exchange.status,
        outcome=exchange.outcome,
        duration_ms=exchange.duration_ms,
        usage=exchange.usage,
        findings=exchange.findings,
        unknown=_unknown(exchange, context),
        error=(exchange.reply and exchange.reply.error) or exchange.note,
    )
    if said:
        turn.reasoning, turn.content = said[0].reasoning, said[0].content
        turn.calls = list(map(_call, said[0].calls))
    return turn


def _call(made: ToolCall) -> Call:
    meant = unwrapped(made)
    through = None if meant is made else made.name
    return Call(id=made.id, name=meant.name, arguments=meant.arguments, through=through)


def _unknown(exchange: Exchange, context: Context) -> list[str]:
    unknown = []
    for name, body in (("context", exchange.request_body), ("reply", exchange.response_body)):
        if reason := body.omitted or body.undecoded:
            unknown.append(f"the {name}: {reason}")
    if exchange.request is None and not unknown:
        unknown.append("the context: the log has no messages for this request")
    if context.partial:
        unknown.append("the start of the context: only the server has it")
    if exchange.reply and len(exchange.reply.choices) > 1:
        unknown.append("which choice the agent took: this is the first")
    return unknown


def _answer(calls: list[Call], messages: Sequence[Message], *, continued: bool) -> None:
    """By the calls' ids or, where a client changes those or has none, in order."""
    results: list[Message] = []
    for message in reversed(messages):
        if message.role == "assistant":
            break
        if message.role in ("tool", "function"):
            results.insert(0, message)
    by_id = {result.call_id: result for result in results if result.call_id}
    ids = {call.id for call in calls}
    named = len(ids) == len(calls) and not ids.isdisjoint(by_id)
    found = [by_id.get(call.id) for call in calls] if named else results if continued else []
    for call, result in zip(calls, found, strict=False):
        if result and not call.result:
            text = unwrapped_result(result.content)
            call.result = Result(size=len(result.content.encode()), text=text)
