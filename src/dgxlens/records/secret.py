"""What the log knows of the sidecar's own secrets: enough to find one in a body, and no more."""

import hashlib
import json
from collections.abc import Iterable, Iterator

from msgspec import Struct

SHORTEST = 8  # shorter ones, such as "EMPTY", are also words
_TAIL = 3


class SecretDigest(Struct, frozen=True, order=True):
    length: int
    tail: str  # its last characters, which say where a hash is worth taking
    digest: str

    def spans_in(self, text: bytes) -> Iterator[tuple[int, int]]:
        tail, end = self.tail.encode(), self.length
        while (found := text.find(tail, end - len(tail))) >= 0:
            end = found + len(tail)
            if _digest(text[end - self.length : end]) == self.digest:
                yield end - self.length, end
            end += 1


def digests_of(secrets: Iterable[str]) -> set[SecretDigest]:
    """Of each as it is, and as it stands in JSON and in JSON within JSON."""
    forms = {secret for secret in secrets if len(secret) >= SHORTEST}
    for _ in range(2):
        escaped = {json.dumps(form)[1:-1] for form in forms}
        forms |= escaped | {form.replace("/", "\\/") for form in escaped}
    return {SecretDigest(len(form), form[-_TAIL:], _digest(form.encode())) for form in forms}


def _digest(secret: bytes) -> str:
    return hashlib.blake2s(secret, digest_size=8).hexdigest()
