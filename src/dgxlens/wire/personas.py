"""Tell agents apart by their system prompts, which change a little from turn to turn.

Two prompts are one **persona** if their lasting sentences (see `prompts`) agree on who the agent
is, and most of the shorter prompt is also in the longer. Only hashes are kept.
"""

import hashlib
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from dgxlens.known_clients.senders import system_prompt
from dgxlens.records import Request
from dgxlens.wire.conversations import Past, source_of
from dgxlens.wire.prompts import lasting_lines, says_who

MAX_PROMPT_LENGTH = 2**17  # what follows plays no part
_MAX_SENTENCES = 256
_SAME_FROM = 0.6
_MOST_NAMESAKES = 24


class Persona(NamedTuple):
    name: str
    identity: int  # of the opening, and of each "You are ..."
    sentences: dict[int, int]  # the hash of each, to its length


class KnownPersonas(Past, Protocol):
    def with_identity(self, identity: int) -> Sequence[Persona]: ...
    def add(self, persona: Persona) -> None: ...


def persona_name(request: Request, known: KnownPersonas) -> str:
    """A prompt that is mostly retrieved passages is known by its history, or by their number."""
    if not (prompt := system_prompt(request)).strip():
        return ""
    seen = _persona(prompt[:MAX_PROMPT_LENGTH])
    namesakes = known.with_identity(seen.identity)
    closest = max(namesakes, key=lambda other: _likeness(seen, other), default=None)
    if closest and _likeness(seen, closest) >= _SAME_FROM:
        return closest.name
    replies = [message for message in request.messages[-8:] if message.role == "assistant"]
    if source := source_of(replies, [each.name for each in namesakes], known.find):
        return source.agent
    if len(namesakes) >= _MOST_NAMESAKES:
        return namesakes[0].name
    known.add(seen)
    return seen.name


def _likeness(one: Persona, other: Persona) -> float:
    shared = sum(one.sentences[key] for key in one.sentences.keys() & other.sentences.keys())
    shorter = min(sum(one.sentences.values()), sum(other.sentences.values()))
    return shared / shorter if shorter else 1


@lru_cache(maxsize=32)
def _persona(prompt: str) -> Persona:
    lines = lasting_lines(prompt)
    sentences = [sentence for line in lines for sentence in line]
    opening = lines[0][:2] if lines else ()
    identity = _digest([*opening, *filter(says_who, sentences)])
    lengths = {zlib.crc32(sentence.encode()): len(sentence) for sentence in sentences}
    return Persona(
        name=f"prompt-{_digest(sentences)[:4].hex()}",
        identity=int.from_bytes(identity[:6]),
        sentences=dict(sorted(lengths.items())[:_MAX_SENTENCES]),  # a fair sample of a long prompt
    )


def _digest(sentences: list[str]) -> bytes:
    return hashlib.sha256("\n".join(sentences).encode()).digest()
