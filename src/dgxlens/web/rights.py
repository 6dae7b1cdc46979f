"""Who is calling, and what they may do."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from dgxlens.relay.settings import Key
from dgxlens.sidecar.files import ADMIN_NAME, Token


class Right(StrEnum):
    SCRAPE = "scrape"  # /metrics and /scrape/JOB
    REPORT = "report"  # heartbeat pings and reported outcomes
    READ = "read"  # queries
    OPERATE = "operate"  # replay, verify, incidents, mutes
    ADMIN = "admin"  # erase, rescan, check, backup


RIGHTS_OF_ROLE = {
    "scrape": frozenset({Right.SCRAPE}),
    "read": frozenset({Right.SCRAPE, Right.READ}),
    "operate": frozenset(Right) - {Right.ADMIN},
}
HOLDERS = {
    Right.SCRAPE: "a token of any kind",
    Right.REPORT: "one of the relay's API keys, or an operator's token",
    Right.READ: "a token that can read",
    Right.OPERATE: "an operator's token",
    Right.ADMIN: "the admin token",
}


@dataclass(frozen=True)
class Credential:
    name: str
    rights: frozenset[Right]
    agent: str | None = None  # the one that an API key is bound to

    def may(self, right: Right) -> bool:
        return right in self.rights


class Keyring:
    """Looks up by digest, so that the time of a comparison tells nothing about a secret."""

    def __init__(self, admin_token: str, tokens: Iterable[Token], keys: Iterable[Key]) -> None:
        holders = {
            **{k.secret: Credential(k.name, frozenset({Right.REPORT}), k.agent) for k in keys},
            **{t.secret: Credential(t.name, RIGHTS_OF_ROLE[t.role]) for t in tokens},
            admin_token: Credential(ADMIN_NAME, frozenset(Right)),
        }
        self._holders = {digest(secret): who for secret, who in holders.items() if secret}

    def holder_of(self, secret: str) -> Credential | None:
        return self._holders.get(digest(secret.strip()))


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
