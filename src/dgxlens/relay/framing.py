"""Where an HTTP/1 message ends. Whatever two parsers could read in two ways is an error.

httptools reads chunked bodies, where the time goes. Heads are read here, because it knows only a
fixed list of methods and does not say at which byte a pipelined request begins.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace

from httptools import HttpParserError, HttpResponseParser

from dgxlens.relay.errors import RelayError, malformed
from dgxlens.spool import Headers

MAX_HEAD = 64 << 10  # also of a chunk's extensions, and of the trailers
MAX_HEADERS = 200

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_TEXT = r"[^\x00-\x08\x0a-\x1f\x7f]*"
_REQUEST_LINE = re.compile(rf"({_TOKEN}) ([^\x00-\x20\x7f]+) HTTP/1\.([01])")
_STATUS_LINE = re.compile(rf"HTTP/1\.([01]) ([1-9][0-9][0-9])( {_TEXT})?")
_HEADER_LINE = re.compile(rf"({_TOKEN}):({_TEXT})")
_LENGTH = re.compile(r"[0-9]{1,18}")
_BLANK_LINE = re.compile(rb"\n\r?\n")  # with a bare LF too, to refuse it without waiting


@dataclass(slots=True)
class Head:
    headers: Headers
    old_version: bool  # HTTP/1.0
    length: int | None = field(init=False)
    chunked: bool = field(init=False)
    options: list[str] = field(init=False)  # of the Connection header
    _by_name: dict[str, list[str]] = field(init=False)

    def __post_init__(self) -> None:
        self._by_name = {}
        for name, value in self.headers:
            self._by_name.setdefault(name.lower(), []).append(value)
        lengths, codings = self.values("content-length"), self.values("transfer-encoding")
        if len(lengths) + len(codings) > 1:
            raise malformed("send one Content-Length or one Transfer-Encoding, not several")
        if lengths and not _LENGTH.fullmatch(lengths[0]):
            raise malformed("Content-Length must be a plain number")
        if codings and (codings[0].lower() != "chunked" or self.old_version):
            raise malformed("the only Transfer-Encoding is chunked, and it needs HTTP/1.1")
        self.length = int(lengths[0]) if lengths else None
        self.chunked = bool(codings)
        self.options = [
            word.strip() for value in self.values("connection") for word in value.lower().split(",")
        ]

    def values(self, name: str) -> Sequence[str]:
        return self._by_name.get(name, ())

    @property
    def keep_alive(self) -> bool:
        return not self.old_version and "close" not in self.options


@dataclass(slots=True)
class RequestHead(Head):
    method: str
    target: str

    @property
    def has_body(self) -> bool:
        return self.chunked or bool(self.length)

    @property
    def wants_upgrade(self) -> bool:
        return "upgrade" in self.options and bool(self.values("upgrade")) and not self.old_version


@dataclass(slots=True)
class ReplyHead(Head):
    status: int
    reason: str  # with the space before it


class HeadBuffer:
    """Gathers bytes until they begin with a whole head."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._searched = 0

    def take(self) -> tuple[bytes, bytes] | None:
        """The head and all that follows it, which leaves the buffer empty."""
        if self.data.startswith((b"\r", b"\n")):  # some clients end a body with a spare line
            self.data = self.data.lstrip(b"\r\n")
        if self.data and not 0x20 < self.data[0] < 0x7F:
            raise malformed("this is not plain HTTP; check the URL's http:// or https://")
        match = _BLANK_LINE.search(self.data, max(self._searched - 2, 0), MAX_HEAD)
        if match is None:
            if len(self.data) >= MAX_HEAD:
                raise _too_large()
            self._searched = len(self.data)
            return None
        data, self.data, self._searched = memoryview(self.data), bytearray(), 0
        return bytes(data[: match.end()]), bytes(data[match.end() :])


def parse_request(head: bytes) -> RequestHead:
    line, headers = _split(head)
    match = _REQUEST_LINE.fullmatch(line)
    if match is None:
        raise malformed("the request line is not that of HTTP/1.1 or 1.0")
    request = RequestHead(headers, match[3] == "0", method=match[1], target=match[2])
    if len(request.values("host")) > 1:
        raise malformed("send one Host header")
    return request


def parse_reply(head: bytes) -> ReplyHead:
    line, headers = _split(head)
    match = _STATUS_LINE.fullmatch(line)
    if match is None:
        raise malformed("the status line is not that of HTTP/1.1 or 1.0")
    return ReplyHead(headers, match[1] == "0", status=int(match[2]), reason=match[3] or " ")


def _split(head: bytes) -> tuple[str, Headers]:
    if not head.endswith(b"\r\n\r\n"):
        raise malformed("lines must end with CR LF")
    first, *lines = head[:-4].decode("latin-1").split("\r\n")
    if len(lines) > MAX_HEADERS:
        raise _too_large()
    headers = []
    for line in lines:
        match = _HEADER_LINE.fullmatch(line)
        if match is None:
            raise malformed("a header is not NAME: VALUE on one line")
        headers.append((match[1], match[2].strip(" \t")))
    return first, headers


def _too_large() -> RelayError:
    message = f"a head may have {MAX_HEADERS} headers and {MAX_HEAD >> 10} KiB."
    return RelayError(431, "headers_too_large", message)


class Body:
    """Adds a body's bytes to `content`. With no length, it goes on until the connection ends."""

    def __init__(self, content: bytearray, length: int | None = None) -> None:
        self.content = content
        self.done = length == 0
        self.endless = length is None
        self._left = length or 0

    def feed(self, data: bytes) -> int:
        """Returns how many bytes belong to this message."""
        if not self.endless:
            data = data[: self._left]
            self._left -= len(data)
            self.done = not self._left
        self.content += data
        return len(data)


class ChunkedBody(Body):
    def __init__(self, content: bytearray) -> None:
        super().__init__(content)
        self.endless = False
        self._framing_bytes = 0  # since the last byte of content
        callbacks = SimpleNamespace(on_body=content.extend, on_message_complete=self._finish)
        # `feed` with no checks, for data that cannot be the end. It raises HttpParserError.
        self.parse = HttpResponseParser(callbacks).feed_data
        self.parse(b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")

    def feed(self, data: bytes) -> int:
        before, used = len(self.content), 0
        while used < len(data) and not self.done:
            stop = _next_possible_end(data, used)
            try:
                self.parse(data[used:stop])
            except HttpParserError as error:
                raise malformed(f"the chunked body is broken: {error}") from None
            used = stop
        self._framing_bytes = self._framing_bytes + used if len(self.content) == before else 0
        if self._framing_bytes > MAX_HEAD:
            raise _too_large()
        return used

    def _finish(self) -> None:
        self.done = True


def _next_possible_end(data: bytes, position: int) -> int:
    """A chunked body ends with CR LF CR LF, of which an earlier read may have had three bytes."""
    if position < 3:
        return position + 1
    found = data.find(b"\r\n\r\n", position - 3)
    return len(data) if found < 0 else found + 4


def request_body(request: RequestHead, content: bytearray) -> Body:
    return ChunkedBody(content) if request.chunked else Body(content, request.length or 0)


def reply_body(reply: ReplyHead, method: str, content: bytearray) -> Body:
    if method == "HEAD" or reply.status in (204, 304) or reply.status < 200:
        return Body(content, 0)
    return ChunkedBody(content) if reply.chunked else Body(content, reply.length)
