"""An exchange's id is RUN-NUMBER. Runs have random names, so ids are unique across hosts."""

import re
import sqlite3

from dgxlens.store.database import scalar

_ID = re.compile(r"([0-9a-f]+)-([0-9]{1,18})")


def exchange_id(run: str, number: int) -> str:
    return f"{run}-{number}"


def split_id(name: str) -> tuple[str, int] | None:
    parts = _ID.fullmatch(name.strip().lower())
    return (parts[1], int(parts[2])) if parts else None


def row_of(db: sqlite3.Connection, name: str | None) -> int | None:
    parts = split_id(name or "")
    if parts is None:
        return None
    row: int | None = scalar(
        db,
        "SELECT id FROM exchanges WHERE run = (SELECT id FROM runs WHERE name = ?) AND number = ?",
        *parts,
    )
    return row
