"""However the bytes are cut, client, server and `show --raw` have the same."""

import time
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dgxlens.cli import main
from tests.relay import wire
from tests.relay.wire import LAST_CHUNK, chunk
from tests.sidecar.running import Sidecar, wait_until
from tests.sidecar.traffic import logged

LOOKALIKES = [b"\r\n", b"\n\n", b"0\r\n\r\n", b"data: {}\n\n", b"data: [DONE]\n\n", "é".encode()]
pieces = st.lists(st.binary(min_size=1) | st.sampled_from([*LOOKALIKES, b"x" * 9000]), max_size=8)


@st.composite
def messages(draw, first_line, framings):
    """A body, and the writes that carry its message."""
    parts, framing = draw(pieces), draw(st.sampled_from(framings))
    body = b"".join(parts)
    header, frames = {
        "length": (b"Content-Length: %d\r\n" % len(body), parts),
        "chunked": (b"Transfer-Encoding: chunked\r\n", [*map(chunk, parts), LAST_CHUNK]),
        "close": (b"", parts),
    }[framing]
    frames = [first_line + header + b"\r\n", *frames]
    if draw(st.booleans()):
        return body, frames
    whole = b"".join(frames)
    near_an_end = st.integers(-8, 8).map(lambda offset: offset % len(whole))
    cuts = draw(st.sets(st.integers(0, len(whole)) | near_an_end, max_size=10))
    return body, [whole[a:b] for a, b in pairwise(sorted({0, *cuts, len(whole)}))]


def send_apart(end, writes):
    for write in writes:
        end.send(write)
        time.sleep(0.0005)  # so that most become reads of their own


@pytest.mark.parametrize("examples", [100, pytest.param(3000, marks=pytest.mark.slow)])
def test_client_server_and_log_agree(tmp_path, capsysbinary, examples):
    exchanges = []

    @settings(max_examples=examples, suppress_health_check=list(HealthCheck))
    @given(
        messages(b"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\n", ["length", "chunked"]),
        messages(b"HTTP/1.1 200 OK\r\n", ["length", "chunked", "close"]),
    )
    def relay_one(request, reply):
        with wire.connect(sidecar.port) as client:
            send_apart(client, request[1])
            with server.accept() as upstream:
                assert upstream.read_request().body == request[0]
                send_apart(upstream, reply[1])
            assert client.read_reply().body == reply[0]
        exchanges.append((request[0], reply[0]))

    def shown(entry, side):
        assert main(["show", entry.id, "--raw", side, "--data", str(tmp_path)]) == 0
        return capsysbinary.readouterr().out

    with wire.Server() as server, Sidecar(server.url, tmp_path) as sidecar:
        relay_one()
        wait_until(sidecar.healthy)
        wait_until(lambda: sidecar.recorded() == len(exchanges))
        entries = [entry for entry, _, _ in logged(sidecar)]
        assert [(shown(e, "request"), shown(e, "response")) for e in entries] == exchanges
