"""What the model saw on each turn of one conversation."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from dgxlens.records import Choice, Exchange, Message, Tool, TurnKind

_REMEMBERED = 64  # turns; one that continues an older turn is compared with the latest
_OFTEN_CHANGED = 8  # messages at the end


class Context(NamedTuple):
    id: str = ""  # of the exchange
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    reply: Message | None = None
    partial: bool = False  # the server holds earlier messages, which the log does not
    aside: bool = False  # it asks about the conversation, with a prompt of its own


class Contexts:
    """Give it a conversation's exchanges, oldest first."""

    def __init__(self) -> None:
        self._latest: OrderedDict[str, Context] = OrderedDict()

    def before(self, exchange: Exchange) -> Context:
        """The turn that it continues or, where the history was rewritten, the one before it."""
        parent = self._latest.get(exchange.parent or "")
        if parent and not parent.aside:
            return parent
        earlier = (each for each in reversed(self._latest.values()) if not each.aside)
        return Context() if _is_aside(exchange) else next(earlier, Context())

    def add(self, exchange: Exchange) -> Context:
        if (request := exchange.request) is None:
            return Context(exchange.id)
        messages = _sharing(self.before(exchange).messages, request.messages)
        partial = False
        if request.settings.get("previous_response_id"):
            parent = self._latest.get(exchange.parent or "", Context(partial=True))
            messages, partial = _continued(parent, messages), parent.partial
        reply = (
            _as_message(exchange.reply.choices[0])
            if exchange.reply and exchange.reply.choices
            else None
        )
        context = Context(exchange.id, messages, request.tools, reply, partial, _is_aside(exchange))
        self._latest[exchange.id] = context
        if len(self._latest) > _REMEMBERED:
            self._latest.popitem(last=False)
        return context


def shared_start(one: Sequence[Message], other: Sequence[Message]) -> int:
    """How many messages they open with alike. A turn mostly repeats all but the last few."""
    count = max(0, min(len(one), len(other)) - _OFTEN_CHANGED)
    count = count if one[:count] == other[:count] else 0
    while count < min(len(one), len(other)) and one[count] == other[count]:
        count += 1
    return count


def _sharing(earlier: tuple[Message, ...], sent: tuple[Message, ...]) -> tuple[Message, ...]:
    """One copy of each message, where every request brings its own."""
    shared = shared_start(earlier, sent)
    copies = {message: message for message in earlier[shared:]}
    return earlier[:shared] + tuple(copies.get(message, message) for message in sent[shared:])


def _is_aside(exchange: Exchange) -> bool:
    return exchange.turn_kind in (TurnKind.TITLE, TurnKind.COMPACTION) and not exchange.parent


def _continued(parent: Context, sent: tuple[Message, ...]) -> tuple[Message, ...]:
    """The server carries over all but the instructions."""
    history = [*parent.messages, *([parent.reply] if parent.reply else [])]
    kept = [message for message in history if message.role != "system"]
    instructions = [message for message in sent if message.role == "system"]
    return (*instructions, *kept, *(message for message in sent if message.role != "system"))


def _as_message(choice: Choice) -> Message:
    return Message(
        role="assistant", content=choice.content, reasoning=choice.reasoning, calls=choice.calls
    )
