"""Who sent an exchange. The first rule that gives a name wins."""

import hashlib
from collections.abc import Iterator

from dgxlens.known_clients.senders import Sender
from dgxlens.records import AgentRule, Exchange, Request
from dgxlens.wire.decoder import header
from dgxlens.wire.documents import mapping, text
from dgxlens.wire.personas import KnownPersonas, persona_name

MAX_NAME_LENGTH = 128


def name_agent(
    exchange: Exchange,
    sender: Sender,
    personas: KnownPersonas,
    *,
    in_path: str = "",
    of_key: str = "",
) -> tuple[str, AgentRule]:
    """`in_path` is the NAME of `/agent/NAME/v1`, and `of_key` the agent tied to the API key."""
    for rule, given in _candidates(exchange, sender, personas, in_path, of_key):
        if name := given.strip():
            return bounded(name), rule
    return exchange.client, AgentRule.CLIENT


def bounded(name: str) -> str:
    """Cut a long name so that it stays apart from others that begin alike."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{name[: MAX_NAME_LENGTH - 9]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _candidates(
    exchange: Exchange, sender: Sender, personas: KnownPersonas, in_path: str, of_key: str
) -> Iterator[tuple[AgentRule, str]]:
    request, client = exchange.request or Request(), sender.client
    yield AgentRule.HEADER, header(exchange.request_headers, "x-dgxlens-agent")
    yield AgentRule.PATH, in_path
    yield AgentRule.KNOWN_CLIENT, sender.agent
    yield AgentRule.KNOWN_CLIENT, client.name if client and client.outranks_user else ""
    yield AgentRule.USER, text(request.settings.get("user"))
    yield AgentRule.USER, text(mapping(request.settings.get("metadata")).get("user_id"))
    yield AgentRule.KEY, of_key
    yield AgentRule.KNOWN_CLIENT, client.name if client else ""
    yield AgentRule.SYSTEM_PROMPT, persona_name(request, personas)
