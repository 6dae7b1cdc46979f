"""Tell agents apart by their system prompts, which change a little from turn to turn.

A prompt is cut into sentences. Memories are dropped, and dates, times and ids are blanked. Two
prompts are one **persona** if they agree on who the agent is (the opening, and each "You are ...")
and most of the shorter one is also in the longer. Only hashes are kept.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

MAX_PROMPT_LENGTH = 2**17  # what follows plays no part
_MAX_SENTENCES = 256
_SAME_FROM = 0.6

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_MOMENT = re.compile(
    rf"\b(?:\d{{1,4}}[-/.]\d\d?[-/.]\d|\d\d?:\d\d|\d\d? ?[ap]m\b|{_MONTH} \d"
    rf"|\d\w{{0,3}} {_MONTH} \d|today is|(?:current|local) (?:date|time)|(?:date|time|now) ?[:=])"
)
_PASSING = re.compile(
    rf"\b(?:(?:mon|tues?|wed|wednes|thu|thurs|fri|sat|satur|sun)(?:day)?|{_MONTH}|[ap]m|[a-z]{{1,2}}[sd]t"
    r"|morning|afternoon|evening|night)\b|\S*\d\S*"
)
_LONG_NUMBER = re.compile(r"(?<![\w-])(?=[\w-]{0,40}?(?:\d{4}|\d[a-f]{1,6}\d))[\w-]+")
_NUMBER = re.compile(r"\d+")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_WHO = re.compile(
    r"\W*(?:you are|you're|you act as|act as|your (?:name|role|job|purpose|specialty)"
    r"|(?:agent|name|role|persona)\W{0,3}[:=])"
)
_MEMORY = r"(?:memor(?:y|ies)|recall(?:ed)?|remember(?:ed)?|known facts|context)"
_MEMORY_BLOCK = re.compile(
    rf"<([\w-]{{0,30}}{_MEMORY}[\w-]{{0,30}})\b[^<>]{{0,200}}>.*?(?:</\1>|\Z)", re.DOTALL
)
_MEMORY_LABEL = re.compile(rf"\W{{0,8}}(?:[\w']+ ){{0,4}}{_MEMORY}\b[^:.]{{0,40}}:")
_MEMORY_HEADING = re.compile(rf"#.{{0,40}}{_MEMORY}")


class Persona(NamedTuple):
    name: str
    identity: int
    sentences: dict[int, int]  # the hash of each, to its length


class KnownPersonas(Protocol):
    def with_identity(self, identity: int) -> Iterable[Persona]: ...
    def add(self, persona: Persona) -> None: ...


class Personas:
    def __init__(self, known: KnownPersonas) -> None:
        self._known = known

    def name(self, system_prompt: str) -> str:
        seen = _persona(system_prompt[:MAX_PROMPT_LENGTH])
        known = self._known.with_identity(seen.identity)
        closest = max(known, key=lambda other: _likeness(seen, other), default=None)
        if closest and _likeness(seen, closest) >= _SAME_FROM:
            return closest.name
        self._known.add(seen)
        return seen.name


def _likeness(one: Persona, other: Persona) -> float:
    shared = sum(one.sentences[key] for key in one.sentences.keys() & other.sentences.keys())
    shorter = min(sum(one.sentences.values()), sum(other.sentences.values()))
    return shared / shorter if shorter else 1


@lru_cache(maxsize=32)
def _persona(prompt: str) -> Persona:
    lines = [found for line in _lasting_lines(prompt) if (found := _sentences_of(line))]
    sentences = [sentence for line in lines for sentence in line]
    opening = list(lines[0][:2]) if lines else []
    who = [sentence for sentence in sentences if _WHO.match(sentence)]
    identity = hashlib.sha256("\n".join(opening + who).encode()).digest()
    lengths = {zlib.crc32(sentence.encode()): len(sentence) for sentence in sentences}
    return Persona(
        name="prompt-" + hashlib.sha256("\n".join(sentences).encode()).hexdigest()[:8],
        identity=int.from_bytes(identity[:6]),
        sentences=dict(sorted(lengths.items())[:_MAX_SENTENCES]),  # a fair sample of a long prompt
    )


def _lasting_lines(prompt: str) -> Iterator[str]:
    """Memories under a heading run to the next heading, and after a label to a blank line."""
    under_heading = after_label = False
    for line in map(str.strip, _MEMORY_BLOCK.sub("", prompt.lower()).splitlines()):
        if line.startswith("#"):
            under_heading, after_label = bool(_MEMORY_HEADING.match(line)), False
        elif not line:
            after_label = False
        elif _MEMORY_LABEL.match(line):
            after_label = line.endswith(":") or after_label
            continue
        if line and not under_heading and not after_label:
            yield line


def _sentences_of(line: str) -> tuple[str, ...]:
    """Most lines of a prompt are the same as last time, even when the whole is not."""
    return _short_line_sentences(line) if len(line) <= 1000 else _sentences(line)


def _sentences(line: str) -> tuple[str, ...]:
    lasting = []
    for sentence in _SENTENCE_END.split(line):
        if _MEMORY_LABEL.match(sentence):
            break
        if _WHO.match(sentence):
            lasting.append(_who_without_moment(sentence))
        elif not _MOMENT.search(sentence):
            lasting.append(_NUMBER.sub("0", _LONG_NUMBER.sub("0", sentence)))
        elif len(words := _PASSING.sub("", sentence).split()) > 6:  # more than a time stamp
            lasting.append(" ".join(words))
    return tuple(lasting)


def _who_without_moment(sentence: str) -> str:
    """Short numbers stay, because "You are worker 3" is not worker 4."""
    if moment := _MOMENT.search(sentence):
        return sentence[: moment.start()].rsplit(",", 1)[0]
    return _LONG_NUMBER.sub("0", sentence)


_short_line_sentences = lru_cache(maxsize=4096)(_sentences)
