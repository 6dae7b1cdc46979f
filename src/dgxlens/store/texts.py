"""The text of an exchange that a search reads, and whether a phrase is in it."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from dgxlens.records import Exchange, Reply
from dgxlens.store.deltas import Payload, unpack_details
from dgxlens.wire import decode, header
from dgxlens.wire.documents import BETWEEN_MESSAGES
from dgxlens.wire.encodings import expand
from dgxlens.wire.limits import Undecodable

_DEEPEST_ESCAPE = 4  # JSON in a result in a wrapper's envelope in a request
COLOUR = re.compile(r"\x1b(?:\[[0-9;:?]*[A-Za-z]|\(B)")  # and what else moves a terminal's pen
_STREAM_ENDS = 400  # bytes; the events between them differ only in what the reply holds
_MOST_REMEMBERED = 100_000
_PICTURE = re.compile(rb'(?:base64,|"data": ?")(?:[A-Za-z0-9+/]|\\/){1000}[A-Za-z0-9+/\\]*+')
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_ANY_I = "[i\u0131]\u0307?"  # Turkish pairs the four otherwise than other languages do
_JSON_SIGN = re.compile(r" ?([][{}:,]) ?")


class Bodies(NamedTuple):
    request: bytes
    response: bytes
    whole: bool  # they are all that was sent


def bodies_of(payload: Payload) -> Bodies:
    """Without their content encoding."""
    details = unpack_details(payload.details)
    with suppress(Undecodable):
        return Bodies(
            expand(payload.request, header(details.request_headers, "content-encoding")),
            expand(payload.response, header(details.response_headers, "content-encoding")),
            whole=not (details.request_omitted or details.response_omitted),
        )
    return Bodies(payload.request, payload.response, whole=False)


def reply_in(path: str, bodies: Bodies) -> Reply | None:
    return decode(Exchange(path=path), b"", bodies.response).reply


def pieces_of(request: bytes) -> Iterator[bytes]:
    """Neighbours share the word between them, as a text may end or begin with a part of it."""
    start = 0
    while (end := request.find(BETWEEN_MESSAGES, start + 1)) >= 0:
        yield request[start : end + len(BETWEEN_MESSAGES)]
        start = end
    yield request[start:]


def text_of(piece: bytes) -> str:
    return _PICTURE.sub(b"", piece).decode(errors="ignore")


def response_texts(response: bytes, reply: Reply | None) -> Iterator[str]:
    """A stream's words are cut into events, so they come from the decoded reply."""
    if reply and reply.streamed and not reply.unreadable_events:
        yield from map(text_of, (response[:_STREAM_ENDS], response[-_STREAM_ENDS:]))
    else:
        yield text_of(response)
    if reply and reply.streamed:
        yield reply.error or ""
        for choice in reply.choices:
            yield from (choice.content, choice.reasoning)
            yield from (attachment.text for attachment in choice.attachments)
            for call in choice.calls:
                yield from (call.id, call.name, call.arguments)


def unescaped(escapes: str) -> str:
    return str(json.loads(f'"{escapes}"'))


def readings(text: str) -> Iterator[str]:
    """The text, and then what is left as its colours, or else one depth of escapes, are undone."""
    for _ in range(_DEEPEST_ESCAPE + 1):
        yield text
        text, colours = COLOUR.subn("", text)
        if colours:
            yield text
        text, escapes = _ESCAPE.subn(lambda escape: unescaped(escape[0]), text)
        if not escapes:
            return


def _as_shown(escape: re.Match[str]) -> str:
    """A view of JSON spells letters out, and leaves quotes and line ends as escapes."""
    return json.dumps(unescaped(escape[0]), ensure_ascii=False)[1:-1]


def folded(text: str) -> str:
    """As a reader sees it: blind to case, to the kind of space, and to how accents are stored."""
    return " ".join(unicodedata.normalize("NFD", text.casefold()).split())


def pattern_for(words: str) -> re.Pattern[str]:
    """To look for in folded text. JSON is shown indented, so its spacing does not count."""
    pieces = filter(None, _JSON_SIGN.split(folded(words)))
    return re.compile(re.sub(_ANY_I, _ANY_I, " ?".join(map(re.escape, pieces))))


class Phrase:
    def __init__(self, words: str) -> None:
        self._wanted = pattern_for(words)
        self._spans_pieces = BETWEEN_MESSAGES.decode().strip('"') in folded(words)
        self._is_ascii = words.isascii()
        self._known: dict[int, bool] = {}  # by a piece's hash

    def is_in(self, path: str, bodies: Bodies) -> bool:
        request = bodies.request
        pieces = [request] if self._spans_pieces else pieces_of(request)
        return any(map(self._is_in_piece, pieces)) or any(
            map(self.is_in_text, response_texts(bodies.response, reply_in(path, bodies)))
        )

    def _is_in_piece(self, piece: bytes) -> bool:
        if (key := hash(piece)) not in self._known:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            self._known[key] = self.is_in_text(text_of(piece))
        return self._known[key]

    def is_in_text(self, text: str) -> bool:
        if not self._is_ascii and self._wanted.search(folded(_ESCAPE.sub(_as_shown, text))):
            return True
        return any(self._wanted.search(folded(each)) for each in readings(text))
