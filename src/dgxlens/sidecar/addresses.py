"""Addresses as users write them ▶ listening sockets, the upstream, and the admin port's names."""

import errno
import re
import socket
import sys
import time
from urllib.parse import SplitResult

from dgxlens.errors import UserError
from dgxlens.inputs import parse_url
from dgxlens.relay.server import BACKLOG
from dgxlens.relay.settings import Origin

IP_FREEBIND = 15  # Linux's; the socket module has no name for it
KEEPALIVE_SECONDS = 60
PORT_WAIT_SECONDS = 2  # the children of a supervisor that was killed let go within this

_ENDPOINT = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<host>[^:/\s]*))(?::(?P<port>[0-9]{1,5}))?")

_JOB = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def parse_endpoint(text: str, default_port: int) -> str:
    """HOST:PORT, HOST, :PORT or PORT ▶ HOST:PORT. With no host it is loopback."""
    match = _ENDPOINT.fullmatch(f":{text}" if text.isdecimal() else text)
    if not match or int(match["port"] or 0) > 65535:
        raise UserError(f"{text!r} is not HOST:PORT. Write 127.0.0.1:8001 or [::1]:8001.")
    host = f"[{match['v6']}]" if match["v6"] else match["host"] or "127.0.0.1"
    return f"{host}:{int(match['port'] or default_port)}"


def parse_upstream(url: str) -> Origin:
    parts = parse_url(url, "--upstream", "http://127.0.0.1:8000", login=True)
    if "@" in parts.netloc or parts.query:
        raise UserError("--upstream has a login or a query. Put a key in --upstream-key-file.")
    if not re.fullmatch(r"[!-~]*", parts.path):
        raise UserError("--upstream has a letter in its path that needs %-encoding.")
    tls = parts.scheme == "https"
    prefix = parts.path.rstrip("/").removesuffix("/v1")  # clients send the /v1 themselves
    return Origin(tls, _ascii_host(parts), parts.port or (443 if tls else 80), prefix)


def leads_to(origin: Origin, endpoint: str) -> bool:
    """Whether a relay on `endpoint` would plainly be its own upstream."""
    host, _, port = endpoint.replace("localhost:", "127.0.0.1:").rpartition(":")
    local = {"0.0.0.0": "127.0.0.1", "[::]": "::1"}.get(host, host.strip("[]"))
    return (origin.host.replace("localhost", "127.0.0.1"), origin.port) == (local, int(port))


def listen_on(endpoint: str) -> socket.socket:
    host, _, port = endpoint.rpartition(":")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        listener = socket.socket(family)
        _set_options(listener)
        _bind_when_free(listener, address)
        listener.listen(BACKLOG)
    except (OSError, UnicodeError) as error:
        in_use = getattr(error, "errno", None) == errno.EADDRINUSE
        fix = "Stop what has that port, or choose another." if in_use else "Check the address."
        why = getattr(error, "strerror", error)
        raise UserError(f"cannot listen on {endpoint}: {why}. {fix}") from None
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _set_options(listener: socket.socket) -> None:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # Connections inherit this. It finds a client that vanished while it waited for a reply.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if listener.family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)  # its interface may come up later
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE_SECONDS)


def _bind_when_free(listener: socket.socket, address: tuple[object, ...]) -> None:
    give_up = time.monotonic() + PORT_WAIT_SECONDS
    while True:
        try:
            return listener.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > give_up:
                raise
        time.sleep(0.05)


def host_of(name: str) -> str:
    """What a `Host` header says for an `--admin-name`, which is NAME, NAME:PORT or a URL."""
    return _ascii_host(_parsed_name(name)).removesuffix(".")


def public_url(name: str, port: int, scheme: str = "http") -> str:
    """A URL stays as it is: it is that of a reverse proxy."""
    parts = _parsed_name(name)
    if "://" in name:
        return f"{parts.scheme}://{parts.netloc}"
    return f"{scheme}://{parts.netloc}" + ("" if parts.port else f":{port}")


def parse_scrapes(entries: list[str]) -> dict[str, str]:
    scrapes: dict[str, str] = {}
    for entry in entries:
        job, _, url = map(str.strip, entry.partition("="))
        if not _JOB.fullmatch(job):
            raise UserError("write --scrape JOB=URL, such as node=http://127.0.0.1:9100/metrics.")
        parse_url(url, f"--scrape {job}")  # no login, as it will be on a child's command line
        if scrapes.setdefault(job, url) != url:
            raise UserError(f"--scrape names {job} twice. Give each URL a job of its own.")
    return scrapes


def _parsed_name(name: str) -> SplitResult:
    bare = f"[{name}]" if name.count(":") > 1 and not {"[", "/"} & set(name) else name
    parts = parse_url(bare, "--admin-name", "https://lens.example.com", bare=True)
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise UserError(
            "--admin-name takes a name or a URL without a path,"
            " such as spark.example.com or https://lens.example.com."
        )
    return parts


def _ascii_host(url: SplitResult) -> str:
    return (url.hostname or "").encode("idna").decode()
