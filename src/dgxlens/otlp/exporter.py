"""Sends what follows the bookmark. Each exchange goes at least once, under the same ids."""

import logging
import random
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from dgxlens.datadir import DataDir
from dgxlens.datadir.json_files import DamagedFile
from dgxlens.datadir.state import Bookmark
from dgxlens.errors import UserError
from dgxlens.otlp import protobuf, spans
from dgxlens.otlp.receiver import Receiver, Refused, Unavailable
from dgxlens.records import Entry
from dgxlens.store import StoreError
from dgxlens.store.feed import Feed
from dgxlens.store.reading import read

POLL_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 15
LONGEST_RETRY_AFTER = 300
BATCH_EXCHANGES = 100
BATCH_BYTES = 1 << 20
OVERLAP = timedelta(hours=1)  # is sent again from another store, as exchanges end out of order

log = logging.getLogger(__name__)


class _Item(NamedTuple):
    row: int
    entry: Entry
    request: bytes | None  # empty if it is not for export; None if no span could be made of it
    expired_before: int = 0


class Exporter:
    def __init__(self, data: Path, receiver: Receiver, since: datetime, *, content: bool) -> None:
        """`since` is where to begin if there is no bookmark."""
        self._data, self._receiver, self._content = data, receiver, content
        self._bookmark = _kept_bookmark(data) or Bookmark(since=since)
        self._saved = b""
        self._unsaved_said = False
        self._pause = 0.0
        self._page_url = ""
        with suppress(UserError):
            self._page_url = DataDir(data).address.read().public_url.rstrip("/")
        self._save()  # from now on /metrics has the lag

    def round(self) -> float:
        """Returns how long to pause: 0 while there is work."""
        try:
            batch = self._next_batch()
            self._deliver(batch)
        except StoreError:  # the recorder says why, or is about to make the store
            return POLL_SECONDS
        except Unavailable as error:
            return self._back_off(error)
        finally:
            self._save()
        self._pause = 0
        return 0 if len(batch) >= BATCH_EXCHANGES or _size(batch) >= BATCH_BYTES else POLL_SECONDS

    def _next_batch(self) -> list[_Item]:
        """The store is closed again before anything is sent, so no receiver can hold it."""
        with Feed(self._data) as feed:
            last = self._place_in(feed)
            batch = self._ended_in_place(feed)
            overtaken = feed.horizon() > (self._bookmark.started_at or self._bookmark.since)
            for row, entry in feed.after(last, BATCH_EXCHANGES):
                expired = row - last - 1 if overtaken else 0
                batch.append(_Item(row, entry, self._request_for(feed, entry), expired))
                last = row
                if _size(batch) >= BATCH_BYTES:
                    break
        return batch

    def _place_in(self, feed: Feed) -> int:
        """A store that is new, or restored from a backup, numbers its rows otherwise."""
        mark = self._bookmark
        if mark.row is not None and mark.row <= feed.last_row():
            there = feed.at(mark.row)
            if there is None or mark.exchange in ("", there.id):
                return mark.row
        since = max(mark.since, mark.started_at - OVERLAP) if mark.started_at else mark.since
        mark.row, mark.exchange, mark.open_rows = feed.row_before(since), "", []
        return mark.row

    def _ended_in_place(self, feed: Feed) -> list[_Item]:
        """An open exchange gets a new row when it ends, unless its end was lost with the spool."""
        found = {row: entry for row in self._bookmark.open_rows if (entry := feed.at(row))}
        self._bookmark.open_rows = list(found)
        ended = ((row, entry) for row, entry in found.items() if not entry.open)
        return [_Item(row, entry, self._request_for(feed, entry)) for row, entry in ended]

    def _request_for(self, feed: Feed, entry: Entry) -> bytes | None:
        if not spans.is_for_export(entry):
            return b""
        try:
            exchange = read(feed, entry)
            made = [spans.of_exchange(exchange, self._page_url, content=self._content)]
            if exchange.parent and spans.tool_results_in(exchange):
                caller = read(feed, Entry(id=exchange.parent))
                made += spans.of_tools(exchange, caller, content=self._content)
            return protobuf.export_request(spans.resource_of(exchange), made)
        except StoreError:
            raise
        except Exception as error:  # whose text may quote a prompt
            log.error("%s cannot be made a span: %s", entry.id, type(error).__name__)
            return None

    def _deliver(self, batch: list[_Item]) -> None:
        mark = self._bookmark
        try:
            if requests := [item.request for item in batch if item.request]:
                mark.rejected_spans += self._receiver.send(requests)
                mark.exported += len(requests)
                self._note_problem(None)
        except Refused as refusal:
            if len(batch) > 1:
                self._deliver(batch[: len(batch) // 2])
                self._deliver(batch[len(batch) // 2 :])
                return
            log.error("%s will not take %s: %s", self._receiver.name, batch[0].entry.id, refusal)
            mark.skip("refused")
        for item in batch:
            self._pass(item)

    def _pass(self, item: _Item) -> None:
        mark = self._bookmark
        if item.request is None:
            mark.skip("unreadable")
        if item.expired_before:
            mark.skip("expired", item.expired_before)
        if item.row in mark.open_rows:
            mark.open_rows.remove(item.row)
            return
        mark.open_rows += [item.row] if item.entry.open else []
        mark.row, mark.exchange, mark.started_at = item.row, item.entry.id, item.entry.started_at

    def _back_off(self, error: Unavailable) -> float:
        self._bookmark.failures += 1
        self._note_problem(str(error))
        self._pause = min(2 * self._pause or POLL_SECONDS, LONGEST_PAUSE_SECONDS)
        spread = self._pause * random.uniform(0.5, 1)  # or a whole fleet would return at once
        return max(spread, min(error.retry_after, LONGEST_RETRY_AFTER))

    def _note_problem(self, problem: str | None) -> None:
        if problem and problem != self._bookmark.problem:
            log.error("traces for %s wait in the log: %s", self._receiver.name, problem)
        elif self._bookmark.problem and not problem:
            log.warning("%s takes traces again", self._receiver.name)
        self._bookmark.problem = problem

    def _save(self) -> None:
        if (state := msgspec.json.encode(self._bookmark)) == self._saved:
            return
        try:
            DataDir(self._data).bookmark.write(self._bookmark)
            self._saved, self._unsaved_said = state, False
        except UserError as error:
            if not self._unsaved_said:
                log.error("cannot keep the bookmark, so a restart repeats: %s", error)
            self._unsaved_said = True


def _size(batch: list[_Item]) -> int:
    return sum(len(item.request or b"") for item in batch)


def _kept_bookmark(data: Path) -> Bookmark | None:
    try:
        return DataDir(data).bookmark.read()
    except DamagedFile as error:
        log.error("the bookmark is damaged (%s), so the export begins at the last start", error)
        return None
