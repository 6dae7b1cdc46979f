"""What goes in comes out, and the spool has the same."""

import gzip
import os
import threading

import pytest

from dgxlens.spool import Ending, Loss
from tests.relay.wire import LAST_CHUNK, OK, STREAM, chunk, request


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "BREW"])
def test_any_method_and_target_pass(relay, server, method):
    target = "/any%2Fpath//../x?a=%20&b"
    client = relay.connect().send(request(b"body", method=method, target=target))
    seen = server.answer()
    assert (seen.head.method.decode(), seen.head.target.decode()) == (method, target)
    assert (seen.body, client.read_reply().body) == (b"body", b"ok")
    capture = relay.capture()
    assert (capture.start.method, capture.start.target) == (method, target)
    assert (capture.request, capture.response, capture.ending) == (b"body", b"ok", Ending.COMPLETE)


def test_headers_keep_their_order_case_repeats_and_bytes(relay, server):
    sent = ["X-b: 1", "x-A: caf\xe9", "X-b: 2", "X-Empty: ", "X-Dgxlens-Agent: scout"]
    client = relay.connect().send(request(None, *sent, method="GET"))
    head = b"HTTP/1.1 418 Short And Stout\r\nB: 1\r\na: \xff\r\nB: 2\r\nContent-Length: 0\r\n\r\n"
    seen = server.answer(head)
    assert [": ".join(header) for header in seen.headers] == ["Host: model.test", *sent]
    assert client.read_until(b"\r\n\r\n") == head


def test_headers_of_one_connection_stay_there(relay, server):
    hops = ["Connection: X-Hop, Content-Length", "X-Hop: 1", "Keep-Alive: 5", "Upgrade: h2c"]
    client = relay.connect().send(request(b"{}", *hops, "Proxy-Authorization: Basic eDp5"))
    seen = server.answer(OK.replace(b"OK\r\n", b"OK\r\nConnection: close\r\nKeep-Alive: 5\r\n"))
    assert seen.headers == [("Host", "model.test"), ("Content-Length", "2")]
    assert client.read_reply().headers == [("Content-Length", "2")]
    client.send(request(b"again"))
    assert server.answer().body == b"again"


def test_each_event_arrives_before_the_next_is_sent(relay, server):
    client = relay.connect().send(request())
    upstream = server.accept()
    upstream.read_request()
    upstream.send(STREAM)
    assert client.read_until(b"\r\n\r\n") == STREAM
    events = [b"data: %d\n\n" % number for number in range(200)]
    for event in events:
        upstream.send(chunk(event))
        assert client.read_until(b"\n\n\r\n") == chunk(event)
    upstream.send(LAST_CHUNK)
    capture = relay.capture()
    starts = [0, *capture.chunk_ends]
    assert [capture.response[a:b] for a, b in zip(starts, capture.chunk_ends)] == events  # noqa: B905
    assert 0 < capture.reply.seconds < capture.chunk_times[0]
    assert capture.chunk_times == sorted(capture.chunk_times)


def test_compressed_bodies_stay_compressed(relay, server):
    asked, answered = gzip.compress(b"question" * 99), gzip.compress(b"answer" * 99)
    client = relay.connect().send(request(asked, "Content-Encoding: gzip"))
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert server.answer(head + chunk(answered) + LAST_CHUNK).body == asked
    assert client.read_reply().body == answered
    capture = relay.capture()
    assert (capture.request, capture.response) == (asked, answered)


def test_chunked_bodies_keep_their_trailers(relay, server):
    body = b"3;note=x\r\none\r\n4\r\n\r\n\r\n\r\n0\r\nX-Sum: 7\r\n\r\n"
    client = relay.connect().send(request(None, "Transfer-Encoding: chunked") + body)
    for message in server.answer(STREAM + body), client.read_reply():
        assert (message.body, message.trailers) == (b"one\r\n\r\n", [(b"x-sum", b"7")])
    assert relay.capture().request == b"one\r\n\r\n"


def test_the_upstream_answers_expect_100_continue(relay, server):
    head = request(None, "Expect: 100-continue", "Content-Length: 4")
    client = relay.connect().send(head)
    upstream = server.accept()
    assert upstream.read_until(b"\r\n\r\n") == head
    upstream.send(b"HTTP/1.1 100 Continue\r\n\r\n")
    assert client.read_until(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.send(b"body")
    upstream.read_until(b"body")
    upstream.send(OK)
    assert client.read_reply().status == relay.capture().reply.status == 200


def test_a_reply_before_the_end_of_an_upload_reaches_the_client(relay, server):
    client = relay.connect().send(request(None, "Content-Length: 9000000") + b"start")
    upstream = server.accept()
    upstream.read_until(b"start")
    upstream.send(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
    client.send(bytes(8_000_000))
    reply = client.read_reply()
    assert (reply.status, reply.header("connection")) == (413, "close")
    assert relay.capture().request_loss == Loss.UNFINISHED


def test_pipelined_requests_are_answered_in_order_on_one_connection(relay, server):
    chunked = request(None, "Transfer-Encoding: chunked") + chunk(b"two") + LAST_CHUNK
    client = relay.connect().send(request(b"one") + chunked + b"\r\n" + request(b"three"))
    upstream = server.accept()
    for _ in range(3):
        upstream.send(STREAM + chunk(upstream.read_request().body.upper()) + LAST_CHUNK)
    assert [client.read_reply().body for _ in range(3)] == [b"ONE", b"TWO", b"THREE"]
    pairs = [(capture.request, capture.response) for capture in relay.captures_now()]
    assert pairs == [(b"one", b"ONE"), (b"two", b"TWO"), (b"three", b"THREE")]


@pytest.mark.parametrize(
    ("method", "head"),
    [
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n"),
        ("HEAD", STREAM),
        ("GET", b"HTTP/1.1 204 No Content\r\n\r\n"),
        ("GET", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 500\r\n\r\n"),
    ],
)
def test_a_reply_with_no_body_leaves_the_connection_usable(relay, server, method, head):
    client = relay.connect().send(request(None, method=method), request())
    upstream = server.accept()
    for reply in head, OK:
        upstream.read_request()
        upstream.send(reply)
    assert client.read_until(b"ok") == head + OK


def test_a_reply_may_end_with_its_connection(relay, server):
    client = relay.connect().send(request())
    with server.accept() as upstream:
        upstream.read_request()
        upstream.send(b"HTTP/1.0 200 OK\r\n\r\nall of it")
    assert client.read_reply().body == b"all of it"
    assert relay.capture().ending == Ending.COMPLETE


def test_an_http_1_0_client_gets_no_chunks(relay, server):
    client = relay.connect().send(b"GET /v1/models HTTP/1.0\r\n\r\n")
    seen = server.answer(STREAM + chunk(b"data: 1\n\n") + chunk(b"data: 2\n\n") + LAST_CHUNK)
    assert seen.header("host") == f"127.0.0.1:{server.port}"
    head, _, body = client.read_to_close().partition(b"\r\n\r\n")
    assert (b"chunked" in head, body) == (False, b"data: 1\n\ndata: 2\n\n")


def test_an_upgrade_becomes_a_tunnel(relay, server):
    upgrade = ["Upgrade: websocket", "Connection: Upgrade"]
    client = relay.connect().send(request(None, *upgrade, method="GET") + b"\x81early")
    upstream = server.accept()
    assert upstream.read_until(b"\r\n\r\n") == request(None, *upgrade, method="GET")
    accepted = b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
    upstream.send(accepted + b"\x81hello")
    assert client.read_until(b"hello") == accepted + b"\x81hello"
    client.send(b"\x00late")
    assert upstream.read_until(b"late") == b"\x81early\x00late"
    upstream.send(b"bye").close()
    assert client.read_to_close() == b"bye"
    assert relay.capture().reply.status == 101


def test_an_upgrade_that_is_ignored_stays_http(relay, server):
    client = relay.connect().send(request(b"one", "Upgrade: h2c", "Connection: Upgrade"))
    client.send(request(b"two"))
    upstream = server.accept()
    for _ in range(2):
        upstream.read_request()
        upstream.send(OK)
        client.read_reply()
    assert [capture.request for capture in relay.captures_now()] == [b"one", b"two"]


def test_a_large_upload_and_download_pass_whole(relay, server):
    body = os.urandom(20_000_000)
    client = relay.connect()
    threading.Thread(target=client.send, args=[request(body)]).start()
    upstream = server.accept()
    assert upstream.read_request().body == body
    threading.Thread(target=upstream.send, args=[STREAM, chunk(body), LAST_CHUNK]).start()
    assert client.read_reply().body == body
    capture = relay.capture()
    assert capture.request == capture.response == body


@pytest.mark.parametrize(
    ("sent", "forwarded", "agent"),
    [
        ("/agent/scout/v1/models?x=1", "/v1/models?x=1", "scout"),
        ("/agent/caf%C3%A9%20bot/v1/models", "/v1/models", "café bot"),
        ("http://model.test/agent/scout/v1/models", "/v1/models", "scout"),
        ("/agent/scout", "/agent/scout", None),
        ("/agents/scout/v1/models", "/agents/scout/v1/models", None),
        ("/v1/agent/scout/v1", "/v1/agent/scout/v1", None),
    ],
)
def test_only_an_agents_base_url_is_rewritten(relay, server, sent, forwarded, agent):
    relay.connect().send(request(None, method="GET", target=sent))
    assert server.answer().head.target.decode() == forwarded
    start = relay.capture().start
    assert (start.target, start.path_agent) == (forwarded, agent)


def test_the_upstreams_path_goes_in_front(start_relay, server):
    start_relay(f"{server.url}/api/v1/").connect().send(request())
    assert server.answer().head.target == b"/api/v1/chat/completions"


def test_each_exchange_has_the_deployment_of_its_moment(start_relay, server, tmp_path):
    file = tmp_path / "deployment.json"
    relay = start_relay(deployment_file=str(file))
    for content in None, b'{"release": "0.19.0"}', b'{"release": "0.31.0"}':
        if content:
            file.write_bytes(content)
        relay.connect().send(request())
        server.answer()
        assert relay.capture().start.deployment == content
