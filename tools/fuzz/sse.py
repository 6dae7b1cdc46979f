"""Fuzz the event-stream parser, and the decoders behind it.

    python tools/fuzz/sse.py -max_total_time=600

It starts from the real captures. Events must be those that the standard gives, no input may raise,
and what is decoded must fit the store and the API.
"""

import sys
import tempfile
from pathlib import Path

import atheris
import msgspec

sys.path[0] = str(Path(__file__).parents[2])

with atheris.instrument_imports(include=["dgxlens"]):
    from dgxlens.records import Exchange
    from dgxlens.wire import decode, sse
    from dgxlens.wire.agents import name_agent
    from dgxlens.wire.conversations import place

from tests.wire.reference import standard_events  # noqa: E402
from tests.wire.traffic import captures  # noqa: E402

PATHS = ("/v1/chat/completions", "/v1/responses", "/v1/messages")


class NoPast:
    def marked(self, name, mark):
        return []

    def with_identity(self, identity):
        return []

    def add(self, persona):
        pass


def check(data):
    assert [event for event, _ in sse.events(data)] == standard_events(data)
    for path in PATHS:
        exchange = decode(Exchange(path=path, chunks=((0, len(data)),)), data, data)
        assert not data or exchange.reply or exchange.response_body.undecoded
        name_agent(exchange, NoPast())
        place(exchange, NoPast())
        msgspec.json.decode(msgspec.json.encode(exchange), type=Exchange)


def main():
    with tempfile.TemporaryDirectory(prefix="sse-corpus-") as corpus:
        bodies = [body for _, _, *both in captures().values() for body in both]
        events = [event + b"\n\n" for body in bodies for event in body.split(b"\n\n")]
        for number, seed in enumerate({*bodies, *events}):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, "-max_len=4096", corpus], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
