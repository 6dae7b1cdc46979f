"""The store as a file on a disk. Nothing here may be called inside a transaction, but `size`."""

import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from dgxlens.store.database import FILE_NAME, StoreError, explained, open_to_read, scalar

DAMAGED, REPLACED = "damaged", "replaced"

_SUFFIXES = ("-shm", "-wal", "-journal", "")
_LATEST = "SELECT (SELECT max(id) FROM exchanges), (SELECT max(seen) FROM runs)"
_SIZE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""


class StoreFile:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path = path
        self._db = db
        self._inode = path.stat().st_ino

    def size(self) -> int:
        with explained(self.path):
            return int(scalar(self._db, _SIZE))

    def shrink(self) -> None:
        with explained(self.path):
            self._db.executescript("PRAGMA incremental_vacuum")

    def settle(self) -> bool:
        """Empty the write-ahead log. Returns False if a reader is in the way, and never waits."""
        with explained(self.path):
            patience = scalar(self._db, "PRAGMA busy_timeout")
            self._db.execute("PRAGMA busy_timeout = 0")
            busy = scalar(self._db, "PRAGMA wal_checkpoint(TRUNCATE)")
            self._db.execute(f"PRAGMA busy_timeout = {patience}")
        return not busy

    def rewrite(self) -> bool:
        """Write every page anew. Returns False if the disk has no room for that.

        SQLite zeroes a row that it deletes, but not the copies that it left behind when it moved
        that row between pages. A plain VACUUM would keep its draft in memory, or in /tmp.
        """
        draft = self.path.with_name(".rewriting.sqlite")
        with explained(self.path):
            draft.unlink(missing_ok=True)
            if shutil.disk_usage(draft.parent).free < 2.1 * self.size():
                return False
            os.close(os.open(draft, os.O_CREAT | os.O_WRONLY, 0o600))
            try:
                self._db.execute("VACUUM INTO ?", (str(draft.absolute()),))
                with closing(sqlite3.connect(draft)) as fresh:
                    fresh.backup(self._db)
            finally:
                draft.unlink()
        return True

    def is_sound(self) -> bool:
        """It reads every page."""
        with explained(self.path):
            return bool(scalar(self._db, "PRAGMA quick_check(1)") == "ok")

    def check(self) -> None:
        """Raise if the file was removed, replaced or overwritten, which our own cache can hide."""
        with explained(self.path), closing(open_to_read(self.path)) as db:
            agreed = db.execute(_LATEST).fetchone() == self._db.execute(_LATEST).fetchone()
            if not agreed or self.path.stat().st_ino != self._inode:
                raise StoreError("store-missing", f"{self.path} was replaced")


def set_aside(data: Path, why: str = DAMAGED) -> Path:
    """Move the store out of the way. No writer may be open."""
    aside = data / f"{why}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.sqlite"
    for suffix in _SUFFIXES:
        if (file := data / f"{FILE_NAME}{suffix}").exists():
            file.rename(f"{aside}{suffix}")
    return aside


def stores_set_aside(data: Path, why: str) -> list[Path]:
    return sorted(data.glob(f"{why}-*.sqlite"))


def remove(store: Path) -> None:
    for suffix in _SUFFIXES:
        Path(f"{store}{suffix}").unlink(missing_ok=True)
