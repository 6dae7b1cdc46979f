"""A client that costs little, and the requests that it sends."""

import asyncio
import json
import random
import time

import httptools

from bench.relay.upstream import MODEL, script

KEY = "sk-made-up-for-this-benchmark"
_PROSE = 'book seat "id": café fare 2024 return\n cabin refund bag the to of'.split(" ")  # noqa: SIM905


def request(events, gap_ms, size=0, turn=0):
    """A chat request of about `size` bytes. Turns share a history and differ at its end."""
    words = random.Random(size)
    messages = [{"role": "system", "content": script(events, gap_ms)}]
    for number in range(size // 1000):
        role = "assistant" if number % 2 else "user"
        messages.append({"role": role, "content": " ".join(words.choices(_PROSE, k=165))})
    messages.append({"role": "user", "content": f"Go on with step {turn}."})
    body = json.dumps({"model": MODEL, "messages": messages, "stream": True}).encode()
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {KEY}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


class Client(asyncio.Protocol):
    @classmethod
    async def connect(cls, port):
        return (await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port))[1]

    def __init__(self):
        self.first_byte = None  # of the body, in seconds after the request was sent
        self._done = None
        self._parser = httptools.HttpResponseParser(self)
        self.data_received = self._parser.feed_data

    def connection_made(self, transport):
        self.transport = transport

    async def post(self, message):
        self._pieces, self.first_byte = [], None
        self._done = asyncio.get_running_loop().create_future()
        self._sent_at = time.perf_counter()
        self.transport.write(message)
        await self._done
        body = b"".join(self._pieces)
        if self._parser.get_status_code() != 200:
            raise RuntimeError(f"the request failed: {body[:300]!r}")
        return body

    def on_body(self, piece):
        if self.first_byte is None:
            self.first_byte = time.perf_counter() - self._sent_at
        self._pieces.append(piece)

    def on_message_complete(self):
        if not self._done.done():
            self._done.set_result(None)

    def connection_lost(self, error):
        if self._done and not self._done.done():
            self._done.set_exception(ConnectionError("closed before the reply's end"))
