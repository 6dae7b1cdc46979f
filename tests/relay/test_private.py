"""Who may pass, and what the spool never holds."""

import json
import ssl

import pytest

from dgxlens.relay.credentials import Fingerprinter
from dgxlens.relay.settings import Key
from dgxlens.spool import Ending, Loss
from tests.relay import wire
from tests.relay.certificates import self_signed
from tests.relay.wire import OK, request

KEYS = [Key("ada", "key-of-ada"), Key("cron", "key-of-cron", "nightly")]
ADA, CRON = "Authorization: Bearer key-of-ada", "x-api-key: key-of-cron"


@pytest.mark.parametrize(
    "sent",
    [
        request(b"secret prompt"),
        request(b"secret prompt", target="/invocations"),
        request(b"secret prompt", "Authorization: Bearer key-of-adam"),
        request(b"secret prompt", "Authorization: Basic key-of-ada"),
        request(b"secret prompt", "Authorization: Bearer ", "x-api-key:"),
        request(b"secret prompt" * 500_000),
        request(None, method="GET", target="/metrics"),
        request(None, method="GET", target="/health/../metrics"),
        request(None, method="POST", target="/health"),
        request(b"secret prompt", method="GET", target="/health"),
        request(None, "Connection: Upgrade", "Upgrade: h2c", method="GET", target="/health"),
    ],
    ids=range(11),
)
def test_every_route_needs_a_key(start_relay, server, sent):
    relay = start_relay(keys=KEYS)
    reply = relay.connect().send(sent).read_reply()
    assert (reply.status, json.loads(reply.body)["error"]["code"]) == (401, "invalid_api_key")
    capture = relay.capture()
    assert (capture.ending, capture.reply.status, capture.request) == (Ending.REFUSED, 401, b"")
    assert not server.was_reached()


def test_so_does_each_request_of_a_connection(start_relay, server):
    client = start_relay(keys=KEYS).connect().send(request(b"{}", ADA) + request())
    server.answer()
    assert [client.read_reply().status for _ in range(2)] == [200, 401]


def test_the_health_check_needs_none_and_is_not_recorded(start_relay, server):
    relay = start_relay(keys=KEYS, upstream_key="key-of-upstream")
    client = relay.connect().send(request(None, method="GET", target="/health"))
    assert server.answer().header("authorization") is None
    assert client.read_reply().status == 200
    assert relay.captures_now() == []


@pytest.mark.parametrize(
    ("header", "client", "agent"),
    [
        (ADA, "ada", None),
        ("authorization: bearer  key-of-ada", "ada", None),
        (CRON, "cron", "nightly"),
    ],
)
def test_a_key_names_the_client(start_relay, server, header, client, agent):
    relay = start_relay(keys=KEYS)
    relay.connect().send(request(b"{}", header))
    assert ": ".join(server.answer().headers[1]) == header
    start = relay.capture().start
    assert (start.client, start.key_agent) == (client, agent)


def test_the_upstreams_key_replaces_the_clients(start_relay, server):
    start_relay(keys=KEYS, upstream_key="theirs").connect().send(request(b"{}", ADA, CRON))
    seen = server.answer()
    assert (seen.header("authorization"), seen.header("x-api-key")) == ("Bearer theirs", "theirs")
    assert "key-of" not in str(seen.headers)


def test_only_allowed_networks_pass_whatever_they_claim(start_relay, server):
    relay = start_relay(allow=["127.0.0.0/31", "::1"])
    outsider = relay.connect("127.0.0.2").send(request(b"{}", "X-Forwarded-For: 127.0.0.1"))
    assert outsider.read_reply().status == 403
    assert relay.capture().start.client == "127.0.0.2"
    insider = relay.connect().send(request())
    server.answer()
    assert insider.read_reply().status == 200


@pytest.mark.parametrize(
    ("rule", "recorded"),
    [
        ({"record": ["ada"]}, ["ada"]),
        ({"record": ["127.0.0.2"]}, ["cron"]),
        ({"no_record": ["ada"]}, ["cron"]),
        ({"record": ["127.0.0.0/8"], "no_record": ["cron"]}, ["ada"]),
    ],
)
def test_a_client_that_is_not_recorded_still_passes(start_relay, server, rule, recorded):
    relay = start_relay(keys=KEYS, **rule)
    for key, source in (ADA, "127.0.0.1"), (CRON, "127.0.0.2"):
        client = relay.connect(source).send(request(b"{}", key, "X-Dgxlens-Agent: ada"))
        server.answer()
        assert client.read_reply().status == 200
    assert [capture.start.client for capture in relay.captures_now()] == recorded


def test_bodies_that_are_switched_off_never_reach_the_spool(start_relay, server):
    relay = start_relay(keys=KEYS, no_bodies=["ada"])
    relay.connect().send(request(b"private question", ADA))
    server.answer(wire.STREAM + wire.chunk(b"private answer") + wire.LAST_CHUNK)
    capture = relay.capture()
    assert capture.request_loss == capture.response_loss == Loss.BODIES_OFF
    assert (capture.request_size, capture.response_size) == (16, 14)
    assert b"private" not in relay.spool_bytes()


@pytest.mark.parametrize(
    ("target", "header"),
    [
        ("/", "Authorization: Bearer hunter22"),
        ("/", "Authorization: hunter22"),
        ("/", "Proxy-Authorization: Basic hunter22"),
        ("/", "X-Api-Key: hunter22"),
        ("/", "X-Goog-Api-Key: hunter22"),
        ("/", "X-Amz-Security-Token: hunter22"),
        ("/", "Cf-Access-Client-Secret: hunter22"),
        ("/", "Cookie: a=b; session=hunter22"),
        ("/", "X-Odd: Bearer hunter22"),
        ("/", "X-Odd: use sk-hunter22hunter22hunter22"),
        ("/", "Sec-WebSocket-Protocol: realtime, insecure-api-key.hunter22"),
        ("/", "Referer: https://me:hunter22@site.test/"),
        ("/", "Referer: https://site.test/#access_token=hunter22"),
        ("/", "X-Original-Uri: /v1?key=hunter22"),
        ("/v1?api_key=hunter22", "A: b"),
        ("/v1?a=1&%6Bey=hunter22&b=2", "A: b"),
        ("/v1?a=1;token=hunter22", "A: b"),
        ("/v1?next=%2Fv2%3Fkey%3Dhunter22", "A: b"),
        ("/v1?odd=hunter22hunter22hunter22", "A: b"),
        ("http://me:hunter22@model.test/v1", "A: b"),
    ],
)
def test_credentials_pass_and_never_reach_the_spool(relay, server, target, header):
    relay.connect().send(request(b"{}", header, target=target))
    server.answer(OK.replace(b"OK\r\n", b"OK\r\nSet-Cookie: id=hunter22\r\n"))
    relay.capture()
    assert b"hunter22" not in relay.spool_bytes()
    assert b"fingerprint:" in relay.spool_bytes()


@pytest.mark.parametrize(
    "sent",
    [
        request(
            None, ADA, "X-Odd: key-of-cron", target="/agent/key-of-ada/key-of-ada?q=key-of-ada"
        ),
        request(None, "Authorization: Bearer key-of-nobody"),
        request(None, "Authorization : Bearer key-of-ada"),
    ],
    ids=["misplaced", "wrong", "malformed"],
)
def test_nor_do_keys_in_odd_places_or_refused_requests(start_relay, sent):
    with wire.Server(listening=False) as server:
        relay = start_relay(server.url, keys=KEYS)
        relay.connect().send(sent).read_reply()
    assert b"key-of" not in relay.spool_bytes()
    assert relay.capture()


def test_what_names_an_agent_or_a_conversation_is_kept():
    headers = [
        ("x-claude-code-session-id", "0b7c8a52-6d1e-4c38-9f5a-2e7d41c0aa19"),
        ("session_id", "0b7c8a52"),
        ("X-Dgxlens-Agent", "token counter"),
        ("X-Dgxlens-Agent", "basic research"),
        ("x-ratelimit-remaining-tokens", "900"),
        ("User-Agent", "OpenAI/Python 2.1 (+https://site.test/about)"),
    ]
    assert Fingerprinter("k").headers(headers) == headers
    assert Fingerprinter("k").url("/v1?api-version=2026-01-01") == "/v1?api-version=2026-01-01"


def test_a_fingerprint_follows_the_secret_and_the_sidecars_key():
    ours, theirs = Fingerprinter("ours"), Fingerprinter("theirs")
    [(_, in_header)] = ours.headers([("x-api-key", "a b")])
    assert ours.url("/?key=a+b") == f"/?key={in_header}"
    assert in_header not in (ours.of("a c"), theirs.of("a b"))


def test_tls_on_both_sides(start_relay, tmp_path):
    certificate, key = self_signed(tmp_path)
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(certificate, key)
    trusting = ssl.create_default_context(cafile=certificate)
    body = b"x" * 60_000
    with wire.Server(serving) as server:
        relay = start_relay(server.url, upstream_ca=certificate, tls_cert=certificate, tls_key=key)
        secured = trusting.wrap_socket(relay.connect().socket, server_hostname="127.0.0.1")
        with wire.End(secured) as client:
            client.send(request(body))
            seen = server.answer()
            assert (seen.body, seen.header("host")) == (body, f"127.0.0.1:{server.port}")
            assert client.read_reply().body == b"ok"
            assert client.send(b"nonsense\r\n\r\n").read_reply().status == 400

        client = start_relay(server.url).connect().send(request())
        with pytest.raises((ssl.SSLError, ConnectionError)):
            server.accept()
        reply = client.read_reply()
        assert (reply.status, b"not trusted" in reply.body) == (502, True)
