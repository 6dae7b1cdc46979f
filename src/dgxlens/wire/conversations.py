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

from dgxlens.known_clients.context import is_context
from dgxlens.known_clients.senders import Sender, quoted_replies
from dgxlens.records import Api, Choice, Exchange, Message, Outcome, Request, TurnKind
from dgxlens.wire.decoder import header
from dgxlens.wire.documents import mapping, parse, text
from dgxlens.wire.limits import Undecodable
from dgxlens.wire.marks import HistoryMarks, mark_of

_RETRY_WITHIN = timedelta(minutes=15)
_REPLIES_TRIED = 8
_TELLING = 4096  # characters that are enough to tell one reply from another
_SESSION_HEADERS = ("thread_id", "session_id", "x-session-id")  # which any client may send

MarkName = Literal["history", "reply", "handle"]


class Marks(NamedTuple):
    history: int | None = None
    reply: int | None = None
    handle: int | None = None


class Earlier(NamedTuple):
    id: str
    agent: str
    conversation: str
    started_at: datetime
    outcome: Outcome
    turn_kind: TurnKind | None
    marks: Marks
    continued: bool  # its conversation has a later exchange


class Past(Protocol):
    def marked(self, name: MarkName, mark: int) -> Sequence[Earlier]:
        """The latest exchanges that left this mark, newest first."""

    def latest_in(self, conversation: str) -> Sequence[Earlier]:
        """Newest first."""

    def agents(self) -> Sequence[str]: ...


class Placement(NamedTuple):
    conversation: str | None = None
    parent: str | None = None
    marks: Marks = Marks()


def place(
    exchange: Exchange, sender: Sender, past: Past, recent: HistoryMarks, quoted: Earlier | None
) -> Placement:
    """The exchange must have its id and agent. Agents never share a conversation."""
    request, agent = exchange.request, exchange.agent
    if request is None:
        return Placement(None if exchange.probe else _session(exchange, sender))
    if quoted and quoted.agent == agent:
        return Placement(quoted.conversation, None, _marks(exchange, None))
    session = _session(exchange, sender)
    turns = [turn for turn in request.messages if not is_context(turn)]
    marks = _marks(exchange, recent.of(agent, turns) if turns else None)
    if session:
        past = _Session(past, session)
    parent = _stored_response(agent, request, past) or _parent(agent, turns, past, recent)
    if session:
        parent = parent or _summary_before(past.latest_in(session))
        return Placement(session, parent.id if parent else None, marks)
    if parent:
        return Placement(parent.conversation, parent.id, marks)
    first_try = _first_try(exchange, marks, past)
    return Placement(first_try.conversation if first_try else _name(exchange.id), None, marks)


def quoted_in(exchange: Exchange, sender: Sender, past: Past) -> Earlier | None:
    """For a summary or a title that names no agent: the exchange whose reply it quotes.

    None if several agents gave such replies, as a wrong name is worse than the program's own.
    """
    replies = quoted_replies(sender, exchange.request or Request())
    candidates = _by_replies(past.agents(), replies, past) if replies else []
    return candidates[0] if len({earlier.agent for earlier in candidates}) == 1 else None


class _Session:
    """The past of one conversation."""

    def __init__(self, past: Past, conversation: str) -> None:
        self._past, self._conversation = past, conversation
        self.latest_in, self.agents = past.latest_in, past.agents

    def marked(self, name: MarkName, mark: int) -> Sequence[Earlier]:
        found = self._past.marked(name, mark)
        return [earlier for earlier in found if earlier.conversation == self._conversation]


def _session(exchange: Exchange, sender: Sender) -> str | None:
    """The conversation, where the client names it."""
    stored = exchange.request.settings.get("conversation") if exchange.request else None
    named = [header(exchange.request_headers, name) for name in _SESSION_HEADERS]
    sessions = [sender.session, *named, text(stored), text(mapping(stored).get("id"))]
    session = next(filter(None, sessions), None)
    # These names are stored, so the parts that make them stay as they are.
    return session and _name(exchange.agent, session, sender.subagent, "")


def _summary_before(latest: Sequence[Earlier]) -> Earlier | None:
    """After a compaction, nothing of the history may be left to know the conversation by."""
    served = (earlier for earlier in latest if earlier.marks.reply is not None)
    last = next(served, None)
    return last if last and last.turn_kind is TurnKind.COMPACTION else None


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
    candidates: Sequence[Earlier] = [each for each in same_history if each.marks.reply == reply]
    if not candidates:
        # With the same history, the client rewrote the reply or never got all of it.
        is_rewritten = same_history and not (reply is not None and past.marked("reply", reply))
        latest = [turns[index] for index in replies[-_REPLIES_TRIED:]]
        candidates = same_history if is_rewritten else _by_replies([agent], latest, past)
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


def _by_replies(agents: Sequence[str], replies: list[Message], past: Past) -> Sequence[Earlier]:
    """For a trimmed history: the newest reply that is known, and older ones to break a tie."""
    candidates: Sequence[Earlier] = []
    for reply in reversed(replies):
        said = _said(reply)
        marks = [mark_of(agent, said) for agent in agents] if said else []
        found = [earlier for mark in marks for earlier in past.marked("reply", mark)]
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
    said = _said(reply)
    return mark_of(agent, said) if said else None


def _said(reply: Message | Choice) -> str:
    """Blind to what clients change as they send a reply back.

    That is spacing, the ids of calls, and the joiner with which some defuse a control token.
    """
    content = reply.content.replace("\N{ZERO WIDTH JOINER}", "")
    parts = [content, *(call.name + _normal(call.arguments) for call in reply.calls)]
    return "".join("".join(part[: 4 * _TELLING].split())[:_TELLING] for part in parts)


def _normal(arguments: str) -> str:
    try:
        return msgspec.json.encode(parse(arguments.encode()), order="sorted").decode()
    except (Undecodable, RecursionError):
        return arguments


def _call_mark(agent: str, reply: Message | Choice) -> int | None:
    return mark_of(agent, reply.calls[0].id) if reply.calls else None


def _name(*parts: str) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:12]
