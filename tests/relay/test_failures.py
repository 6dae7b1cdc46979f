"""One side is slow, leaves, or is not there."""

import json
import time

import pytest

from dgxlens.spool import Ending
from tests.relay import wire
from tests.relay.wire import LAST_CHUNK, OK, STREAM, chunk, request
from tests.sidecar.running import wait_until

EVENT = chunk(b"data: {}\n\n")


def open_stream(relay, server, target="/v1/chat/completions"):
    client = relay.connect().send(request(target=target))
    upstream = server.accept()
    upstream.read_request()
    for piece in STREAM + EVENT, EVENT:
        upstream.send(piece)
        client.read_until(EVENT)
    return client, upstream


def send_until_blocked(end, piece):
    """Returns how many bytes went before the other side stopped taking them."""
    end.socket.settimeout(0.5)
    for count in range(200_000_000 // len(piece)):
        try:
            end.send(piece)
        except TimeoutError:
            return count * len(piece)
    pytest.fail("the relay never stopped reading")


def test_a_client_that_leaves_closes_the_upstream_connection(relay, server):
    client, upstream = open_stream(relay, server)
    client.close()
    assert upstream.read_to_close() == b""
    capture = relay.capture()
    assert (capture.ending, capture.response) == (Ending.CLIENT_LEFT, b"data: {}\n\n" * 2)


def test_so_does_one_that_leaves_before_the_first_byte(relay, server):
    client = relay.connect().send(request())
    upstream = server.accept()
    upstream.read_request()
    client.close()
    assert upstream.read_to_close() == b""
    capture = relay.capture()
    assert (capture.ending, capture.reply) == (Ending.CLIENT_LEFT, None)


def test_a_slow_reader_holds_back_its_own_stream_and_no_other(relay, server):
    slow, upstream = open_stream(relay, server)
    sent = send_until_blocked(upstream, chunk(b"x" * 4000 + b"\n\n"))
    other = relay.connect().send(request())
    server.answer()
    assert other.read_reply().body == b"ok"
    upstream.close()
    assert len(slow.read_to_close()) >= sent


def test_a_slow_upstream_holds_back_the_upload(relay, server):
    client = relay.connect().send(request(None, "Content-Length: 999000000"))
    upstream = server.accept()
    sent = send_until_blocked(client, bytes(1 << 16))
    client.close()
    assert len(upstream.read_to_close()) > sent // 4


def test_a_reply_may_take_longer_than_any_timeout(start_relay, server):
    relay = start_relay(idle_seconds=0.3)
    client = relay.connect().send(request())
    upstream = server.accept()
    upstream.read_request()
    for _ in range(2):
        assert relay.connect().read_to_close() == b""  # the timeout has passed
    upstream.send(OK)
    assert client.read_reply().body == b"ok"


def test_an_upstream_that_is_not_listening_gives_503_until_it_is(start_relay):
    with wire.Server(listening=False) as server:
        relay = start_relay(server.url)
        body = b"x" * 900_000
        reply = relay.connect().send(request(body)).read_reply()
        assert (reply.status, reply.header("retry-after")) == (503, "10")
        assert json.loads(reply.body)["error"].keys() == {"message", "type", "param", "code"}
        capture = relay.capture()
        assert capture.ending == Ending.NO_REPLY
        assert (capture.request, capture.response) == (body, reply.body)

        waiting = request(None, "Expect: 100-continue", "Content-Length: 5")
        assert relay.connect().send(waiting).read_reply().status == 503

        server.listener.listen()
        client = relay.connect().send(request())
        server.answer()
        assert client.read_reply().status == 200


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"SSH-2.0-OpenSSH\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n",
    ],
)
def test_no_usable_reply_gives_502_and_no_retry(relay, server, answer):
    client = relay.connect().send(request())
    with server.accept() as upstream:
        upstream.read_request()
        upstream.send(answer)
    reply = client.read_reply()
    assert (reply.status, json.loads(reply.body)["error"]["type"]) == (502, "server_error")
    assert relay.capture().ending == Ending.NO_REPLY
    assert not server.was_reached()


@pytest.mark.parametrize("last", [b"", b"zz\r\n" + LAST_CHUNK])
def test_a_stream_that_breaks_is_not_made_to_look_whole(relay, server, last):
    client, upstream = open_stream(relay, server)
    upstream.send(last).close()
    assert client.read_to_close() == b""
    assert relay.capture().ending == Ending.UPSTREAM_BROKE


def test_nor_is_one_whose_fault_has_the_look_of_an_event(relay, server):
    client, upstream = open_stream(relay, server)
    upstream.send(b"zz\r\ndata: {}\n\n\r\n")
    client.read_until(b"\n\n\r\n")
    upstream.send(LAST_CHUNK)
    assert client.read_to_close() == b""
    capture = relay.capture()
    assert (capture.ending, capture.response) == (Ending.UPSTREAM_BROKE, b"data: {}\n\n" * 2)


def test_bytes_after_a_reply_reach_nobody(relay, server):
    client = relay.connect().send(request(), request())
    server.answer(STREAM + LAST_CHUNK + OK.replace(b"ok", b"no"))
    server.answer()
    assert [client.read_reply().body for _ in range(2)] == [b"", b"ok"]


def test_a_connection_that_the_upstream_may_be_closing_is_not_used_again(
    relay, server, monkeypatch
):
    monkeypatch.setattr("dgxlens.relay.upstream.REUSE_SECONDS", 0.01)
    client = relay.connect()
    for _ in range(2):
        client.send(request())
        server.answer()
        assert client.read_reply().status == 200
        time.sleep(0.02)


def test_the_spool_has_a_request_before_the_upstream_does(relay, server):
    relay.connect().send(request(b"question"))
    server.accept().read_request()
    assert [capture.request for capture in relay.unfinished()] == [b"question"]


def test_a_large_requests_last_piece_follows_at_once_and_only_once(
    start_relay, server, monkeypatch
):
    monkeypatch.setattr("dgxlens.relay.server.TICK_SECONDS", 10 * wire.PATIENCE)
    relay, body = start_relay(), b"x" * 50_000
    client = relay.connect().send(request(body) + b"GET")
    upstream = server.accept()
    upstream.read_request()
    client.send(b" /next")
    wait_until(lambda: relay.unfinished()[0].request == body)
    upstream.send(OK)
    assert relay.capture().request == body


@pytest.mark.parametrize(
    ("target", "pieces"),
    [
        ("/v1/chat/completions", [chunk(b"data: [DONE]\n\n")]),
        ("/v1/chat/completions", [b"e\r\ndata: [DO", b"NE]\n\n\r\n"]),
        ("/v1/completions", [chunk(b"data: [DONE]"), chunk(b"\n\n")]),
        ("/v1/messages?beta=true", [chunk(b'data: {"type":"message_stop"}\n\n')]),
        ("/v1/responses", [chunk(b'data: {"type":"response.completed","response":{}}\n\n')]),
    ],
)
def test_the_spool_has_the_last_event_before_the_client_does(
    start_relay, server, monkeypatch, target, pieces
):
    monkeypatch.setattr("dgxlens.relay.server.TICK_SECONDS", 10 * wire.PATIENCE)
    relay = start_relay()
    client, upstream = open_stream(relay, server, target)
    for piece in pieces:
        upstream.send(piece)
        client.read_until(piece)
    [capture] = relay.unfinished()
    assert capture.response.count(b"\n\n") == 3


def test_a_broken_chunk_among_the_first_events_gives_502(relay, server):
    client = relay.connect().send(request())
    server.answer(STREAM + EVENT + b"zz\r\n" + EVENT)
    reply = client.read_reply()
    assert (reply.status, relay.capture().response) == (502, reply.body)


def test_other_events_reach_the_spool_while_the_stream_is_open(relay, server):
    open_stream(relay, server)
    wait_until(lambda: relay.unfinished()[0].response == b"data: {}\n\n" * 2)


def test_a_drain_finishes_open_streams_and_takes_no_new_connection(relay, server):
    client, upstream = open_stream(relay, server)
    relay.drain(patience=0, limit=wire.PATIENCE)
    wait_until(lambda: _refuses(relay))
    upstream.send(LAST_CHUNK)
    assert client.read_to_close() == LAST_CHUNK
    relay.wait_for_exit()
    assert relay.capture().ending == Ending.COMPLETE


def _refuses(relay):
    try:
        relay.connect().close()
    except ConnectionError:
        return True
    return False


def test_a_drain_answers_one_more_request_on_an_idle_connection(relay, server):
    client, upstream = open_stream(relay, server)
    upstream.send(LAST_CHUNK).close()
    client.read_until(LAST_CHUNK)
    relay.capture()
    relay.drain(patience=wire.PATIENCE, limit=wire.PATIENCE)
    client.send(request())
    server.answer()
    assert client.read_reply().header("connection") == "close"
    relay.wait_for_exit()


def test_a_drain_cuts_what_outlasts_it(relay, server):
    client, _ = open_stream(relay, server)
    relay.drain(patience=0, limit=0.1)
    assert client.read_to_close() == b""
    assert relay.capture().ending == Ending.RELAY_STOPPED
