"""Takes what the kernel has to the disk, in a thread, so that the relay never waits for it."""

import errno
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

STALLED_SECONDS = 30


class Syncer:
    def __init__(self, folder: Path) -> None:
        self.dirty = self.folder_changed = False
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "spool-sync")
        self._job: Future[None] | None = None
        self._began = 0.0
        self._waiting: list[int] = []

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def take_over(self, descriptor: int) -> None:
        """The next job will sync this and close it."""
        self._waiting.append(descriptor)
        self.dirty = True

    def start(self, segment: int | None, run_file: int | None) -> None:
        """Each fsync costs, so the folder and the run file get one only with a new segment."""
        with suppress(OSError):  # out of descriptors: the next job tries again
            if segment is not None:
                self._waiting.append(os.dup(segment))
            if self.folder_changed and run_file is not None:
                self._waiting.append(os.dup(run_file))
                self._waiting.append(os.open(self._folder, os.O_RDONLY))
            self.dirty = self.folder_changed = False
        self._job = self._thread.submit(_sync_and_close, self._waiting)
        self._began, self._waiting = time.monotonic(), []

    def check(self) -> None:
        """Raises if the last job failed, or hangs: a write could block next, and all traffic."""
        if self.busy:
            if time.monotonic() - self._began > STALLED_SECONDS:
                raise OSError(errno.ETIMEDOUT, "the disk does not answer")
        elif self._job:
            finished, self._job = self._job, None
            finished.result()

    def close(self) -> None:
        self._thread.shutdown()


def _sync_and_close(descriptors: list[int]) -> None:
    try:
        for descriptor in descriptors:
            os.fsync(descriptor)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
