"""The digests of every secret that the sidecar has had. They travel with the store."""

import sqlite3
from collections.abc import Iterable

import msgspec

from dgxlens.records.secret import SecretDigest
from dgxlens.store.database import fact, set_fact
from dgxlens.wire.masking import Masker

_FACT = "secrets"


class StoredSecrets:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._stored, self._masker = None, Masker()

    def masker(self) -> Masker:
        if (stored := fact(self._db, _FACT)) != self._stored:
            self._stored, self._masker = stored, Masker(self._digests())
        return self._masker

    def add(self, digests: Iterable[SecretDigest]) -> None:
        if (known := self._digests()) != (every := known.union(digests)):
            set_fact(self._db, _FACT, msgspec.json.encode(sorted(every)))

    def _digests(self) -> set[SecretDigest]:
        return msgspec.json.decode(fact(self._db, _FACT) or "[]", type=set[SecretDigest])
