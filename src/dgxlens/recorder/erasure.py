"""Erase records for real: from chains, indexes, the write-ahead log and the spool.

Anyone who can write the data folder may place an **order** there, as a file. The recorder carries
it out, and replaces it with a **receipt**. An order outlives a crash, and is then done again.
"""

import logging
import secrets
import time
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dgxlens.datadir.json_files import write_whole
from dgxlens.records import Gap, Query
from dgxlens.spool import Reader
from dgxlens.spool.writer import SEGMENT_SECONDS, TICK_SECONDS
from dgxlens.store import Writer
from dgxlens.store.file import damaged_stores

# By then the relay has closed the segment that it was writing, so a purge reaches all of it.
_PURGE_SECONDS = SEGMENT_SECONDS + 4 * TICK_SECONDS
_FOLDER = "erasures"

log = logging.getLogger(__name__)


class Receipt(Struct):
    erased: int = 0
    rewritten: bool = False  # the store, which takes free space of twice its size
    still_open: int = 0  # exchanges of anyone that were under way, and will be recorded
    not_reached: list[str] = []  # damaged stores, which cannot be searched


def place_order(data: Path, query: Query) -> str:
    """Returns the name under which to collect the receipt."""
    now, name = datetime.now(UTC), secrets.token_hex(8)
    order = replace(query, until=min(query.until or now, now))
    write_whole(data / _FOLDER / f"{name}.order", order)
    return name


def collect_receipt(data: Path, name: str) -> Receipt | None:
    path = data / _FOLDER / f"{name}.receipt"
    if not path.exists() or path.with_suffix(".order").exists():
        return None
    receipt = msgspec.json.decode(path.read_bytes(), type=Receipt)
    path.unlink()
    return receipt


class Erasure:
    """One order, carried out in steps between batches of recording."""

    def __init__(self, order: Path, writer: Writer, reader: Reader) -> None:
        self._order = order
        self._writer = writer
        self._reader = reader
        self._query = msgspec.json.decode(order.read_bytes(), type=Query)
        self._erased = 0
        self._rewritten: bool | None = None
        self._purged_at = time.monotonic() + _PURGE_SECONDS

    @classmethod
    def pending(cls, data: Path, writer: Writer, reader: Reader) -> "Erasure | None":
        folder = data / _FOLDER
        for order in sorted(folder.glob("*.order")) if folder.is_dir() else ():
            try:
                return cls(order, writer, reader)
            except ValueError:
                log.error("%s is not an order to erase, and is set aside", order)
                order.rename(order.with_suffix(".unreadable"))
        return None

    def remove_some(self) -> bool:
        """Call it when the spool has been read to its end. Returns whether it found any."""
        with self._writer.transaction():
            if not self._erased:
                self._writer.removal.erase_replays_of(self._query)
            starts = self._writer.removal.erase(self._query)
            if starts:
                gap = Gap(since=min(starts), until=max(starts), reason="erased", lost=len(starts))
                self._writer.widen_gap(self._order.stem, gap)
                self._rewritten, self._purged_at = None, time.monotonic() + _PURGE_SECONDS
        self._erased += len(starts)
        return bool(starts)

    def finish(self) -> bool:
        """Call it when `remove_some` finds none. Returns False if it must be called again."""
        if not self._reader.release(purge=True) and time.monotonic() < self._purged_at:
            return False
        if self._rewritten is None:
            self._writer.tidy(names=True)
            self._rewritten = self._writer.file.rewrite()
        if not self._writer.file.settle():
            return False
        receipt = Receipt(
            erased=self._erased,
            rewritten=self._rewritten,
            still_open=sum(1 for _ in self._reader.unfinished()),
            not_reached=[store.name for store in damaged_stores(self._writer.file.path.parent)],
        )
        write_whole(self._order.with_suffix(".receipt"), receipt)
        self._order.unlink()
        return True
