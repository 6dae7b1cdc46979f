"""Oversized and malicious requests, with a cap on each process's memory."""

import resource
import sys
import zlib
from contextlib import ExitStack, suppress

import pytest

from dgxlens.store import Log
from tests.relay import wire
from tests.sidecar.running import wait_until
from tests.sidecar.traffic import ask

CAPS = {"relay": 100 << 20, "recorder": 1 << 30}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")


@pytest.fixture
def capped(sidecar):
    """Afterwards the same processes must still be there, and recording."""
    wait_until(sidecar.healthy)
    pids = {role: sidecar.pid(role) for role in CAPS}
    for role, pid in pids.items():
        resource.prlimit(pid, resource.RLIMIT_DATA, (CAPS[role], CAPS[role]))
    yield sidecar
    ask(sidecar, "afterwards")
    wait_until(lambda: sidecar.log("--agent", "afterwards"))
    assert {role: sidecar.pid(role) for role in CAPS} == pids
    assert "MemoryError" not in sidecar.output


def gzip_bomb(megabytes):
    packer = zlib.compressobj(wbits=31)
    first, more = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + more * (megabytes - 1)


def test_bodies_that_would_explode_are_relayed_and_stored_as_they_came(capped):
    deep = b"[" * 500_000 + b"]" * 500_000
    bodies = {
        "deep": (b'{"messages": [{"role": "user", "content": %b}]}' % deep, {}),
        "wide": (b'{"messages": [%b{}]}' % (b"{}," * 1_000_000), {}),
        "bomb": (gzip_bomb(4000), {"Content-Encoding": "gzip"}),
    }
    for tag, (body, headers) in bodies.items():
        ask(capped, tag, body, **headers)
    for entry in capped.wait_for_log(len(bodies)):
        assert capped.raw(entry, "request") == bodies[entry["agent"]][0]


def test_a_body_too_large_to_record_is_relayed_and_marked(capped):
    ask(capped, "large", (bytes(1 << 20) for _ in range(300)), **{"Content-Length": 300 << 20})
    [entry] = capped.wait_for_log(1)
    with Log(capped.data) as log:
        body = log.exchange(entry["id"]).request_body
    assert (body.size, "too-large" in body.omitted) == (64 << 20, True)


def test_thousands_of_idle_connections_with_unfinished_heads_keep_nobody_out(capped):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 16384), most))
    with ExitStack() as stack:
        for _ in range(5000):
            idler = stack.enter_context(wire.connect(capped.port))
            with suppress(ConnectionError):
                idler.send(b"GET / HTTP/1.1\r\nX: " + b"x" * 60_000)
        ask(capped, "meanwhile")
        endless = stack.enter_context(wire.connect(capped.port))
        assert endless.send(b"GET / HTTP/1.1\r\nX: ", b"x" * 200_000_000).read_reply().status == 431
