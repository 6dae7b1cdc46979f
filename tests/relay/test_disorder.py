"""Both ends say anything in any order. The relay must not raise, nor lose track of an exchange."""

import random
import time
from contextlib import suppress

import pytest

from dgxlens import spool
from tests.relay.wire import LAST_CHUNK, OK, STREAM, chunk, request
from tests.sidecar.running import wait_until

CLOSE = None
FROM_CLIENT = [
    request(),
    request() * 3,
    request(bytes(100_000)),
    request(None, method="HEAD"),
    request(None, "Connection: close"),
    request(None, "Connection: Upgrade", "Upgrade: websocket"),
    request(None, "Expect: 100-continue", "Content-Length: 2"),
    request(None, "Transfer-Encoding: chunked"),
    b"GET / HTTP/1.0\r\n\r\n",
    chunk(b"{}"),
    LAST_CHUNK,
    b"{}",
    CLOSE,
]
FROM_UPSTREAM = [
    OK,
    OK * 2,
    STREAM,
    STREAM + chunk(b"data: 1\n\n"),
    chunk(b"data: 2\n\n"),
    chunk(b"data: [DONE]\n\n") + LAST_CHUNK,
    LAST_CHUNK + chunk(b"data: 3\n\n"),
    b"HTTP/1.1 100 Continue\r\n\r\n",
    b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n",
    b"HTTP/1.1 200 OK\r\n\r\n",
    b"\0",
    CLOSE,
]


def act(end, action):
    with suppress(OSError):
        end.close() if action is CLOSE else end.send(action)


@pytest.mark.parametrize("connections", [150, pytest.param(5000, marks=pytest.mark.slow)])
def test_no_order_of_events_upsets_the_relay(relay, server, connections):
    chance = random.Random(connections)
    server.listener.setblocking(False)
    for _ in range(connections):
        client, upstreams = relay.connect(), []
        act(client, chance.choice(FROM_CLIENT[:9]))
        for _ in range(chance.randint(1, 8)):
            time.sleep(chance.choice([0, 0.001]))
            with suppress(BlockingIOError):
                upstreams.append(server.accept())
            if upstreams and chance.random() < 0.7:
                act(upstreams[-1], chance.choice(FROM_UPSTREAM))
            else:
                act(client, chance.choice(FROM_CLIENT))
        for end in client, *upstreams:
            end.close()

    quiet_since = time.time()

    def idle_status():
        status = spool.health(relay.data).status
        return status if status.seen_at > quiet_since and not status.connections else None

    status = wait_until(idle_status)
    assert status.open_exchanges == 0
    numbers = [capture.number for capture in relay.captures_now()]
    assert sorted(numbers) == list(range(1, len(numbers) + 1))
    assert len(numbers) >= status.numbered >= connections // 2
