"""The recorder's side of the spool."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dgxlens.spool import runs, segments
from dgxlens.spool.capture import Capture, Gap
from dgxlens.spool.pending import OpenExchange
from dgxlens.spool.run_reader import RunReader
from dgxlens.spool.segment_reader import DRAFT

PURGE_SECONDS = 60

_NAME = re.compile(rf"([0-9a-f]+)(?:\{runs.SUFFIX}|-([0-9]{{9}})\{segments.SUFFIX})")


class Reader:
    """One at a time for a data folder. Read, commit to the store, release:

        for item in islice(reader.read(), 100): ...
        store.commit()
        reader.release()

    What was read and not released comes again from a new `Reader`, so make one after a commit
    that failed. After a crash, so may what was released: `run` and `number` name an exchange.
    """

    def __init__(self, data: Path) -> None:
        self._folder = runs.spool_folder(data)
        self._runs: dict[str, RunReader] = {}
        self._purged_at = time.monotonic()
        with suppress(OSError):  # left by a reader that was killed, and full of prompts
            (self._folder / DRAFT).unlink()

    def read(self) -> Iterator[Capture | Gap]:
        """What has ended since the last call. Stop whenever you like: the rest comes next time."""
        for run in self._list():
            if run not in self._runs:
                self._runs[run] = RunReader(self._folder, run)
        for reader in self._runs.values():
            reader.look()
        indexes = self._list()
        for run, reader in sorted(self._runs.items(), key=lambda item: _age(item[1])):
            yield from reader.read(indexes.get(run, []))

    def unfinished(self) -> Iterator[Capture]:
        """The open exchanges as far as they were read, as if the relay had stopped there."""
        for reader in list(self._runs.values()):
            yield from reader.unfinished()

    def open_exchanges(self) -> Iterator[OpenExchange]:
        """Those that have not ended. None of their bytes is read for this."""
        for reader in self._runs.values():
            yield from reader.open_exchanges()

    def runs(self) -> list[runs.Status]:
        """The relays seen by the last `read`, living or dead: when they watched the wire."""
        return [reader.status for reader in self._runs.values() if reader.status]

    def release(self, *, purge: bool = False) -> bool:
        """Let go of all that `read` has given. Call it when idle too, and only after an fsync.

        Released bytes leave the disk within seconds, or within `PURGE_SECONDS` if they share a
        segment with a long exchange; `purge` hurries that. Returns whether they have all left.
        """
        if time.monotonic() - self._purged_at > PURGE_SECONDS:
            self._purged_at, purge = time.monotonic(), True
        clean = True
        for run, reader in list(self._runs.items()):
            clean &= reader.release(purge)
            if reader.remove_if_over():
                del self._runs[run]
        return clean

    def _list(self) -> dict[str, list[int]]:
        """The indexes of each run's segments."""
        found: dict[str, list[int]] = {}
        try:
            names = os.listdir(self._folder)
        except FileNotFoundError:
            return found
        for match in filter(None, map(_NAME.fullmatch, names)):
            indexes = found.setdefault(match[1], [])
            if match[2]:
                indexes.append(int(match[2]))
        return found


def _age(reader: RunReader) -> float:
    return reader.status.started_at if reader.status else 0
