"""A mock vLLM on the port that its argument names. The request's `script` says how to answer."""

import asyncio
import functools
import json
import re
import sys
from itertools import cycle, islice

import httptools
import uvloop

MODEL = "google/gemma-4-26B-A4B-it"
WORDS = "the flight leaves at noon and your booking has been changed as you asked".split()  # noqa: SIM905
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_SCRIPT = re.compile(rb"Send (\d+) events, (\d+) ms apart")


def script(count, gap_ms):
    return f"Send {count} events, {gap_ms} ms apart."


@functools.cache
def events(count):
    """A chat completion as vLLM streams it."""

    def event(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        content = {
            "id": "chatcmpl-5b0e7c1d9a3f4e62b8d07a41c6f9e2d3",
            "object": "chat.completion.chunk",
            "created": 1790000000,
            "model": MODEL,
            "choices": [{**choice, "token_ids": None}],
        }
        return f"data: {json.dumps(content, separators=(',', ':'))}\n\n".encode()

    words = islice(cycle(WORDS), count - 3)
    tokens = [event({"content": f" {word}{number}"}) for number, word in enumerate(words)]
    first, last = event({"role": "assistant", "content": "Hi"}), event({"content": ""}, "stop")
    return [first, *tokens, last, b"data: [DONE]\n\n"]


@functools.cache
def _chunks(count):
    chunks = [b"%x\r\n%b\r\n" % (len(event), event) for event in events(count)]
    return [*chunks[:-1], chunks[-1] + b"0\r\n\r\n"]


class Connection(asyncio.Protocol):
    def __init__(self):
        self._body = bytearray()
        self.on_body = self._body.extend
        self.data_received = httptools.HttpRequestParser(self).feed_data

    def connection_made(self, transport):
        self._transport = transport

    def on_message_complete(self):
        count, gap_ms = map(int, _SCRIPT.search(self._body).groups())
        self._body.clear()
        self._transport.write(HEAD)
        self._send(iter(_chunks(count)), gap_ms / 1000, asyncio.get_running_loop().time())

    def _send(self, chunks, gap, now):
        if (chunk := next(chunks, None)) and not self._transport.is_closing():
            self._transport.write(chunk)
            asyncio.get_running_loop().call_at(now + gap, self._send, chunks, gap, now + gap)


async def serve(port):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(Connection, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
