"""Erase records for real: from chains, indexes, the write-ahead log and the spool.

Anyone who can write the data folder may place an **order** there, as a file. The recorder carries
it out, and replaces it with a **receipt**. An order outlives a crash, and is then done again.
"""

import json
import logging
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote_plus

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from dgxlens.datadir import spare_room
from dgxlens.datadir.json_files import write_whole
from dgxlens.records import Gap, Query
from dgxlens.records.own import is_own
from dgxlens.spool import Reader
from dgxlens.spool.writer import SEGMENT_SECONDS, TICK_SECONDS
from dgxlens.store import Writer
from dgxlens.store.database import FILE_NAME

# By then the relay has closed the segment that it was writing, so a purge reaches all of it.
_PURGE_SECONDS = SEGMENT_SECONDS + 4 * TICK_SECONDS
_FOLDER = "erasures"

log = logging.getLogger(__name__)


class _Order(Query, frozen=True, kw_only=True):
    placed: float = 0
    last_row: int = 0  # of the store, at that time


class Receipt(Struct):
    erased: int = 0
    rewritten: bool = False  # the store, which takes free space of twice its size
    still_open: int = 0  # exchanges of anyone that were under way, and will be recorded
    unsearched: int = 0  # exchanges that stay, since their text could not all be searched
    not_reached: list[str] = []  # other stores in the data folder, which are not searched
    still_named_in: list[str] = []  # its small files that hold the agent, client or text
    last_backup: datetime | None = None  # no erasure reaches one


def place_order(data: Path, query: Query, last_row: int = 0) -> str:
    """Returns the name under which to collect the receipt."""
    name, order = (
        secrets.token_hex(8),
        _Order(**asdict(query), placed=time.time(), last_row=last_row),
    )
    spare_room.release(data)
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
        self._data = writer.file.path.parent
        self._query = query = msgspec.json.decode(order.read_bytes(), type=_Order)
        self._selection = writer.selection(query, query.placed or time.time(), query.last_row)
        self._erased = 0
        self._agents: set[str] = set()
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
        """Call it when the spool has been read to its end. Returns whether to call it again."""
        room = shutil.disk_usage(self._data).free // 4  # what is removed is first written as zeros
        with self._writer.transaction():
            rows = self._selection.next_rows(room)
            replays = self._selection.replays_of(rows)  # while their originals are there
            erased = self._writer.removal.erase(rows)
            self._writer.removal.erase(replays)
            if erased:
                starts = [started for started, _ in erased]
                gap = Gap(since=min(starts), until=max(starts), reason="erased", lost=len(starts))
                self._writer.widen_gap(self._order.stem, gap)
                self._rewritten, self._purged_at = None, time.monotonic() + _PURGE_SECONDS
            is_through = self._selection.is_through
        self._erased += len(erased)
        self._agents.update(agent for _, agent in erased)
        if erased:
            self._writer.file.settle()
            self._writer.file.shrink()
            self._writer.file.settle()
        return not is_through

    def finish(self) -> bool:
        """Call it when `remove_some` is through. Returns False if it must be called again."""
        if not self._reader.release(purge=True) and time.monotonic() < self._purged_at:
            return False
        if self._rewritten is None:
            self._writer.tidy(names=True)
            self._rewritten = self._writer.file.rewrite()
        if not self._writer.file.settle():
            return False
        stores = (path for path in self._data.rglob("*.sqlite") if path != self._data / FILE_NAME)
        receipt = Receipt(
            erased=self._erased,
            rewritten=self._rewritten,
            still_open=sum(1 for _ in self._reader.unfinished()),
            unsearched=self._selection.unsearched,
            not_reached=self._named(stores),
            still_named_in=self._named(_files_with(self._data, self._words())),
        )
        write_whole(self._order.with_suffix(".receipt"), receipt)
        self._order.unlink()
        return True

    def _words(self) -> set[str]:
        """What the log itself no longer has."""
        agents = filter(None, {*self._agents, self._query.agent})
        gone = (each for each in agents if not (is_own(each) or self._writer.has_agent(each)))
        return {*gone, *filter(None, (self._query.client, self._query.grep))}

    def _named(self, files: Iterable[Path]) -> list[str]:
        return sorted(str(file.relative_to(self._data)) for file in files)


def _files_with(data: Path, words: set[str]) -> Iterator[Path]:
    """Incidents, mutes, the action log and their like: records of what people did, which stay."""
    forms = (json.dumps(word, ensure_ascii=False)[1:-1] for word in words)
    any_of = "|".join(map(re.escape, {*forms, *map(quote_plus, words)}))
    sought = re.compile(rf'(?:(?<!\w)|(?<=\\n))(?:{any_of})(?!\w|":)', re.IGNORECASE)
    for file in data.rglob("*.json*") if words else ():
        with suppress(OSError):
            if sought.search(file.read_text(errors="replace")):
                yield file
