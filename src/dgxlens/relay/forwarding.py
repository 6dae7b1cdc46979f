"""A head as the next hop gets it: the same, but for what belongs to one connection."""

import ipaddress
import re
from urllib.parse import unquote

from dgxlens.relay.errors import RelayError, malformed
from dgxlens.relay.framing import Head, ReplyHead, RequestHead
from dgxlens.relay.settings import Origin
from dgxlens.spool import Headers

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"}
)
_FRAMING = frozenset(
    {"content-length", "host", "transfer-encoding"}
)  # Connection cannot drop these
_ABSOLUTE = re.compile(r"https?://[^/?]*/?", re.IGNORECASE)
_AGENT = re.compile(r"/agent/([^/?]+)(?=/)")


def route(request: RequestHead) -> tuple[str, str | None]:
    """The upstream's path and query, and the agent that the base URL names."""
    target = request.target
    if request.method == "CONNECT":
        raise RelayError(405, "not_a_proxy", "use this address as the base URL, not as a proxy.")
    if absolute := _ABSOLUTE.match(target):
        target = "/" + target[absolute.end() :]
    if not target.startswith("/") and target != "*":
        raise malformed("the request's path must begin with /")
    if named := _AGENT.match(target):
        return target[named.end() :], unquote(named[1].encode("latin-1"))
    return target, None


class Forwarder:
    def __init__(self, origin: Origin, key: str | None) -> None:
        self._origin = origin
        self._key = key
        # A server with a name may pick its site by Host. vLLM only builds its redirects from it,
        # and those must lead back here.
        self._keeps_host = not origin.tls and _is_address(origin.host)

    def request(self, request: RequestHead, target: str, *, with_key: bool) -> bytes:
        headers = _end_to_end(request)
        if not (self._keeps_host and request.values("host")):
            headers = [("Host", self._origin.authority), *_without(headers, "host")]
        if self._key and with_key:
            headers = _without(headers, "authorization", "x-api-key")
            headers.append(("Authorization", f"Bearer {self._key}"))
            if request.values("x-api-key"):
                headers.append(("x-api-key", self._key))
        if request.wants_upgrade:
            headers += _upgrade(request)
        path = target if target == "*" else self._origin.prefix + target
        return _serialise(f"{request.method} {path} HTTP/1.1", headers)


def reply_head(reply: ReplyHead, request: RequestHead, *, keep_alive: bool = True) -> bytes:
    headers = _end_to_end(reply)
    if request.old_version:
        headers = _without(headers, "transfer-encoding")
    if reply.status == 101:
        headers += _upgrade(reply)
    elif not keep_alive:
        headers.append(("Connection", "close"))
    return _serialise(f"HTTP/1.1 {reply.status}{reply.reason}", headers)


def _end_to_end(head: Head) -> Headers:
    dropped = _HOP_BY_HOP.union(head.options) - _FRAMING
    return [header for header in head.headers if header[0].lower() not in dropped]


def _without(headers: Headers, *names: str) -> Headers:
    return [header for header in headers if header[0].lower() not in names]


def _upgrade(head: Head) -> Headers:
    return [*(("Upgrade", value) for value in head.values("upgrade")), ("Connection", "Upgrade")]


def _serialise(first_line: str, headers: Headers) -> bytes:
    return "\r\n".join([first_line, *map(": ".join, headers), "", ""]).encode("latin-1")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return True
