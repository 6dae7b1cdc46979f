"""Every text of an exchange has a name, such as `choice-0-content`. Marks and links go by it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from dgxlens.client import SidecarClient
from dgxlens.records import Choice, Evidence, Exchange, Finding, Message
from dgxlens.store import DamagedExchange, Side, UnknownExchange
from dgxlens.store.spans import spans
from dgxlens.web.pages.excerpts import Mark
from dgxlens.wire.decoder import header
from dgxlens.wire.encodings import expand
from dgxlens.wire.limits import Undecodable

_MOST_MARKED = 20  # in a text among others; its own page marks the rest
SIDES: dict[str, Side] = {"request": "request", "response": "response"}


class Places:
    def __init__(self, exchange: Exchange, sought: str = "") -> None:
        self.texts = dict(texts_of(exchange))
        self.evidence: dict[int, str] = {}  # for each finding's number, the place that holds it
        self.marks: dict[str, list[Mark]] = defaultdict(list)
        self.found: dict[str, int] = {}  # how often each place holds what is sought
        for number, finding in enumerate(exchange.findings, 1):
            self._mark_evidence(number, finding)
        if sought:
            self._mark_found(sought)

    def is_found_in(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.found)

    def marked_messages(self) -> list[int]:
        """Their indexes, in order."""
        names = (name.split("-") for name in self.marks)
        return sorted({int(name[1]) for name in names if name[0] == "message"})

    def _mark_evidence(self, number: int, finding: Finding) -> None:
        if not (evidence := finding.evidence) or not evidence.text:
            return
        if found := self._locate(evidence):
            name, start = found
            tokens = _tokens_in(evidence.text, start)
            end = start + len(evidence.text)
            if finding.kind == "control-token-leaked" and tokens and tokens[0].start == start:
                end, tokens = tokens[0].end, tokens[:1]  # what follows it is innocent
            self.evidence[number] = name
            self.marks[name] += [Mark(start, end, number), *tokens]

    def _locate(self, evidence: Evidence) -> tuple[str, int] | None:
        """Bodies are decoded anew at each reading, so an old offset is checked before use."""
        names = self._candidates(evidence)
        for name in names:
            if self.texts[name].startswith(evidence.text, evidence.offset):
                return name, evidence.offset
        for name in names:
            if (start := self.texts[name].find(evidence.text)) >= 0:
                return name, start
        return None

    def _candidates(self, evidence: Evidence) -> list[str]:
        if evidence.field == "messages":
            return [name for name in reversed(self.texts) if name.startswith("message-")]
        if evidence.field == "calls":
            calls = f"choice-{evidence.choice}-call-"
            names = [name for name in self.texts if name.startswith(calls)]
            return sorted(names, key=lambda name: self.texts[name] != evidence.text)
        field = evidence.field
        name = field if field == "error" else f"choice-{evidence.choice}-{field}"
        return [name] if name in self.texts else []

    def _mark_found(self, sought: str) -> None:
        for name, text in self.texts.items():
            if marks := matches(sought, text):
                self.marks[name] += marks[:_MOST_MARKED]
                self.found[name] = len(marks)


def matches(sought: str, text: str) -> list[Mark]:
    """As the log's search has them."""
    return [Mark(*span) for span in spans(sought, text)]


def title_of(place: str) -> str:
    """`message-0-content` ▶ "Message 1 content"."""
    words = (str(int(word) + 1) if word.isdecimal() else word for word in place.split("-"))
    return " ".join(words).replace("choice", "reply").capitalize()


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def _tokens_in(evidence: str, start: int) -> list[Mark]:
    from dgxlens.detect.markers import SPECIAL_TOKEN, TAG  # these load the linter's knowledge

    found = (each for marker in (SPECIAL_TOKEN, TAG) for each in marker.finditer(evidence))
    return sorted(Mark(start + each.start(), start + each.end(), token=True) for each in found)


def body_text(sidecar: SidecarClient, exchange: Exchange, side: Side) -> str:
    body = sidecar.body(exchange.id, side)
    headers = exchange.request_headers if side == "request" else exchange.response_headers
    with suppress(Undecodable):
        body = expand(body, header(headers, "content-encoding"))
    return body.decode(errors="backslashreplace")


def bodies_of(sidecar: SidecarClient, exchange: Exchange) -> Iterator[tuple[str, str]]:
    """A search also reads what is in no dialogue, such as the input of embeddings."""
    for side in SIDES.values():
        with suppress(DamagedExchange, UnknownExchange):
            yield side, body_text(sidecar, exchange, side)


def texts_of(exchange: Exchange) -> Iterator[tuple[str, str]]:
    if request := exchange.request:
        for index, message in enumerate(request.messages):
            yield from _said(f"message-{index}", message)
        for index, tool in enumerate(request.tools):
            yield f"tool-{index}-name", tool.name
            yield f"tool-{index}-description", tool.description
            yield f"tool-{index}-parameters", _as_json(tool.parameters)
        yield "settings", _as_json(request.settings)
    if reply := exchange.reply:
        for index, choice in enumerate(reply.choices):
            yield from _said(f"choice-{index}", choice)
            yield f"choice-{index}-finish_reason", choice.finish_reason or ""
        yield "error", reply.error or ""


def _said(name: str, said: Message | Choice) -> Iterator[tuple[str, str]]:
    yield f"{name}-reasoning", said.reasoning
    yield f"{name}-content", said.content
    for index, attachment in enumerate(said.attachments):
        yield f"{name}-attachment-{index}", attachment.text
    for index, call in enumerate(said.calls):
        yield f"{name}-call-{index}-name", call.name
        yield f"{name}-call-{index}-arguments", call.arguments
