"""The event-stream parser, and the decoders behind it.

Events must be those that the standard gives, no input may raise, and what is decoded must fit the
store and the API.
"""

import msgspec

from dgxlens.records import Exchange
from dgxlens.wire import decode, sse
from dgxlens.wire.agents import name_agent
from dgxlens.wire.conversations import place
from tests.wire.reference import standard_events
from tests.wire.traffic import captures, request, system

_BODIES = [body for _, _, *both in captures().values() for body in both]
_EVENTS = [event + b"\n\n" for body in _BODIES for event in body.split(b"\n\n")]
_PROMPT = "You are Ada. It is Friday, 3 Jan 2027.\n<memory>tea</memory>\n# Memories\n- cats"

SEEDS = sorted({*_BODIES, *_EVENTS, request(system(_PROMPT))})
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
