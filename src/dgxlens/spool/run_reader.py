"""Reads the segments of one run, and removes from them what the store has."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from dgxlens.spool import runs
from dgxlens.spool.assembly import UNREADABLE, assemble, decode_start
from dgxlens.spool.capture import Capture, Gap, Start
from dgxlens.spool.segments import HEADER_SIZE, MAGIC, Kind, Record, records_in, segment_path


@dataclass(eq=False)
class _Segment:
    path: Path
    size: int = 0  # read so far
    finished: bool = False  # sealed, and read to its end
    held: int = 0  # bytes of exchanges that are not released


@dataclass
class _Pending:
    """An exchange that is not released. Its bodies stay on disk until it is handed over."""

    start: Start
    records: list[tuple[_Segment, Record]] = field(default_factory=list)


class RunReader:
    def __init__(self, folder: Path, run: str) -> None:
        self.alive = True
        self.status: runs.Status | None = None
        self._folder = folder
        self._run = run
        self._run_file = folder / f"{run}{runs.SUFFIX}"
        self._segments: dict[int, _Segment] = {}
        self._last_index = 0  # of the last finished segment
        self._open: dict[int, _Pending] = {}
        self._ended: deque[tuple[int, _Pending] | Gap] = deque()
        self._handed: list[_Pending] = []
        self._cursor = self._saved_cursor = self._load_cursor()
        self._over = False

    def look(self) -> None:
        """Call this before listing the segments: all that the status counts is then in them."""
        self.alive, self.status = runs.look_at(self._run_file)

    def read(self, indexes: list[int]) -> Iterator[Capture | Gap]:
        """The caller may stop at any item. The rest comes with the next call."""
        yield from self._hand_over()
        sealed = max(self.status.sealed if self.status else 0, max(indexes, default=0) - 1)
        for index in sorted(index for index in indexes if index > self._last_index):
            path = segment_path(self._folder, self._run, index)
            segment = self._segments.setdefault(index, _Segment(path))
            self._scan(segment, finished=index <= sealed or not self.alive)
            if segment.finished:
                self._last_index = index
            yield from self._hand_over()
        self._settle()
        yield from self._hand_over()

    def unfinished(self) -> Iterator[Capture]:
        return (self._capture(*item) for item in list(self._open.items()))

    def release(self, purge: bool) -> bool:
        """Returns whether the files hold only exchanges that are not released."""
        for pending in self._handed:
            for segment, record in pending.records:
                segment.held -= record.size
        for pending in self._handed:
            self._mark_released(*pending.records[0])
        self._handed.clear()
        if not any(isinstance(item, Gap) for item in self._ended):
            self._save_cursor()
        for index, segment in list(self._segments.items()):
            spare = segment.size - segment.held - len(MAGIC)
            if segment.finished and not segment.held:
                segment.path.unlink(missing_ok=True)
                del self._segments[index]
            elif segment.finished and spare > (0 if purge else segment.held):
                with suppress(OSError):  # a full disk: the segment goes whole, later
                    self._compact(segment)
        return all(s.size <= s.held + len(MAGIC) for s in self._segments.values())

    def remove_if_over(self) -> bool:
        if self._over and not (self._ended or self._segments):
            self._run_file.unlink(missing_ok=True)
            return True
        return False

    def _scan(self, segment: _Segment, finished: bool) -> None:
        data = _read_from(segment.path, segment.size)
        base = segment.size
        if base == 0 and data.startswith(MAGIC):
            data, base = data[len(MAGIC) :], len(MAGIC)
            segment.size = base
        for record in records_in(data, base) if base else ():
            segment.size += record.size
            if record.kind == Kind.START:
                begin = record.offset - base
                self._begin(record.number, data[begin + HEADER_SIZE : begin + record.size])
            elif record.kind == Kind.RELEASED:
                self._cursor = max(self._cursor, runs.Cursor(record.number, self._cursor.at))
            self._file(segment, record)
        segment.finished = finished
        if finished:  # what is left is damaged, and the numbers and positions will show the loss
            segment.size = base + len(data)

    def _begin(self, number: int, payload: bytes) -> None:
        with suppress(*UNREADABLE):  # the hole in the numbers will say so
            start = decode_start(payload)
            self._skip_to(number - 1, start.started_at)
            self._cursor = max(self._cursor, runs.Cursor(number, start.started_at))
            self._open.setdefault(number, _Pending(start))

    def _file(self, segment: _Segment, record: Record) -> None:
        pending = self._open.get(record.number)
        if pending is None:
            return
        pending.records.append((segment, record))
        segment.held += record.size
        if record.kind == Kind.END:
            self._ended.append((record.number, self._open.pop(record.number)))

    def _settle(self) -> None:
        """With every segment read, account for what the status counts and they did not hold."""
        status = self.status
        if status and not (self.alive and status.problem):
            self._skip_to(status.numbered, status.seen_at)
        for number in list(self._open):
            if not self.alive or (status and number < status.oldest_open):
                self._ended.append((number, self._open.pop(number)))
        if self.alive or self._over:
            return
        self._over = True
        if status is None:
            with suppress(FileNotFoundError):
                file = self._run_file.stat()
                reason = "damaged" if file.st_size else runs.NO_ROOM
                self._add_gap(None, self._cursor.at or file.st_mtime, file.st_mtime, reason)
        elif not status.stopped and status.boot != runs.boot_id():
            self._add_gap(None, status.seen_at, time.time(), "power-cut")

    def _skip_to(self, number: int, now: float) -> None:
        """Numbers up to this one have not come, and never will."""
        missing = number - self._cursor.number
        if missing <= 0:
            return
        _, status = runs.look_at(self._run_file)  # the outage may be newer than the last look
        since = self._cursor.at or (status.started_at if status else now)
        reason = "damaged"
        if status and status.outage and status.outage[1] >= since:
            began, ended, reason = status.outage
            if since <= began <= ended <= now and missing <= status.dropped:
                since, now = began, ended
        self._add_gap(missing, since, now, reason)
        self._cursor = runs.Cursor(number, now)

    def _add_gap(self, exchanges: int | None, since: float, until: float, reason: str) -> None:
        first = self._cursor.number + 1
        self._ended.append(
            Gap(
                run=self._run,
                first=first,
                exchanges=exchanges,
                since=min(since, until),
                until=until,
                reason=reason,
            )
        )

    def _hand_over(self) -> Iterator[Capture | Gap]:
        while self._ended:
            item = self._ended[0]
            if isinstance(item, Gap):
                self._ended.popleft()
                yield item
            else:
                capture = self._capture(*item)
                self._ended.popleft()
                self._handed.append(item[1])
                yield capture

    def _capture(self, number: int, pending: _Pending) -> Capture:
        payloads = []
        for segment, places in groupby(pending.records[1:], itemgetter(0)):
            try:
                descriptor = os.open(segment.path, os.O_RDONLY)
            except FileNotFoundError:
                continue
            try:
                for _, (kind, _, position, offset, size) in places:
                    payload = os.pread(descriptor, size - HEADER_SIZE, offset + HEADER_SIZE)
                    payloads.append((kind, position, payload))
            finally:
                os.close(descriptor)
        return assemble(self._run, number, pending.start, payloads)

    def _mark_released(self, segment: _Segment, start: Record) -> None:
        """Keeps a later reader from taking up an exchange whose other segments are gone."""
        if segment.held or not segment.finished:
            with suppress(OSError), segment.path.open("r+b", buffering=0) as file:
                os.pwrite(file.fileno(), bytes([Kind.RELEASED]), start.offset)

    def _compact(self, segment: _Segment) -> None:
        """Rewrite a segment that a long exchange keeps alive, without the released ones."""
        waiting = [item[1] for item in self._ended if not isinstance(item, Gap)]
        kept = sorted(
            (record.offset, position, pending.records)
            for pending in (*self._open.values(), *waiting)
            for position, (place, record) in enumerate(pending.records)
            if place is segment
        )
        old, new, moves = segment.path.read_bytes(), bytearray(MAGIC), []
        for offset, position, records in kept:
            record = records[position][1]
            moves.append((records, position, record._replace(offset=len(new))))
            new += old[offset : offset + record.size]
        _replace_file(segment.path, new)
        segment.size = len(new)
        for records, position, record in moves:
            records[position] = (segment, record)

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


def _read_from(path: Path, offset: int) -> bytes:
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        file.seek(offset)
        return file.readall()
    return b""


def _replace_file(path: Path, content: bytearray) -> None:
    draft = path.with_name("compacting")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
