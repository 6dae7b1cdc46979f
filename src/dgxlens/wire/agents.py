"""Who sent an exchange. The first rule that gives a name wins."""

import hashlib
import re
from collections.abc import Iterator
from itertools import takewhile

from dgxlens.records import AgentRule, Exchange, Headers, Request
from dgxlens.wire.decoder import header
from dgxlens.wire.documents import mapping, text
from dgxlens.wire.personas import KnownPersonas, persona_name

MAX_NAME_LENGTH = 128

_OPENCLAW = re.compile(r"Runtime: agent=([^\s|]+)")


def name_agent(
    exchange: Exchange, personas: KnownPersonas, *, in_path: str = "", of_key: str = ""
) -> tuple[str, AgentRule]:
    """`in_path` is the NAME of `/agent/NAME/v1`, and `of_key` the agent tied to the API key."""
    for rule, given in _candidates(exchange, personas, in_path, of_key):
        if name := given.strip():
            return bounded(name), rule
    return exchange.client, AgentRule.CLIENT


def bounded(name: str) -> str:
    """Cut a long name so that it stays apart from others that begin alike."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{name[: MAX_NAME_LENGTH - 9]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _candidates(
    exchange: Exchange, personas: KnownPersonas, in_path: str, of_key: str
) -> Iterator[tuple[AgentRule, str]]:
    request, headers = exchange.request or Request(), exchange.request_headers
    yield AgentRule.HEADER, header(headers, "x-dgxlens-agent")
    yield AgentRule.PATH, in_path
    prompt = _system_prompt(request)
    yield AgentRule.KNOWN_CLIENT, _known_client(headers, prompt)
    yield AgentRule.USER, text(request.settings.get("user"))
    yield AgentRule.USER, text(mapping(request.settings.get("metadata")).get("user_id"))
    yield AgentRule.KEY, of_key
    yield AgentRule.SYSTEM_PROMPT, persona_name(prompt, personas) if prompt.strip() else ""


def _system_prompt(request: Request) -> str:
    opening = takewhile(lambda message: message.role in ("system", "developer"), request.messages)
    return "\n\n".join(message.content for message in opening)


def _known_client(headers: Headers, prompt: str) -> str:
    # The last such line counts, because files that are pasted in above it may quote another.
    if line := _OPENCLAW.match(prompt, max(0, prompt.rfind("Runtime: agent="))):
        return line[1]
    sub_agent = header(headers, "x-claude-code-agent-id")
    if sub_agent or header(headers, "x-claude-code-session-id"):
        return f"claude-code/{sub_agent}" if sub_agent else "claude-code"
    sub_agent = header(headers, "x-openai-subagent")
    if sub_agent or (header(headers, "session_id") and header(headers, "thread_id")):
        return f"codex/{sub_agent}" if sub_agent else "codex"
    return ""
