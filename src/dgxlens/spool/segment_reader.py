"""Reads one segment, and keeps in it only the records that are still held."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dgxlens.spool.segments import HEADER_SIZE, MAGIC, Kind, Record, records_in

DRAFT = "compacting"


@dataclass(eq=False, slots=True)
class Held:
    """A record of an exchange that the store does not have yet. Its payload stays on disk."""

    segment: "SegmentReader"
    record: Record


class SegmentReader:
    def __init__(self, path: Path) -> None:
        self.finished = False  # sealed, and read to its end
        self._path = path
        self._size = 0  # read so far
        self._held: dict[Held, None] = {}  # in the file's order
        self._held_size = 0

    @property
    def spare(self) -> int:
        """Bytes that nothing holds."""
        return max(self._size - self._held_size - len(MAGIC), 0)

    def scan(self, sealed: bool) -> list[tuple[Record, memoryview]]:
        """The records that are new since the last scan, with their payloads."""
        data = self._read(self._size)
        end = self._size + len(data)
        if not self._size and data.startswith(MAGIC):
            data, self._size = data[len(MAGIC) :], len(MAGIC)
        found = list(records_in(data, self._size)) if self._size else []
        self._size += sum(record.size for record, _ in found)
        if sealed:  # any rest is damaged, and the numbers and positions will show the loss
            self.finished, self._size = True, end
        return found

    def hold(self, record: Record) -> Held:
        held = Held(self, record)
        self._held[held] = None
        self._held_size += record.size
        return held

    def let_go(self, held: Held) -> None:
        del self._held[held]
        self._held_size -= held.record.size

    def payloads(self, records: Iterable[Record]) -> Iterator[tuple[Record, bytes]]:
        with suppress(FileNotFoundError), self._path.open("rb", buffering=0) as file:
            for record in records:
                size, offset = record.size - HEADER_SIZE, record.offset + HEADER_SIZE
                yield record, os.pread(file.fileno(), size, offset)

    def mark_released(self, start: Record) -> None:
        """Keeps a later reader from taking up an exchange whose other segments are gone."""
        if self._held or not self.finished:
            with suppress(OSError), self._path.open("r+b", buffering=0) as file:
                os.pwrite(file.fileno(), bytes([Kind.RELEASED]), start.offset)

    def shrink(self, purge: bool) -> bool:
        """Returns whether the file is gone. Unless it is to purge, a rewrite must halve it."""
        if self.finished and not self._held:
            self._path.unlink(missing_ok=True)
            return True
        if self.finished and self.spare > (0 if purge else self._held_size):
            with suppress(OSError):  # a full disk: the segment goes whole, later
                self._compact()
        return False

    def _compact(self) -> None:
        old, new, moved = self._path.read_bytes(), bytearray(MAGIC), []
        for held in self._held:
            record = held.record
            moved.append(record._replace(offset=len(new)))
            new += old[record.offset : record.offset + record.size]
        _replace_file(self._path, new)
        self._size = len(new)
        for held, record in zip(self._held, moved, strict=True):
            held.record = record

    def _read(self, offset: int) -> bytes:
        with suppress(FileNotFoundError), self._path.open("rb", buffering=0) as file:
            file.seek(offset)
            return file.readall()
        return b""


def _replace_file(path: Path, content: bytearray) -> None:
    draft = path.with_name(DRAFT)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
