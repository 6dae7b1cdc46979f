"""What the model saw on each turn of one conversation."""

from collections import OrderedDict
from typing import NamedTuple

from dgxlens.records import Choice, Exchange, Message

_REMEMBERED = 64  # turns; one that continues an older turn is compared with the latest


class Context(NamedTuple):
    id: str = ""  # of the exchange
    messages: tuple[Message, ...] = ()
    tools: tuple[str, ...] = ()
    reply: Message | None = None
    partial: bool = False  # the server holds earlier messages, which the log does not


class Contexts:
    """Give it a conversation's exchanges, oldest first."""

    def __init__(self) -> None:
        self._latest: OrderedDict[str, Context] = OrderedDict()
        # One copy of each message, where every request brings its own.
        self._copies: dict[Message, Message] = {}

    def before(self, exchange: Exchange) -> Context:
        """The turn that it continues or, where the history was rewritten, the one before it."""
        if exchange.parent and exchange.parent in self._latest:
            return self._latest[exchange.parent]
        return next(reversed(self._latest.values()), Context())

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
        self._latest[exchange.id] = context = Context(exchange.id, messages, tools, reply, partial)
        if len(self._latest) > _REMEMBERED:
            self._latest.popitem(last=False)
        return context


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
