"""The time that retention goes by, which no jump of the wall clock moves at once.

It runs with the monotonic clock, and takes the wall clock's word only after that has differed for
a day. A host that was off for weeks therefore keeps its old records one day longer.
"""

import time
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from dgxlens.store import Writer

DRIFT_SECONDS = 3600  # a smaller difference is believed at once
DOUBT_SECONDS = 86400
_FACT = "retention_clock"


class _Reading(Struct):
    now: float
    doubted_for: float = 0
    # What is recorded while the wall clock is behind looks older than it is: the last row
    # before that, and the time.
    misdated: tuple[int, float] | None = None


class RetentionClock:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        stored = writer.fact(_FACT) or msgspec.json.encode(_Reading(time.time()))
        self._reading = msgspec.json.decode(stored, type=_Reading)
        self._ticked_at, self._last_row = time.monotonic(), writer.last_row()

    def tick(self) -> bool:
        """Call it after each batch. Returns whether there is news that `save` must keep."""
        reading, wall, misdated = self._reading, time.time(), self._reading.misdated
        passed = time.monotonic() - self._ticked_at
        self._ticked_at += passed
        reading.now, reading.doubted_for = reading.now + passed, reading.doubted_for + passed
        if wall < reading.now - DRIFT_SECONDS:
            reading.misdated = reading.misdated or (self._last_row, reading.now)
        if abs(wall - reading.now) <= DRIFT_SECONDS or reading.doubted_for >= DOUBT_SECONDS:
            reading.now, reading.doubted_for = wall, 0
            if reading.misdated and reading.misdated[1] > wall:  # ours was the wrong one
                reading.misdated = reading.misdated[0], wall
        self._last_row = self._writer.last_row()
        return misdated != reading.misdated

    def save(self) -> None:
        self._writer.set_fact(_FACT, msgspec.json.encode(self._reading))

    def due(self, age_seconds: float) -> tuple[datetime, int | None]:
        """What started before this moment is that old, up to this row."""
        reading = self._reading
        cutoff = min(reading.now, time.time()) - age_seconds
        if reading.misdated and reading.misdated[1] + DOUBT_SECONDS < cutoff:
            reading.misdated = None
        return datetime.fromtimestamp(cutoff, UTC), reading.misdated and reading.misdated[0]
