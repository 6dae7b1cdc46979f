"""Tell agents apart by their system prompts, which change a little from turn to turn.

Two prompts are one **persona** if their lasting sentences agree on who the agent
is, and most of the shorter prompt is also in the longer. Only hashes are kept.

What lasts of a prompt is all but its memories, passages, dates, times and ids.
"""

import hashlib
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from dgxlens.known_clients.senders import system_prompt
from dgxlens.records import Request
from dgxlens.wire.conversations import Past, source_of

MAX_PROMPT_LENGTH = 2**17  # what follows plays no part
_MAX_SENTENCES = 256
_SAME_FROM = 0.6
_MOST_NAMESAKES = 24

Sentences = tuple[str, ...]

_MOST_MEMORY_BLOCKS = 32
_LONGEST_CACHED_LINE = 1000
_LONGEST_TIME_STAMP = 8  # words, once the date and time are gone

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_WHO = re.compile(
    r"\W{0,8}(?:you are|you're|i am|(?:you )?act as|your (?:name|role|job|purpose|specialty)"
    r"|you (?:handle|manage|look after|speciali[sz]e|work (?:as|for|in))"
    r"|(?:agent|agent name|name|role|persona)\W{0,3}[:=]|(?:agent|worker|bot)\W{0,2}\d)"
)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MOMENT = re.compile(
    rf"\b(?:\d{{1,4}}[-/.]\d\d?[-/.]\d|\d\d?:\d\d|\d\d? ?[ap]m\b|{_WEEKDAY}|{_MONTH} \d"
    rf"|\d\w{{0,3}} {_MONTH} \d|today is|(?:current|local) (?:date|time)|(?:date|time|now) ?[:=])"
)
_CALENDAR_WORD = re.compile(
    rf"\W?(?:{_WEEKDAY}|mon|tue|wed|thu|fri|sat|sun|{_MONTH}|[ap]m|[a-z]{{1,2}}[sd]t)\W*"
)
_DIGIT = re.compile(r"\d")
_SERIAL = re.compile(r"\d{4}|\d[a-f]{1,6}\d")

_MEMORY = r"(?:memor(?:y|ies)|recall(?:ed)?|remember(?:ed)?|known facts)"
_MEMORY_TAG = re.compile(rf"<([\w-]{{0,30}}(?:{_MEMORY}|context)[\w-]{{0,30}})\b[^<>]{{0,200}}>")
_MEMORY_HEADING = re.compile(rf"#.{{0,40}}{_MEMORY}")
_MEMORY_LABEL = re.compile(
    rf"\W{{0,8}}(?:[\w']{{1,20}} ){{0,4}}(?:{_MEMORY}|context)\b[^:.]{{0,40}}:"
)
_PASSAGES_FOLLOW = re.compile(
    r"following (?:\w{1,20} ){0,3}(?:context|passages|documents|sources|excerpts|search results)\b"
)
_ABOUT_THE_USER = re.compile(r"\W{0,8}(?:the )?user\b")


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


def lasting_lines(prompt: str) -> list[Sentences]:
    """In lower case. Lines of which nothing lasts are left out."""
    prompt = _before_passages(prompt.lower())
    lines = _outside_memory_sections(_outside_memory_tags(prompt))
    return list(filter(None, map(_sentences_of, lines)))


def says_who(sentence: str) -> bool:
    return _WHO.match(sentence) is not None


def _before_passages(prompt: str) -> str:
    """Up to the end of the line that announces them, unless the agent is only named later."""
    announced = _PASSAGES_FOLLOW.search(prompt)
    end = prompt.find("\n", announced.end()) if announced else -1
    return prompt if end < 0 or "\nyou are " in prompt[end:] else prompt[:end]


def _outside_memory_tags(prompt: str) -> str:
    position = 0
    for _ in range(_MOST_MEMORY_BLOCKS):
        if not (opening := _MEMORY_TAG.search(prompt, position)):
            break
        _, closed, rest = prompt[opening.end() :].partition(f"</{opening[1]}>")
        if closed:
            prompt, position = prompt[: opening.start()] + rest, opening.start()
        else:  # the prompt only speaks of the tag
            position = opening.end()
    return prompt


def _outside_memory_sections(prompt: str) -> Iterator[str]:
    """Memories under a heading run to the next heading, and those after a label to a blank line."""
    under_heading = after_label = False
    for line in map(str.strip, prompt.splitlines()):
        if line.startswith("#"):
            under_heading, after_label = bool(_MEMORY_HEADING.match(line)), False
        elif not line or line.startswith("you are"):
            after_label = False
        if line and not under_heading and not after_label:
            yield line
            after_label = line.endswith(":") and _labels_memories(_SENTENCE_END.split(line)[-1])


def _labels_memories(sentence: str) -> bool:
    return bool(_MEMORY_LABEL.match(sentence)) and not says_who(sentence)


def _sentences_of(line: str) -> Sentences:
    """Most lines of a prompt are the same as last time, even when the whole is not."""
    return _cached_sentences(line) if len(line) <= _LONGEST_CACHED_LINE else _sentences(line)


def _sentences(line: str) -> Sentences:
    lasting = []
    for sentence in _SENTENCE_END.split(line):
        if _labels_memories(sentence):
            break
        lasting.append(_lasting_name(sentence) if says_who(sentence) else _lasting_words(sentence))
    return tuple(filter(None, lasting))


_cached_sentences = lru_cache(maxsize=4096)(_sentences)


def _lasting_name(sentence: str) -> str:
    """Short numbers stay, because worker 3 is not worker 4."""
    if moment := _MOMENT.search(sentence):
        sentence = " ".join(_off_the_calendar(sentence[: moment.start()].split()))
    return " ".join(word for word in sentence.split() if not _SERIAL.search(word))


def _lasting_words(sentence: str) -> str:
    if _ABOUT_THE_USER.match(sentence):
        return ""
    words = [word for word in sentence.split() if not _DIGIT.search(word)]
    if _MOMENT.search(sentence):
        words = _off_the_calendar(words)
        if len(words) <= _LONGEST_TIME_STAMP:
            return ""
    return " ".join(words)


def _off_the_calendar(words: list[str]) -> list[str]:
    return [word for word in words if not _CALENDAR_WORD.fullmatch(word)]
