"""Who may pass, and whose traffic is recorded. Both follow the client and never the agent."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_network
from itertools import islice

from dgxlens.relay.credentials import keys_offered
from dgxlens.relay.errors import RelayError
from dgxlens.relay.forwarding import route
from dgxlens.relay.framing import RequestHead, parse_request
from dgxlens.relay.networks import Address, is_private
from dgxlens.relay.settings import DEFAULT_UPSTREAM, OWN_CLIENT, Key, Settings

_LONGEST_TYPED = 128


@dataclass(slots=True)
class Arrival:
    """A request at the door. One that is refused has only what was learnt until then."""

    address: Address
    head: bytes = b""
    request: RequestHead | None = None
    key: Key | None = None  # after a 401, the one that it mistyped
    target: str = ""  # without /agent/NAME and /upstream/NAME
    upstream: str = DEFAULT_UPSTREAM
    agent: str | None = None
    is_own: bool = False  # a probe or replay of the sidecar's

    @property
    def method(self) -> str:
        return self.request.method if self.request else ""

    @property
    def is_health_check(self) -> bool:
        """It alone needs no key. With a body or an upgrade it could carry a second request."""
        if self.request is None or self.request.has_body or self.request.wants_upgrade:
            return False
        return (self.method, self.target, self.upstream) == ("GET", "/health", DEFAULT_UPSTREAM)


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
        self._own = Key(OWN_CLIENT, settings.own_key or "")
        if settings.own_key:
            self._keys[_digest(settings.own_key)] = self._own
        self._upstreams = [DEFAULT_UPSTREAM, *settings.upstreams]
        self._is_clear_text = settings.tls_cert is None
        self._allowed = Clients(settings.allow)
        self._recorded = Clients(settings.record)
        self._unrecorded = Clients(settings.no_record)
        self._without_bodies = Clients(settings.no_bodies)

    def admit(self, arrival: Arrival) -> RequestHead:
        """Fills `arrival` in from its head. Raises a `RelayError` if it may not pass."""
        request = arrival.request = parse_request(arrival.head)
        arrival.key = self._key_of(request)
        arrival.target, names = route(request)
        arrival.agent, upstream = names.get("agent"), names.get("upstream", DEFAULT_UPSTREAM)
        if upstream in self._upstreams:
            arrival.upstream = upstream
        else:  # the log is to show the name that was wrong
            arrival.target = request.target
        ours = arrival.is_own = arrival.key is self._own
        if self._allowed and not ours and not self._allowed.include(arrival.address):
            message = f"{arrival.address} is not in an allowed network (--allow)."
            raise RelayError(403, "address_not_allowed", message)
        if self._is_clear_text and not ours and not is_private(arrival.address):
            message = f"{arrival.address} is a public address, which needs TLS (--tls-cert)."
            raise RelayError(403, "tls_required", message)
        if self._asks_for_key and arrival.key is None and not arrival.is_health_check:
            arrival.key = self._mistyped_in(request)  # for the log alone: the reply is the same
            message = "send a valid API key, as 'Authorization: Bearer KEY' or in X-Dgxlens-Key."
            raise RelayError(401, "invalid_api_key", message)
        if upstream != arrival.upstream:
            message = f"no upstream has that name. There are: {', '.join(self._upstreams)}."
            raise RelayError(404, "unknown_upstream", message)
        return request

    def records(self, address: Address, key: Key | None) -> bool:
        if key is self._own:
            return True
        if self._unrecorded.include(address, key):
            return False
        return not self._recorded or self._recorded.include(address, key)

    def records_bodies(self, address: Address, key: Key | None) -> bool:
        return key is self._own or not self._without_bodies.include(address, key)

    def _key_of(self, request: RequestHead) -> Key | None:
        known = (self._keys.get(_digest(secret)) for secret in keys_offered(request))
        return next(filter(None, known), None)

    def _mistyped_in(self, request: RequestHead) -> Key | None:
        """Only who has a key can come this close to it. A stranger's address or name is no sign."""
        typed = (secret.strip("\"'") for secret in islice(keys_offered(request), 2))
        near = (self._by_slip.get(slip) for secret in typed for slip in _slips(secret))
        return next(filter(None, near), None)

    @cached_property
    def _by_slip(self) -> dict[str, Key]:
        theirs = (key for key in self._keys.values() if key is not self._own)
        return {slip: key for key in theirs for slip in _slips(key.secret)}


def _slips(secret: str) -> Iterator[str]:
    """Two texts share one if a character was dropped, added, changed, or swapped with the next."""
    yield secret
    if len(secret) <= _LONGEST_TYPED:
        yield from (secret[:at] + secret[at + 1 :] for at in range(len(secret)))


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
