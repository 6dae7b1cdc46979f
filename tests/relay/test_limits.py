"""What the relay refuses, and what it relays without recording."""

import json

import pytest

from dgxlens import spool
from dgxlens.spool import Ending, Loss
from tests.relay.wire import LAST_CHUNK, OK, STREAM, chunk, request
from tests.sidecar.running import wait_until

CHUNKED = "Transfer-Encoding: chunked"
AMBIGUOUS = {
    "length and chunks": request(LAST_CHUNK, CHUNKED),
    "two lengths": request(b"{}", "Content-Length: 1"),
    "the same length twice": request(b"{}", "Content-Length: 2"),
    "a list of lengths": request(None, "Content-Length: 2, 2") + b"{}",
    "a signed length": request(None, "Content-Length: +2") + b"{}",
    "a length in superscript": request(None, "Content-Length: \xb2") + b"{}",
    "an enormous length": request(None, "Content-Length: " + "9" * 5000),
    "chunked twice": request(None, CHUNKED, CHUNKED) + LAST_CHUNK,
    "another coding": request(None, "Transfer-Encoding: chunked, gzip") + LAST_CHUNK,
    "chunks in HTTP/1.0": request(None, CHUNKED).replace(b"1.1", b"1.0") + LAST_CHUNK,
    "a space before the colon": request(None, "Content-Length : 2") + b"{}",
    "a folded header": request(None, "X-Note: a", " Content-Length: 2") + b"{}",
    "a bare LF": request(None, "X-Note: a\nContent-Length: 2") + b"{}",
    "a bare CR": request(None, "X-Note: a\rContent-Length: 2") + b"{}",
    "only bare LFs": b"GET / HTTP/1.1\nHost: a\n\n",
    "a NUL": request(None, "X-Note: a\0b"),
    "two hosts": request(None, "Host: other.test"),
    "a space in the path": request(None, target="/a b"),
    "a path with no slash": request(None, target="v1/models"),
    "a chunk size with a prefix": request(None, CHUNKED) + b"0x2\r\n{}\r\n" + LAST_CHUNK,
    "a chunk longer than its size": request(None, CHUNKED) + b"1\r\n{}\r\n" + LAST_CHUNK,
    "a bare LF in a chunk's line": request(None, CHUNKED) + b"2;a\n{}\r\n" + LAST_CHUNK,
    "HTTP/2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "TLS": b"\x16\x03\x01\x02\x00\x01",
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_ambiguous_framing_is_refused_and_never_forwarded(relay, server, case):
    client = relay.connect().send(AMBIGUOUS[case])
    reply = client.read_reply()
    assert (reply.status, json.loads(reply.body)["error"]["code"]) == (400, "malformed_http")
    assert client.read_to_close() == b""
    assert relay.capture().ending == Ending.REFUSED
    assert not server.was_reached()


def test_a_body_that_turns_bad_never_reaches_the_upstream_whole(relay, server):
    client = relay.connect().send(request(None, CHUNKED) + chunk(b"good"))
    upstream = server.accept()
    upstream.read_until(b"good\r\n")
    assert client.send(b"bad\n" + LAST_CHUNK).read_reply().status == 400
    assert upstream.read_to_close() == b""


def test_the_relay_is_not_a_forward_proxy(relay, server):
    sent = request(None, method="CONNECT", target=f"127.0.0.1:{server.port}")
    assert relay.connect().send(sent).read_reply().status == 405
    assert not server.was_reached()


def test_a_head_just_under_the_limits_passes(relay, server):
    headers = [f"X-{number}: {'x' * 300}" for number in range(198)]
    relay.connect().send(request(b"{}", *headers))
    assert len(server.answer().headers) == 200


@pytest.mark.parametrize(
    "sent",
    [
        request(None, "X-Large: " + "x" * (64 << 10)),
        request(None, target="/" + "x" * 3_000_000),
        request(None, *["A: b"] * 200),
        request(None, CHUNKED) + b"0\r\nX-Trailer: " + b"x" * 400_000,
    ],
    ids=["header", "target", "count", "trailer"],
)
def test_a_head_over_them_gets_431(relay, sent):
    assert relay.connect().send(sent).read_reply().status == 431


def test_bodies_too_large_to_record_are_relayed_and_marked(start_relay, server):
    relay = start_relay(max_body=1000)
    body = bytes(range(250)) * 20
    client = relay.connect().send(request(body))
    assert server.answer(STREAM + chunk(body) + LAST_CHUNK).body == body
    assert client.read_reply().body == body
    capture = relay.capture()
    assert capture.request == capture.response == body[:1000]
    assert capture.request_loss == capture.response_loss == Loss.TOO_LARGE
    assert capture.request_size == capture.response_size == 5000


def test_a_body_at_the_limit_is_recorded_whole(start_relay, server):
    relay = start_relay(max_body=2)
    relay.connect().send(request(b"{}"))
    server.answer()
    capture = relay.capture()
    assert (capture.request_loss, capture.response_loss) == (None, None)


def test_a_head_that_trickles_in_does_not_keep_its_connection(start_relay):
    client = start_relay(idle_seconds=0.2).connect().send(b"GET / HTTP/1.1\r\nX: ")

    def closed():
        try:
            client.send(b"x")
        except ConnectionError:
            return True

    wait_until(closed)


def test_a_body_that_stops_coming_gets_408(start_relay, server):
    relay = start_relay(idle_seconds=0.5)
    client = relay.connect().send(request(b"whole")[:-2])
    assert client.read_reply().status == 408
    assert server.accept().read_to_close().endswith(b"who")
    assert relay.capture().request_loss == Loss.UNFINISHED


def test_idle_connections_give_way_to_a_new_one(start_relay, server):
    relay = start_relay(max_connections=5)
    idle = [relay.connect() for _ in range(20)]
    client = relay.connect().send(request())
    server.answer()
    assert client.read_reply().status == 200
    assert idle[0].read_to_close() == b""


def test_busy_connections_do_not(start_relay, server):
    relay = start_relay(max_connections=2)
    clients = [relay.connect().send(request()) for _ in range(2)]
    upstreams = [server.accept() for _ in clients]
    for _ in range(3):
        reply = relay.connect().send(request()).read_reply()
        assert (reply.status, reply.header("retry-after")) == (503, "10")
    for upstream in upstreams:
        upstream.send(OK)
    assert [client.read_reply().status for client in clients] == [200, 200]


def test_a_flood_of_refusals_is_counted_and_only_its_start_recorded(relay):
    for _ in range(40):
        sent = request(None, "X-Pad: " + "x" * 60_000, target="nowhere")
        assert relay.connect().send(sent).read_reply().status == 400
    assert 0 < len(relay.captures_now()) <= 10
    wait_until(lambda: spool.health(relay.data).status.refused == 40)
