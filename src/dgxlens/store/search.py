"""The index for text, and the search that uses it.

An exchange's **signature** is a Bloom filter of the four-byte runs of letters that are new in it,
against the payload that it is stored as a delta of. So a phrase can only be in a **seed**, whose
signature has all of the phrase's runs, or further down a seed's chain. Those are then read.

A signature holds no text, and goes with its payload. One that is missing fits every phrase, until
the recorder makes it: so are older stores indexed, and payloads that a removal has stored anew.
"""

import re
import sqlite3
import string
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, zip_longest

import msgspec
import zstandard

from dgxlens.records import Reply
from dgxlens.store import texts
from dgxlens.store.chains import Chains
from dgxlens.store.database import scalar
from dgxlens.store.deltas import DamagedPayload, shared_ends
from dgxlens.store.texts import Bodies, Phrase
from dgxlens.wire.documents import BETWEEN_MESSAGES
from dgxlens.wire.masking import Masker

_PACKED_BYTES_A_BYTE = 3
_MOST_NEW_BYTES = 2**21  # past this, an exchange is read by every search
# These, and how a run finds its bit, are part of the stored format.
_WINDOW = 64  # characters of a phrase that the index is asked about
_MARGIN = 256  # bytes around a change, so that a window which overlaps it lies within
_EVERYTHING = b"\xff"
_CODE_POINTS = re.compile(r"(?:\\+u[0-9a-fA-F]{4})+")
_BACKSLASHES = re.compile(r"\\+")
_LETTER_ESCAPE = re.compile(r"\\[ntrbfNTRBF]")
_NO_LETTERS = (string.punctuation + " ").encode()
_COLOUR = re.compile(rb"\x1b[0-9]*[a-z]")  # as it stands among the letters

_MOST_LISTED = 20_000  # candidates; more are no quicker to list than to pass by
_WITH_BIT = [bytes(byte for byte in range(256) if byte >> bit & 1) for bit in range(8)]


def sign(db: sqlite3.Connection, chains: Chains, row: int, reply: Reply | None) -> None:
    bits = _EVERYTHING
    with suppress(DamagedPayload):
        base = _base_of(db, row)
        old = texts.bodies_of(chains.get(base)).request if base else b""
        bodies = texts.bodies_of(chains.get(row))
        new = [*_new_texts(old, bodies.request), *texts.response_texts(bodies.response, reply)]
        if bodies.whole and sum(map(len, new)) <= _MOST_NEW_BYTES:
            bits = _signature(b"".join(_spellings(" ".join(new))))
    db.execute("UPDATE signatures SET bits = ? WHERE exchange = ?", (bits, row))


def sign_the_next(db: sqlite3.Connection, chains: Chains) -> bool:
    """Returns False if no signature is missing."""
    row = scalar(db, "SELECT min(exchange) FROM signatures WHERE bits IS NULL")
    if row is not None:
        reply = None
        with suppress(DamagedPayload):
            reply = texts.reply_in(*_exchange_at(db, chains, row))
        sign(db, chains, row, reply)
    return row is not None


class Search:
    """For one snapshot of the store. With a `masker`, it finds nothing that is masked."""

    def __init__(
        self, db: sqlite3.Connection, chains: Chains, words: str, masker: Masker | None = None
    ) -> None:
        self._masker = masker
        self._db, self._chains, self._phrase = db, chains, Phrase(words)
        self._seeds = _seeds(db, words)
        self._read: dict[int, bool | None] = {}

    def candidates(self) -> list[int] | None:
        """The rows that may match, or None for too many to list."""
        below = f"""
            WITH RECURSIVE below (id) AS (
                SELECT value FROM json_each(?)
                UNION SELECT exchange FROM below CROSS JOIN payloads ON base = id
                LIMIT {_MOST_LISTED}
            ) SELECT id FROM below
        """
        listed = msgspec.json.encode(list(self._seeds)).decode()
        rows = [row for (row,) in self._db.execute(below, (listed,))]
        return rows if len(rows) < _MOST_LISTED else None

    def matches(self, row: int) -> bool | None:
        """None if there is no match, and some of the text is not there to search."""
        if (found := self._is_in(row)) is None and self._is_in_a_finding(row):
            return True
        if not found or self._masker is None:
            return found
        path, exact = _exchange_at(self._db, self._chains, row)
        request, response = (
            self._masker.request(exact.request),
            self._masker.response(exact.response),
        )
        if not request.secrets + response.secrets:
            return True
        shown = Bodies(request.body, response.body, exact.whole)
        return self._phrase.is_in(path, shown) or (False if exact.whole else None)

    def _is_in_a_finding(self, row: int) -> bool:
        """What they quote outlives a body that is not kept. It was masked when it was stored."""
        quoted = self._db.execute(
            "SELECT value FROM findings, json_tree(CAST(findings.json AS TEXT))"
            " WHERE exchange = ? AND fullkey IN ('$.message', '$.evidence.text', '$.circle.theme')",
            (row,),
        )
        return any(self._phrase.is_in_text(text) for (text,) in quoted)

    def _is_in(self, row: int) -> bool | None:
        if row in self._read:
            return self._read[row]
        if row not in self._seeds:  # it can only have the phrase from its base
            base = _base_of(self._db, row)
            if base is None or self._is_in(base) is False:
                self._read[row] = False
                return False
        self._read[row] = None
        with suppress(DamagedPayload):
            path, bodies = _exchange_at(self._db, self._chains, row)
            self._read[row] = self._phrase.is_in(path, bodies) or (False if bodies.whole else None)
        return self._read[row]


def _seeds(db: sqlite3.Connection, words: str) -> set[int]:
    # A piece of a request ends at that word, and a phrase's first letter may be an escape's.
    part = max(re.split("(?i)role", words), key=len)
    start = max(0, len(part) - _WINDOW) // 2
    window = part[start : start + _WINDOW].encode(errors="ignore")[: _MARGIN // 4]
    asked = "" if "\\u" in words else window.decode(errors="ignore").lstrip("ntrbfNTRBF")
    has_any = " OR ".join(map(_has_all_runs, _spellings(asked)))
    fits = f"SELECT exchange FROM signatures WHERE bits IS NULL OR {has_any}"
    return {row for (row,) in db.execute(fits)}


def _has_all_runs(letters: bytes) -> str:
    tests = (
        f"instr(x'{_WITH_BIT[run % 8].hex()}', substr(bits, {run // 8} % length(bits) + 1, 1))"
        for run in set(_runs(letters))
    )
    return " AND ".join(tests) or "1"


def _new_texts(old: bytes, new: bytes) -> Iterator[str]:
    """The messages that a request adds, and the changed part of those that it edits."""
    head, tail = shared_ends(old, new)
    start = max(0, new.rfind(BETWEEN_MESSAGES, 0, head))
    before, after = (
        dict.fromkeys(texts.pieces_of(body[start : _piece_end(body, len(body) - tail)]))
        for body in (old, new)
    )
    added = [piece for piece in after if piece not in before]
    gone = [piece for piece in before if piece not in after]
    for piece, was in zip_longest(added, gone[: len(added)], fillvalue=b""):
        is_coloured = b"u001b" in piece.lower()  # then a window may be wider than any margin
        head, tail = (0, 0) if is_coloured else shared_ends(was, piece)
        yield texts.text_of(piece[max(0, head - _MARGIN) : len(piece) - tail + _MARGIN])


def _piece_end(body: bytes, offset: int) -> int:
    found = body.find(BETWEEN_MESSAGES, offset)
    return found + len(BETWEEN_MESSAGES) if found >= 0 else len(body)


def _spellings(text: str) -> list[bytes]:
    """Its letters and, if they then differ, those without colours and with one kind of i."""
    letters = _letters(text)
    plain = _COLOUR.sub(b"", letters).replace("\u0131".encode(), b"i")
    return list(dict.fromkeys([letters, plain.replace("i\u0307".encode(), b"i")]))


def _letters(text: str) -> bytes:
    """They are the same however deep in JSON's escapes the text stands."""
    if "\\u" in text:
        text = _CODE_POINTS.sub(lambda it: texts.unescaped(_BACKSLASHES.sub(r"\\", it[0])), text)
    letters = texts.folded(_LETTER_ESCAPE.sub("", text)).encode(errors="ignore")
    return letters.translate(None, _NO_LETTERS)


def _runs(letters: bytes) -> Iterator[int]:
    view, length = memoryview(letters), len(letters)
    fours = (view[start : length - (length - start) % 4] for start in range(min(4, length)))
    return chain.from_iterable(each.cast("I") for each in fours)


def _signature(letters: bytes) -> bytes:
    """How well they compress tells how many different runs they have, faster than a count."""
    size = len(zstandard.compress(letters, 1)) // _PACKED_BYTES_A_BYTE | 1  # odd, to mix the bits
    places, one = 8 * size, ord("1")
    digits = bytearray(b"0" * places)  # setting a digit takes a third of the time of setting a bit
    for run in _runs(letters):
        digits[run % places] = one
    return int(digits[::-1], 2).to_bytes(size, "little")


def _base_of(db: sqlite3.Connection, row: int) -> int | None:
    base = scalar(db, "SELECT base FROM payloads WHERE exchange = ?1 AND base < ?1", row)
    return None if base is None else int(base)


def _exchange_at(db: sqlite3.Connection, chains: Chains, row: int) -> tuple[str, Bodies]:
    path = scalar(db, "SELECT path FROM exchanges WHERE id = ?", row)
    return path or "", texts.bodies_of(chains.get(row))
