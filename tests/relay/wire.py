"""Both ends of a real connection, byte by byte, under a test's control.

They read HTTP with h11, which shares no code with the relay.
"""

import socket
import ssl
from dataclasses import dataclass, field

import h11

PATIENCE = 60
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"


def chunk(content):
    return b"%x\r\n%b\r\n" % (len(content), content)


def request(body=b"{}", *headers, method="POST", target="/v1/chat/completions"):
    """With no body, it has no Content-Length either."""
    length = [] if body is None else [f"Content-Length: {len(body)}"]
    lines = [f"{method} {target} HTTP/1.1", "Host: model.test", *headers, *length, "", ""]
    return "\r\n".join(lines).encode("latin-1") + (body or b"")


@dataclass
class Message:
    head: h11.Request | h11.Response
    body: bytes = b""
    trailers: list = field(default_factory=list)

    @property
    def status(self):
        return self.head.status_code

    @property
    def headers(self):
        return [(k.decode(), v.decode("latin-1")) for k, v in self.head.headers.raw_items()]

    def header(self, name):
        return next((value for key, value in self.headers if key.lower() == name), None)


class End:
    """One end of a connection."""

    def __init__(self, connection):
        self.socket = connection
        self.socket.settimeout(PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, *pieces):
        for piece in pieces:
            self.socket.sendall(piece)
        return self

    def read_until(self, marker):
        while marker not in self._unread:
            more = self._receive()
            assert more, f"closed before {marker!r}, after {self._unread[-200:]!r}"
            self._unread += more
        before, _, self._unread = self._unread.partition(marker)
        return before + marker

    def read_to_close(self):
        pieces, self._unread = [self._unread], b""
        while piece := self._receive():
            pieces.append(piece)
        return b"".join(pieces)

    def read_request(self):
        return self._read(h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20))

    def read_reply(self, method="POST"):
        parser = h11.Connection(h11.CLIENT, max_incomplete_event_size=1 << 20)
        parser.send(h11.Request(method=method, target="/", headers=[("Host", "any")]))
        return self._read(parser)

    def _read(self, parser):
        if self._unread:
            parser.receive_data(self._unread)
        head, pieces = None, []
        while True:
            match event := parser.next_event():
                case h11.NEED_DATA:
                    parser.receive_data(self._receive())
                case h11.Request() | h11.Response():
                    head = event
                case h11.Data():
                    pieces.append(event.data)
                case h11.EndOfMessage():
                    self._unread = parser.trailing_data[0]
                    return Message(head, b"".join(pieces), list(event.headers))
                case h11.ConnectionClosed():
                    raise ConnectionError("closed with no message")

    def _receive(self):
        try:
            return self.socket.recv(1 << 18)
        except (ConnectionResetError, ssl.SSLEOFError):
            return b""


def connect(port, source="127.0.0.1"):
    return End(socket.create_connection(("127.0.0.1", port), PATIENCE, (source, 0)))


class Server:
    """An upstream that does nothing by itself."""

    def __init__(self, tls=None, listening=True):
        self.listener = socket.socket()
        self.listener.bind(("127.0.0.1", 0))
        self.listener.settimeout(PATIENCE)
        if listening:
            self.listener.listen(2048)
        self.port = self.listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._tls = tls
        self._ends = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for end in [*self._ends, self.listener]:
            end.close()

    def accept(self):
        connection, _ = self.listener.accept()
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True)
        self._ends.append(End(connection))
        return self._ends[-1]

    def answer(self, reply=OK):
        """Take the next connection's first request, and return it."""
        end = self.accept()
        received = end.read_request()
        end.send(reply)
        return received

    def was_reached(self):
        self.listener.setblocking(False)
        try:
            self.accept()
        except BlockingIOError:
            return False
        finally:
            self.listener.settimeout(PATIENCE)
        return True
