"""Some programs add text of their own in the user's name, even after a tool's result."""

from collections.abc import Iterator

from dgxlens.known_clients.table import CLIENTS
from dgxlens.records import Message, Request

_MARKS = {client.context for client in CLIENTS if client.context}
_OPENERS = tuple(opener for opener, _ in _MARKS)
_MOST_IN_A_ROW = 8  # messages of context at a request's end


def own_words(message: Message) -> str:
    """Its content, less what the program added."""
    text = message.content
    for opener, closer in _MARKS if message.role == "user" else ():
        if opener in text:
            before, *added = text.split(opener)
            text = before + "".join(each.partition(closer)[2] for each in added)
    return text


def is_context(message: Message) -> bool:
    """Whether it is an instruction or the program's own text, and no part of the dialogue."""
    if message.role != "user":
        return message.role in ("system", "developer")
    return message.content.startswith(_OPENERS) and not own_words(message).strip()


def latest_first(request: Request) -> Iterator[Message]:
    """The dialogue, from its end."""
    return (message for message in reversed(request.messages) if not is_context(message))


def follows_a_tool(request: Request) -> bool:
    said = [message for message in request.messages[-_MOST_IN_A_ROW:] if not is_context(message)]
    return bool(said) and said[-1].role == "tool"


def last_question(request: Request) -> str:
    asked = (each for each in reversed(request.messages) if each.role == "user")
    return next((own_words(each) for each in asked if not is_context(each)), "")
