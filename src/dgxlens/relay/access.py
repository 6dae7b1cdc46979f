"""Who may pass, and whose traffic is recorded. Both follow the client and never the agent."""

import hashlib
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_network

from dgxlens.relay.errors import RelayError
from dgxlens.relay.framing import RequestHead
from dgxlens.relay.settings import Key, Settings

Address = IPv4Address | IPv6Address


class Clients:
    """A set of clients, each a network or the name of a key."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.networks = []
        self.names = set()
        for entry in entries:
            try:
                self.networks.append(ip_network(entry, strict=False))
            except ValueError:
                self.names.add(entry)

    def __bool__(self) -> bool:
        return bool(self.networks or self.names)

    def include(self, address: Address, key: Key | None = None) -> bool:
        if key and key.name in self.names:
            return True
        return any(address in network for network in self.networks)


class Access:
    def __init__(self, settings: Settings) -> None:
        self._asks_for_key = settings.keys is not None
        # Looked up by digest, so that the time of a comparison tells nothing about a key.
        self._keys = {_digest(key.secret): key for key in settings.keys or ()}
        self._allowed = Clients(settings.allow)
        self._recorded = Clients(settings.record)
        self._unrecorded = Clients(settings.no_record)
        self._without_bodies = Clients(settings.no_bodies)

    def key_of(self, request: RequestHead) -> Key | None:
        offered = list(request.values("x-api-key"))
        for value in request.values("authorization"):
            scheme, _, secret = value.partition(" ")
            if scheme.lower() == "bearer":
                offered.append(secret.strip())
        return next(filter(None, (self._keys.get(_digest(secret)) for secret in offered)), None)

    def admit(self, address: Address, key: Key | None, *, open_route: bool) -> None:
        if self._allowed and not self._allowed.include(address):
            message = f"{address} is not in an allowed network (--allow)."
            raise RelayError(403, "address_not_allowed", message)
        if self._asks_for_key and key is None and not open_route:
            message = "send a valid API key, as 'Authorization: Bearer KEY' or 'x-api-key: KEY'."
            raise RelayError(401, "invalid_api_key", message)

    def records(self, address: Address, key: Key | None) -> bool:
        if self._unrecorded.include(address, key):
            return False
        return not self._recorded or self._recorded.include(address, key)

    def records_bodies(self, address: Address, key: Key | None) -> bool:
        return not self._without_bodies.include(address, key)


def is_health_check(request: RequestHead, target: str) -> bool:
    """The one request that needs no key. With a body or an upgrade it could carry a second one."""
    plain = not request.has_body and not request.wants_upgrade
    return plain and request.method == "GET" and target == "/health"


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode("latin-1")).digest()
