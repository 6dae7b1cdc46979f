"""Which conversation an exchange belongs to.

Each exchange leaves three **marks**, all hashes: of the history that it sent, of the reply that it
got, and of that reply's handle (its first call's id, or a response's id). A later request repeats
that history and that reply, so its own messages lead back to its **parent**.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, Protocol

import msgspec

from dgxlens.records import Api, Choice, Exchange, Message, Outcome, Request
from dgxlens.wire.decoder import header
from dgxlens.wire.documents import mapping, parse, text
from dgxlens.wire.limits import Undecodable
from dgxlens.wire.marks import HistoryMarks, mark_of

_RETRY_WITHIN = timedelta(minutes=15)
_REPLIES_TRIED = 8
_TELLING = 4096  # characters that are enough to tell one reply from another
_SESSION_HEADERS = ("x-claude-code-session-id", "thread_id", "session_id", "x-session-id")
_SUB_AGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent")

MarkName = Literal["history", "reply", "handle"]


class Marks(NamedTuple):
    history: int | None = None
    reply: int | None = None
    handle: int | None = None


class Earlier(NamedTuple):
    id: str
    conversation: str
    started_at: datetime
    outcome: Outcome
    marks: Marks
    continued: bool  # its conversation has a later exchange


class Past(Protocol):
    def marked(self, name: MarkName, mark: int) -> Sequence[Earlier]:
        """The latest exchanges that left this mark, newest first."""


class Placement(NamedTuple):
    conversation: str | None = None
    parent: str | None = None
    marks: Marks = Marks()


def place(exchange: Exchange, past: Past, recent: HistoryMarks | None = None) -> Placement:
    """The exchange must have its id and agent. Agents never share a conversation."""
    request, agent = exchange.request, exchange.agent
    session = _session(exchange)
    if request is None:
        return Placement(session)
    turns = [turn for turn in request.messages if turn.role not in ("system", "developer")]
    recent = recent or HistoryMarks()
    marks = _marks(exchange, recent.of(agent, turns) if turns else None)
    parent = _stored_response(agent, request, past) or _parent(agent, turns, past, recent)
    if session:
        within = parent.id if parent and parent.conversation == session else None
        return Placement(session, within, marks)
    if parent:
        return Placement(parent.conversation, parent.id, marks)
    first_try = _first_try(exchange, marks, past)
    return Placement(first_try.conversation if first_try else _name(exchange.id), None, marks)


def _session(exchange: Exchange) -> str | None:
    """The conversation, where the client names it."""
    headers = exchange.request_headers
    stored = exchange.request.settings.get("conversation") if exchange.request else None
    named = [header(headers, name) for name in _SESSION_HEADERS]
    session = next(filter(None, [*named, text(stored), text(mapping(stored).get("id"))]), None)
    if session is None:
        return None
    return _name(exchange.agent, session, *(header(headers, name) for name in _SUB_AGENT_HEADERS))


def _stored_response(agent: str, request: Request, past: Past) -> Earlier | None:
    previous = text(request.settings.get("previous_response_id"))
    return next(iter(past.marked("handle", mark_of(agent, previous))), None) if previous else None


def _parent(agent: str, turns: list[Message], past: Past, recent: HistoryMarks) -> Earlier | None:
    replies = [index for index, turn in enumerate(turns) if turn.role == "assistant"]
    if not replies:
        return None
    last = turns[replies[-1]]
    same_history = past.marked("history", recent.of(agent, turns[: replies[-1]]))
    reply, handle = _reply_mark(agent, last), _call_mark(agent, last)
    candidates = (
        [earlier for earlier in same_history if earlier.marks.reply == reply]
        or _by_replies(agent, [turns[index] for index in replies[-_REPLIES_TRIED:]], past)
        or same_history  # the client rewrote the reply, or never got all of it
    )
    if candidates and all(earlier.continued for earlier in candidates):
        candidates = _repeats_of(candidates, reply, handle, past) or candidates
    return max(
        candidates,
        key=lambda earlier: (earlier.marks.handle == handle, not earlier.continued),
        default=None,
    )


def _repeats_of(
    candidates: Sequence[Earlier], reply: int | None, handle: int | None, past: Past
) -> list[Earlier]:
    """A history trimmed to its last turn looks like turn two when the agent repeats a call."""
    if handle is None or any(earlier.marks.handle == handle for earlier in candidates):
        return []
    conversations = {earlier.conversation for earlier in candidates}
    return [
        earlier
        for earlier in past.marked("handle", handle)
        if earlier.marks.reply == reply and earlier.conversation in conversations
    ]


def _by_replies(agent: str, replies: list[Message], past: Past) -> Sequence[Earlier]:
    """For a trimmed history: the newest reply that is known, and older ones to break a tie."""
    candidates: Sequence[Earlier] = []
    for reply in reversed(replies):
        mark = _reply_mark(agent, reply)
        found = past.marked("reply", mark) if mark is not None else []
        conversations = {earlier.conversation for earlier in found}
        agreed = [earlier for earlier in candidates if earlier.conversation in conversations]
        candidates = agreed or candidates or found
        if len({earlier.conversation for earlier in candidates}) == 1:
            break
    return candidates


def _first_try(exchange: Exchange, marks: Marks, past: Past) -> Earlier | None:
    """The same opening again is a retry if it had gone badly, else a job that starts afresh."""
    same = past.marked("history", marks.history) if marks.history is not None else []
    if not same or same[0].continued or exchange.started_at - same[0].started_at > _RETRY_WITHIN:
        return None
    says_retry = header(exchange.request_headers, "x-stainless-retry-count") not in ("", "0")
    return same[0] if says_retry or same[0].outcome is not Outcome.OK else None


def _marks(exchange: Exchange, history: int | None) -> Marks:
    agent, reply = exchange.agent, exchange.reply
    if reply is None or not reply.choices:
        return Marks(history)
    choice = reply.choices[0]
    stored = exchange.request and exchange.request.api is Api.RESPONSES and reply.id
    handle = mark_of(agent, reply.id) if stored else _call_mark(agent, choice)
    return Marks(history, _reply_mark(agent, choice), handle)


def _reply_mark(agent: str, reply: Message | Choice) -> int | None:
    """Blind to what clients change as they send a reply back: spacing, and the ids of calls."""
    parts = [reply.content, *(call.name + _normal(call.arguments) for call in reply.calls)]
    said = "".join("".join(part[: 4 * _TELLING].split())[:_TELLING] for part in parts)
    return mark_of(agent, said) if said else None


def _normal(arguments: str) -> str:
    try:
        return msgspec.json.encode(parse(arguments.encode()), order="sorted").decode()
    except (Undecodable, RecursionError):
        return arguments


def _call_mark(agent: str, reply: Message | Choice) -> int | None:
    return mark_of(agent, reply.calls[0].id) if reply.calls else None


def _name(*parts: str) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:12]
