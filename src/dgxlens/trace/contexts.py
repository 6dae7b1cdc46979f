"""What the model saw on each turn of one conversation."""

from collections import OrderedDict
from typing import NamedTuple

from dgxlens.records import Choice, Exchange, Message, TurnKind

_REMEMBERED = 64  # turns; one that continues an older turn is compared with the latest


class Context(NamedTuple):
    id: str = ""  # of the exchange
    messages: tuple[Message, ...] = ()
    tools: tuple[str, ...] = ()
    reply: Message | None = None
    partial: bool = False  # the server holds earlier messages, which the log does not
    aside: bool = False  # it asks about the conversation, with a prompt of its own


class Contexts:
    """Give it a conversation's exchanges, oldest first."""

    def __init__(self) -> None:
        self._latest: OrderedDict[str, Context] = OrderedDict()
        # One copy of each message, where every request brings its own.
        self._copies: dict[Message, Message] = {}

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
        self._copies = {each: self._copies.get(each, each) for each in request.messages}
        messages = tuple(self._copies[each] for each in request.messages)
        partial = False
        if request.settings.get("previous_response_id"):
            parent = self._latest.get(exchange.parent or "", Context(partial=True))
            messages, partial = _continued(parent, messages), parent.partial
        tools = tuple(tool.name for tool in request.tools)
        reply = (
            _as_message(exchange.reply.choices[0])
            if exchange.reply and exchange.reply.choices
            else None
        )
        context = Context(exchange.id, messages, tools, reply, partial, _is_aside(exchange))
        self._latest[exchange.id] = context
        if len(self._latest) > _REMEMBERED:
            self._latest.popitem(last=False)
        return context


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
