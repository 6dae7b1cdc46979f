"""Which program sent an exchange, and what that program says of it."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from dgxlens.known_clients.context import last_question
from dgxlens.known_clients.table import CLIENTS, KnownClient, Sign
from dgxlens.records import Exchange, Message, Request, ToolCall, TurnKind

_MOST_QUOTED = 32
_LONGEST_LINE = 4000
_CALL = re.compile(r"(?:; )?([\w.-]+)\(")
_ARGUMENT = re.compile(r"(?:, )?([^=()\s]+)=")


class Sender(NamedTuple):
    client: KnownClient | None = None
    agent: str = ""
    session: str = ""
    subagent: str = ""  # tells apart the runs of sub-agents within one session
    turn_kind: TurnKind | None = None
    probe: bool = False


def sender_of(exchange: Exchange) -> Sender:
    places = _places(exchange)
    probes = (sign for client in CLIENTS for sign in client.probes)
    probe = exchange.method != "POST" or _shows(probes, places)
    for client in CLIENTS:
        places["status"] = _status_line(client, places) if client.status_line else ""
        found = [said for sign in client.signs if (said := _captured(sign, places)) is not None]
        if found:
            names = {key: value for said in reversed(found) for key, value in said.items()}
            kinds = (kind for kind, signs in client.turns.items() if _shows(signs, places))
            usual = TurnKind.SUBAGENT if "subagent" in names else TurnKind.CHAT
            kind = next(kinds, usual) if exchange.request else None
            return Sender(client, turn_kind=kind, probe=probe, **names)
    return Sender(probe=probe)


def system_prompt(request: Request) -> str:
    opening = takewhile(lambda message: message.role in ("system", "developer"), request.messages)
    return "\n\n".join(message.content for message in opening)


def quoted_replies(sender: Sender, request: Request) -> list[Message]:
    """The latest replies in the transcript that a summary or a title is asked of, oldest first."""
    if not (sender.client and sender.client.quoted_reply) or sender.session or sender.agent:
        return []
    quotes = list(re.finditer(sender.client.quoted_reply, last_question(request)))
    return [
        Message(
            role="assistant",
            content=quote["content"] or "",
            calls=tuple(_calls_in(quote.groupdict().get("calls") or "")),
        )
        for quote in quotes[-_MOST_QUOTED:]
    ]


def _calls_in(text: str) -> Iterator[ToolCall]:
    """Written as `read(path="a", limit=5); exec(command="ls")`."""
    end = 0
    with suppress(ValueError, RecursionError):
        while call := _CALL.match(text, end):
            arguments, end = {}, call.end()
            while argument := _ARGUMENT.match(text, end):
                arguments[argument[1]], end = json.JSONDecoder().raw_decode(text, argument.end())
            yield ToolCall(name=call[1], arguments=json.dumps(arguments))
            end += len(")")


def _places(exchange: Exchange) -> dict[str, str]:
    request = exchange.request or Request()
    asked = (message.content for message in request.messages if message.role == "user")
    return {name.lower(): value for name, value in reversed(exchange.request_headers)} | {
        "path": exchange.path,
        "system": system_prompt(request),
        "opening": next(asked, ""),
        "question": last_question(request),
    }


def _status_line(client: KnownClient, places: dict[str, str]) -> str:
    """On chat it may end the first user message. Files that are pasted in may quote another."""
    last_line = places["opening"][-_LONGEST_LINE:].rstrip().rpartition("\n")[2]
    if last_line.startswith(client.status_line) and "/chat/" in places["path"]:
        return last_line
    start = max(map(places["system"].rfind, client.status_line))
    return places["system"][start : start + _LONGEST_LINE].partition("\n")[0] if start >= 0 else ""


def _shows(signs: Iterable[Sign], places: dict[str, str]) -> bool:
    return any(_captured(sign, places) is not None for sign in signs)


def _captured(sign: Sign, places: dict[str, str]) -> dict[str, str] | None:
    said: dict[str, str] = {}
    for place, expression in sign.items():
        if not (found := place in places and re.search(expression, places[place])):
            return None
        said |= {name: value for name, value in found.groupdict().items() if value}
    return said
