"""Slows an address that tries one token after another."""

import asyncio
import time
from dataclasses import dataclass, field

from starlette.requests import Request

from dgxlens.web.problems import Refusal
from dgxlens.web.rights import Credential, Keyring, digest

FREE_GUESSES = 10
MEMORY_SECONDS = 300
PAUSE_SECONDS = 1.0
LONGEST_QUEUE = 10
MOST_ADDRESSES = 4096


@dataclass
class _Record:
    wrong: set[bytes] = field(default_factory=set)  # a client with one stale token is no guesser
    forgotten_at: float = 0
    next_turn: float = 0


class LoginThrottle:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._records: dict[str, _Record] = {}

    async def holder_of(self, secret: str, request: Request) -> Credential | None:
        """The wait comes before the answer, or a guesser would read the answer from the wait."""
        address, now = request.client.host if request.client else "", time.monotonic()
        record = self._records.get(address)
        if record is None or record.forgotten_at < now:
            record = _Record()
        if len(record.wrong) >= FREE_GUESSES:
            await _take_turn(record, now)
        holder = self._keyring.holder_of(secret)
        if holder is None and digest(secret) not in record.wrong:
            if len(record.wrong) < FREE_GUESSES:
                record.wrong.add(digest(secret))
            record.forgotten_at = now + MEMORY_SECONDS
            self._records[address] = record
            if len(self._records) > MOST_ADDRESSES:
                del self._records[next(iter(self._records))]
        return holder


async def _take_turn(record: _Record, now: float) -> None:
    turn = max(record.next_turn, now) + PAUSE_SECONDS
    if turn - now > LONGEST_QUEUE * PAUSE_SECONDS:
        message = "too many wrong tokens have come from this address. Try again in a minute."
        raise Refusal(429, "too-many-guesses", message, {"Retry-After": "60"})
    record.next_turn = turn
    await asyncio.sleep(turn - now)
