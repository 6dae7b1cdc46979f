"""Files that travel in a backup, in a table that a live store does not have."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from dgxlens.store.database import explained, scalar


def add_files(backup: Path, files: Mapping[str, bytes]) -> None:
    with explained(backup), closing(sqlite3.connect(backup)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS enclosures (name TEXT PRIMARY KEY, content BLOB)")
        db.executemany("INSERT OR REPLACE INTO enclosures VALUES (?, ?)", files.items())


def files_in(db: sqlite3.Connection) -> dict[str, bytes] | None:
    """None for a live store, and for a backup that an older sidecar made."""
    if not scalar(db, "SELECT count(*) FROM sqlite_master WHERE name = 'enclosures'"):
        return None
    return dict(db.execute("SELECT name, content FROM enclosures"))


def discard(db: sqlite3.Connection) -> None:
    db.execute("DROP TABLE enclosures")
