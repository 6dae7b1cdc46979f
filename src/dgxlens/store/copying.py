"""Copy a store row by row, which makes every index and tally anew."""

import os
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from dgxlens.records import Body, Exchange
from dgxlens.store.chains import Chains
from dgxlens.store.database import FILE_NAME, create, explained, scalar
from dgxlens.store.deltas import DamagedPayload, Hasher, Payload, pack, pack_details
from dgxlens.store.file import remove, set_aside
from dgxlens.store.ids import row_of

_DERIVED = {"grains", "tallies", "loads", "signatures", "sqlite_sequence"}
LEFT_OUT = Body(omitted="left out of a backup without bodies")


def copy_without_bodies(db: sqlite3.Connection, target: Path, but: Iterable[str]) -> None:
    """`db` is in a transaction, and `but` names the exchanges that keep theirs."""
    details = pack_details(Exchange(request_body=LEFT_OUT, response_body=LEFT_OUT))
    empty, source = Payload(details), Chains(db)
    with closing(create(target, scalar(db, "PRAGMA user_version"))) as copy, copy:
        _copy_tables(db, copy, skipping={"payloads"})
        copy.execute(
            "INSERT INTO payloads SELECT id, NULL, 0, 0, ?, ? FROM exchanges",
            (Hasher().digests(empty), pack(empty, Payload())),
        )
        for row in filter(None, (row_of(db, name) for name in but)):
            with suppress(DamagedPayload):
                Chains(copy).put(row, source.get(row), [])


def rebuild(data: Path) -> None:
    """Raises StoreError if a table is damaged too, or the disk has no room. No writer is open."""
    store, draft = data / FILE_NAME, data / ".rebuilding.sqlite"
    with explained(store):
        remove(draft)
        if shutil.disk_usage(data).free < 1.1 * store.stat().st_size:
            raise OSError("there is no room for a copy")
        os.close(os.open(draft, os.O_CREAT | os.O_WRONLY, 0o600))
        try:
            with closing(sqlite3.connect(store, isolation_level=None)) as db:
                db.execute("BEGIN IMMEDIATE")
                with closing(create(draft, scalar(db, "PRAGMA user_version"))) as copy, copy:
                    _copy_tables(db, copy)
            damaged = set_aside(data)
            draft.rename(store)
            remove(damaged)
        except UnicodeDecodeError:  # of SQLite's own complaint, which quotes the damage
            raise sqlite3.DatabaseError("its schema cannot be read") from None
        finally:
            remove(draft)


def _copy_tables(
    db: sqlite3.Connection, copy: sqlite3.Connection, skipping: Iterable[str] = ()
) -> None:
    copy.execute("BEGIN")
    listed = copy.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
    tables = [name for (name,) in listed if name not in _DERIVED.union(skipping)]
    if not tables:
        raise sqlite3.DatabaseError("it is no wire log")
    for table in [*tables, "sqlite_sequence"]:  # so that no row's number is given twice
        rows = db.execute(f"SELECT * FROM main.{table} NOT INDEXED")
        copy.execute(f"DELETE FROM {table}")
        places = ", ".join("?" * len(rows.description))
        copy.executemany(f"INSERT INTO {table} VALUES ({places})", rows)
