"""A real sidecar in a network namespace, with a neighbour on each kind of network."""

import contextlib
import os
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

import httpx
import pytest
from starlette.testclient import TestClient

from tests.clients import network
from tests.relay.certificates import self_signed
from tests.sidecar.running import Sidecar
from tests.sidecar.traffic import Model, question
from tests.web.door import SECRETS, door

# By kind: the sidecar's interface, its address there, and the neighbour's.
NETWORKS = {
    "private": ("lan", "192.168.7.1", "192.168.7.2"),
    "carrier": ("wwan", "100.70.0.1", "100.70.0.2"),
    "tailscale": ("tailscale0", "100.64.0.1", "100.64.0.2"),
    "public": ("wan", "203.0.113.1", "203.0.113.2"),
}
NEIGHBOURS = f"dgxlens-neighbours-{os.getpid()}"
BUDGET = "jobs: {sync: {every: 1d, tolerate: [{what: It fails, detector: 'run:failed', rate: 9%}]}}"
READERS = ("read", "operate", "admin")


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@pytest.fixture(scope="module")
def model():
    with network.loopback_alone(), Model() as model:
        ip(f"netns add {NEIGHBOURS}")
        try:
            for name, own, theirs in NETWORKS.values():
                ip(f"link add {name} up type veth peer name to-{name} netns {NEIGHBOURS}")
                ip(f"address add {own}/24 dev {name}")
                ip(f"-n {NEIGHBOURS} address add {theirs}/24 dev to-{name}")
                ip(f"-n {NEIGHBOURS} link set to-{name} up")
            yield model
        finally:
            ip(f"netns delete {NEIGHBOURS}")


@contextlib.contextmanager
def running(model, folder, *flags):
    files = {
        "--keys": f"laptop {SECRETS['key']}",
        "--tokens": "\n".join(f"a-{r} {r} {SECRETS[r]}" for r in ("read", "operate", "scrape")),
        "--admin-token-file": SECRETS["admin"],
        "--budget": BUDGET,
    }
    for flag, text in files.items():
        (folder / flag[2:]).write_text(text)
        flags += (flag, folder / flag[2:])
    everywhere = ("--listen", "0.0.0.0:0", "--admin", "0.0.0.0:0")
    with Sidecar(model.url, folder / "data", *everywhere, *flags) as sidecar:
        yield sidecar


@pytest.fixture(scope="module")
def plain(model, tmp_path_factory):
    with running(model, tmp_path_factory.mktemp("plain")) as sidecar:
        yield sidecar


@pytest.fixture(scope="module")
def with_tls(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = self_signed(folder)
    flags = ("--tls-cert", certificate, "--tls-key", key, "--private-metrics", "--admin-name=spark")
    with running(model, folder, *flags) as sidecar:
        sidecar.trust = ssl.create_default_context(cafile=certificate)
        sidecar.trust.check_hostname = False
        yield sidecar


def ask(sidecar, kind, place, role=None, *, scheme="http", headers=None, **options):
    """`place` is a method and a path. Those under /v1 go to the relay."""
    method, path = place.split()
    port = sidecar.port if path.startswith("/v1") else urlsplit(sidecar.admin_url).port
    headers = {**({"Authorization": f"Bearer {SECRETS[role]}"} if role else {}), **(headers or {})}
    options |= {"verify": getattr(sidecar, "trust", False), "trust_env": False, "timeout": 60}
    is_here = kind == "loopback"
    url = f"{scheme}://{'127.0.0.1' if is_here else NETWORKS[kind][1]}:{port}{path}"
    with contextlib.nullcontext() if is_here else network.inside(NEIGHBOURS):
        return httpx.request(method, url, headers=headers, **options)


def of_machines(sidecar, kind, **options):
    chat = ask(sidecar, kind, "POST /v1/chat/completions", "key", content=question("a"), **options)
    return [
        chat.status_code,
        ask(sidecar, kind, "POST /api/v1/heartbeats/sync", "key", **options).status_code,
        ask(sidecar, kind, "GET /metrics", "scrape", **options).status_code,
    ]


def log_in(sidecar, kind, **options):
    return ask(sidecar, kind, "POST /login", data={"token": SECRETS["read"]}, **options)


@pytest.mark.parametrize("kind", ["loopback", "tailscale"])
def test_loopback_and_tailscale_take_everything_in_clear_text(plain, kind):
    assert of_machines(plain, kind) == [200] * 3
    assert log_in(plain, kind).status_code == 303
    assert ask(plain, kind, "GET /api/v1/exchanges", "read").status_code == 200


@pytest.mark.parametrize("kind", ["private", "carrier"])
def test_a_private_network_takes_requests_heartbeats_reports_and_scrapes(plain, kind):
    assert of_machines(plain, kind) == [200] * 3
    report = {"exchange": "no-such-reply", "check": "read-back", "result": "pass"}
    there, here = (
        ask(plain, origin, "POST /api/v1/reports", "key", json=report).status_code
        for origin in (kind, "loopback")
    )
    assert there == here != 403
    assert ask(plain, kind, "GET /metrics").status_code == 401


def test_a_public_address_gets_nothing_in_clear_text_but_the_health_check(plain):
    assert of_machines(plain, "public") == [403] * 3
    assert ask(plain, "public", "GET /healthz").status_code == 200


@pytest.mark.parametrize("kind", ["private", "carrier", "public"])
def test_nothing_that_reads_or_logs_in_is_taken_in_clear_text_whatever_it_claims(plain, kind):
    claims = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.1"}
    for place in ("GET /api/v1/exchanges", "GET /metrics", "POST /api/v1/heartbeats/sync"):
        for role in READERS:
            assert ask(plain, kind, place, role, headers=claims).json()["code"] == "tls-required"
    assert ask(plain, kind, "GET /api/v1/exchanges", "key").status_code == 403
    assert log_in(plain, kind, headers=claims).status_code == 403
    assert 'name="token"' not in ask(plain, kind, "GET /login").text

    code = ask(plain, "loopback", "POST /login/code", "read").json()["code"]
    assert ask(plain, kind, f"GET /login?code={code}").status_code == 403
    cookie = {"Cookie": log_in(plain, "loopback").headers["set-cookie"].partition(";")[0]}
    assert ask(plain, "loopback", "GET /api/v1/exchanges", headers=cookie).status_code == 200
    assert ask(plain, kind, "GET /api/v1/exchanges", headers=cookie).status_code in (401, 403)


def test_a_link_that_cannot_open_gives_the_command_that_can(plain):
    assert (
        "dgxlens open 3f9a1c2be4d0-17"
        in ask(plain, "private", "GET /exchanges/3f9a1c2be4d0-17").text
    )


def test_with_a_certificate_the_same_port_takes_everything_over_tls(with_tls):
    assert of_machines(with_tls, "public", scheme="https") == [200] * 3
    assert "Secure" in log_in(with_tls, "public", scheme="https").headers["set-cookie"]
    metrics = ask(with_tls, "public", "GET /metrics", "read", scheme="https").text
    assert 'dgxlens_page_info{url="https://spark:' in metrics


def test_beside_tls_clear_text_goes_on_as_before_and_no_silent_client_holds_it_up(with_tls):
    address = ("127.0.0.1", urlsplit(with_tls.admin_url).port)
    socket.create_connection(address).close()
    with socket.create_connection(address), socket.create_connection(address) as broken:
        broken.sendall(b"\x16 is no handshake")
        assert ask(with_tls, "loopback", "GET /api/v1/exchanges", "read").status_code == 200
        assert ask(with_tls, "private", "GET /metrics", "scrape").status_code == 200
        assert log_in(with_tls, "private").status_code == 403
    assert "Traceback" not in with_tls.output


def test_private_metrics_need_a_token_on_loopback_too(plain, with_tls):
    assert ask(plain, "loopback", "GET /metrics").status_code == 200
    assert ask(with_tls, "loopback", "GET /metrics").status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-Forwarded-For": "203.0.113.2", "X-Forwarded-Proto": "https"}, 200),
        ({"Forwarded": 'for="[2001:db8::1]:4711";proto=https'}, 200),
        ({"X-Forwarded-For": "100.64.0.2"}, 200),
        ({"Forwarded": 'for="[::1]:4711"'}, 200),
        ({"X-Forwarded-For": "192.168.7.2", "X-Forwarded-Proto": "http"}, 403),
        ({"X-Forwarded-For": "127.0.0.1, 192.168.7.2", "X-Forwarded-Proto": "https, http"}, 403),
        ({"X-Real-IP": "203.0.113.2"}, 403),
        ({"X-Forwarded-Proto": "http"}, 403),
        ({"Forwarded": "for=unknown"}, 403),
    ],
)
def test_a_proxy_on_this_machine_is_believed_about_its_client(plain, headers, status):
    answer = ask(plain, "loopback", "GET /api/v1/exchanges", "read", headers=headers)
    assert answer.status_code == status


@pytest.mark.parametrize(
    ("peer", "status"),
    [("fd00::2", 200), ("fe80::2%eth0", 200), ("::ffff:10.0.0.2", 200), ("2001:db8::2", 403)],
)
def test_an_ipv6_address_is_private_or_public_as_its_range_says(plain, peer, status):
    client = TestClient(door(plain.data), "http://localhost", client=(peer, 1))
    headers = {"Authorization": f"Bearer {SECRETS['scrape']}"}
    assert client.get("/metrics", headers=headers).status_code == status
