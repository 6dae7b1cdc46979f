"""Retention by age and by size, a batch at a time."""

import logging
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.recorder.retention_clock import RetentionClock
from dgxlens.store import Writer
from dgxlens.store.file import DAMAGED, REPLACED, remove, stores_set_aside

_EXPIRE_EVERY_SECONDS = 60
_LONGEST_DAYS = 36500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Retention:
    """0 means no limit."""

    days: float = 30
    max_size: int = 20 * 10**9


class RetentionTask:
    def __init__(self, writer: Writer, retention: Retention) -> None:
        self._writer = writer
        self._retention = retention
        self._clock = RetentionClock(writer)
        self._holds = DataDir(writer.file.path.parent).holds
        self._unread_holds: list[str] = []
        self._expire_at = 0.0

    def step(self) -> bool:
        """Returns whether there is more to do at once."""
        if self._clock.tick():
            with self._writer.transaction():
                self._clock.save()
        return self._expire() or self._shrink()

    def _expire(self) -> bool:
        if not self._retention.days or time.monotonic() < self._expire_at:
            return False
        age = timedelta(days=min(self._retention.days, _LONGEST_DAYS))
        cutoff, last_row = self._clock.due(age.total_seconds())
        with self._writer.transaction():
            self._clock.save()
            self._heed_holds()
            more = self._writer.removal.expire(cutoff, last_row)
        if not more:
            self._expire_at = time.monotonic() + min(
                _EXPIRE_EVERY_SECONDS, age.total_seconds() / 10
            )
            self._expire_stores_set_aside(cutoff)
            self._writer.tidy()
        return more

    def _shrink(self) -> bool:
        max_size = self._retention.max_size
        if not max_size or self._writer.file.size() <= max_size:
            return False
        with self._writer.transaction():
            self._heed_holds()
            removed = self._writer.removal.shrink(self._writer.file.size() - max_size)
        more = removed and self._writer.file.size() > max_size
        if removed and not more:
            self._writer.tidy()
        return more

    def _heed_holds(self) -> None:
        """While a hold cannot be read, none is let go."""
        try:
            holds, unread = self._holds.read_all()
        except UserError as error:
            holds, unread = [], [str(error)]
        for problem in set(unread).difference(self._unread_holds):
            log.error("nothing that is held will be let go: %s", problem)
        self._unread_holds = unread
        held = {name for hold in holds for name in hold.exchanges}
        self._writer.removal.hold(held, release_others=not unread)

    def _expire_stores_set_aside(self, cutoff: datetime) -> None:
        data = self._writer.file.path.parent
        for store in stores_set_aside(data, DAMAGED) + stores_set_aside(data, REPLACED):
            if store.stat().st_mtime < cutoff.timestamp():
                remove(store)
