"""A sidecar's log, read from its data folder."""

import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from dgxlens.datadir import backup_files, recorder_lock
from dgxlens.errors import UserError
from dgxlens.recorder import erasure
from dgxlens.recorder.mutes import Mutes
from dgxlens.records import Coverage, Mute, Query, Rescanned
from dgxlens.store import Log
from dgxlens.store.database import FILE_NAME
from dgxlens.store.enclosures import enclose

START_PATIENCE_SECONDS = 10
ERASE_PATIENCE_SECONDS = 600


class LocalLog(Log):
    """The store, and what only the folder around it knows."""

    def __init__(self, data: Path) -> None:
        _await_store(data)
        super().__init__(data)
        self.name = str(data)
        self.data = data

    def coverage(self, since: datetime | None, until: datetime | None) -> Coverage:
        if not self.data.is_dir():
            return super().coverage(since, until)
        health = recorder_lock.health(self.data)
        live = datetime.fromtimestamp(health.caught_up_at, UTC) if health.caught_up_at else None
        warnings = [recorder_lock.PROBLEMS.get(problem, problem) for problem in health.problems]
        if not health.relay_alive and not health.recorder_alive:
            warnings = warnings[:1]
        if health.problems and health.spool.backlog_bytes:
            warnings.append(f"{health.spool.backlog_bytes:,} bytes wait in the spool")
        under_way = health.spool.status.open_exchanges if health.spool.status else 0
        covered = self._coverage(since, until, live)
        return replace(covered, under_way=under_way, warnings=tuple(warnings))

    def erase(self, query: Query) -> erasure.Receipt:
        if replace(query, hide_own=False) == Query() or query.grep is not None:
            raise UserError(
                "say what to erase by window, agent or another filter, but not by text."
            )
        self._refuse_a_backup("Delete the file.")
        try:
            order = erasure.place_order(self.data, query)
        except OSError as error:
            raise UserError(f"cannot place the order to erase: {error}") from None
        deadline = time.monotonic() + ERASE_PATIENCE_SECONDS
        while (receipt := erasure.collect_receipt(self.data, order)) is None:
            if time.monotonic() > deadline:
                raise UserError("not erased yet. The order stands, for the recorder to finish.")
            if not recorder_lock.health(self.data).recorder_alive:
                self._stand_in_for_recorder()
            time.sleep(0.1)
        return receipt

    def back_up(self, target: Path) -> None:
        super().back_up(target)
        try:
            if self.data.is_dir():
                enclose(target, backup_files.gather(self.data))
        except BaseException:
            target.unlink()
            raise

    def mutes(self) -> list[Mute]:
        return Mutes(self.data).in_force()

    def mute(self, mute: Mute) -> list[Mute]:
        """Returns all that are then in force, as `unmute` does."""
        self._refuse_a_backup("Mute on the sidecar's own log.")
        return Mutes(self.data).add(mute)

    def unmute(self, kind: str, agent: str) -> list[Mute]:
        self._refuse_a_backup("Unmute on the sidecar's own log.")
        return Mutes(self.data).remove(kind, agent)

    def rescan(self, query: Query, *, dry_run: bool) -> Rescanned:
        from dgxlens.recorder.rescan import rescan

        if not dry_run:
            self._refuse_a_backup("Add --dry-run to see what would be found.")
        return rescan(self, query, None if dry_run else self.data)

    def _refuse_a_backup(self, advice: str) -> None:
        if not self.data.is_dir():
            raise UserError(f"{self.data} is a backup, which is never changed. {advice}")

    def _stand_in_for_recorder(self) -> None:
        # Imported here: questions to the log do not need the detectors and the linter.
        from dgxlens.detect.context import STALL_SECONDS
        from dgxlens.recorder.retention import Retention
        from dgxlens.recorder.session import Session

        with closing(recorder_lock.RecorderLock(self.data)) as lock:
            if lock.acquire():
                keeping, limit = Retention(days=0, max_size=0), self.stall_seconds()
                with closing(Session(self.data, keeping, lock, limit or STALL_SECONDS)) as session:
                    while session.round() or session.erasing:
                        lock.beat()
                        time.sleep(0.05)
                    lock.beat()


def _await_store(data: Path) -> None:
    """A new sidecar relays a moment before its recorder has made the store."""
    deadline = time.monotonic() + START_PATIENCE_SECONDS
    with suppress(OSError):  # opening the store will say what is wrong
        while time.monotonic() < deadline and _is_starting(data):
            time.sleep(0.05)


def _is_starting(data: Path) -> bool:
    store = data / FILE_NAME
    empty = not store.exists() or store.stat().st_size == 0
    return empty and data.is_dir() and recorder_lock.health(data).relay_alive
