"""Reads the segments of one run in order, and accounts for each of its numbers."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from dgxlens.spool import runs
from dgxlens.spool.assembly import UNREADABLE, decode_start
from dgxlens.spool.capture import Capture, Gap
from dgxlens.spool.pending import OpenExchange, Pending
from dgxlens.spool.segment_reader import SegmentReader
from dgxlens.spool.segments import Kind, segment_path

DAMAGED = "damaged"


class RunReader:
    def __init__(self, folder: Path, run: str) -> None:
        self.alive = True
        self.status: runs.Status | None = None
        self._folder = folder
        self._run = run
        self._run_file = runs.run_file(folder, run)
        self._segments: dict[int, SegmentReader] = {}
        self._last_finished = 0
        self._open: dict[int, Pending] = {}
        self._ended: deque[Pending | Gap] = deque()
        self._handed: list[Pending] = []
        self._cursor = self._saved_cursor = self._load_cursor()
        self._over = False

    def look(self) -> None:
        """Call this before listing the segments: all that the status counts is then in them."""
        self.alive, self.status = runs.look_at(self._run_file)

    def read(self, indexes: list[int]) -> Iterator[Capture | Gap]:
        """The caller may stop at any item. The rest comes with the next call."""
        yield from self._hand_over()
        sealed = max(self.status.sealed if self.status else 0, max(indexes, default=0) - 1)
        for index in sorted(index for index in indexes if index > self._last_finished):
            if index not in self._segments:
                self._segments[index] = SegmentReader(segment_path(self._folder, self._run, index))
            self._scan(self._segments[index], sealed=index <= sealed or not self.alive)
            if self._segments[index].finished:
                self._last_finished = index
            yield from self._hand_over()
        self._settle()
        yield from self._hand_over()

    def unfinished(self) -> Iterator[Capture]:
        return map(Pending.capture, list(self._open.values()))

    def open_exchanges(self) -> Iterator[OpenExchange]:
        """While the relay cannot write, nothing is known of them since their start."""
        seen_at = self.status.seen_at if self.status and not self.status.problem else None
        for pending in self._open.values():
            yield OpenExchange(pending, seen_at or pending.start.started_at)

    def release(self, purge: bool) -> bool:
        """Returns whether the files hold only exchanges that are not released."""
        for held in chain.from_iterable(pending.records for pending in self._handed):
            held.segment.let_go(held)
        for start in (pending.records[0] for pending in self._handed):
            start.segment.mark_released(start.record)
        self._handed.clear()
        if not any(isinstance(item, Gap) for item in self._ended):
            self._save_cursor()
        for index, segment in list(self._segments.items()):
            if segment.shrink(purge):
                del self._segments[index]
        return not any(segment.spare for segment in self._segments.values())

    def remove_if_over(self) -> bool:
        if self._over and not (self._ended or self._segments):
            self._run_file.unlink(missing_ok=True)
            return True
        return False

    def _scan(self, segment: SegmentReader, sealed: bool) -> None:
        for record, payload in segment.scan(sealed):
            if record.kind == Kind.START:
                self._begin(record.number, payload)
            elif record.kind == Kind.RELEASED:
                self._cursor = max(self._cursor, runs.Cursor(record.number, self._cursor.at))
            if pending := self._open.get(record.number):
                pending.records.append(segment.hold(record))
                if record.kind == Kind.END:
                    self._ended.append(self._open.pop(record.number))

    def _begin(self, number: int, payload: memoryview) -> None:
        with suppress(*UNREADABLE):  # the hole in the numbers will say so
            start = decode_start(payload)
            self._skip_to(number - 1, start.started_at)
            self._cursor = max(self._cursor, runs.Cursor(number, start.started_at))
            self._open.setdefault(number, Pending(self._run, number, start))

    def _settle(self) -> None:
        """With every segment read, account for what the status counts and they did not hold."""
        status = self.status
        if status and not (self.alive and status.problem):  # one outage makes one gap, at its end
            self._skip_to(status.numbered, status.seen_at)
        for number in list(self._open):
            if not self.alive or (status and number < status.oldest_open):
                self._ended.append(self._open.pop(number))
        if not self.alive and not self._over:
            self._over = True
            self._add_uncounted_gap()

    def _add_uncounted_gap(self) -> None:
        """A dead run may have lost more than its status counts."""
        if self.status is None:
            with suppress(FileNotFoundError):
                file = self._run_file.stat()
                reason = DAMAGED if file.st_size else runs.DISK_FULL
                self._add_gap(None, self._cursor.at or file.st_mtime, file.st_mtime, reason)
        elif not self.status.stopped and self.status.boot != runs.boot_id():
            self._add_gap(None, self.status.seen_at, time.time(), "power-cut")

    def _skip_to(self, number: int, now: float) -> None:
        """Numbers up to this one have not come by `now`, and never will."""
        missing = number - self._cursor.number
        if missing <= 0:
            return
        _, status = runs.look_at(self._run_file)  # the outage may be newer than the last look
        since, until = self._cursor.at or (status.started_at if status else now), now
        reason = DAMAGED
        if status and status.outage and status.outage[1] >= since:
            began, ended, reason = status.outage
            if since <= began <= ended <= until and missing <= status.dropped:
                since, until = began, ended
        self._add_gap(missing, since, until, reason)
        self._cursor = runs.Cursor(number, until)

    def _add_gap(self, exchanges: int | None, since: float, until: float, reason: str) -> None:
        gap = Gap(
            run=self._run,
            first=self._cursor.number + 1,
            exchanges=exchanges,
            since=min(since, until),
            until=until,
            reason=reason,
        )
        self._ended.append(gap)

    def _hand_over(self) -> Iterator[Capture | Gap]:
        while self._ended:
            item = self._ended.popleft()
            if isinstance(item, Gap):
                yield item
            else:
                self._handed.append(item)
                yield item.capture()

    def _load_cursor(self) -> runs.Cursor:
        with suppress(FileNotFoundError), self._run_file.open("rb", buffering=0) as file:
            return runs.read_slot(file.fileno(), runs.CURSOR_SLOT, runs.Cursor) or runs.Cursor()
        return runs.Cursor()

    def _save_cursor(self) -> None:
        """It is on the disk before any segment goes, or a power cut could fake a gap."""
        if self._cursor != self._saved_cursor:
            with suppress(OSError), self._run_file.open("r+b", buffering=0) as file:
                runs.write_slot(file.fileno(), runs.CURSOR_SLOT, self._cursor)
                os.fsync(file.fileno())
                self._saved_cursor = self._cursor
