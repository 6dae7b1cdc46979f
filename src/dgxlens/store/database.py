"""Open the store's file, and say in plain words what is wrong when that fails."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from dgxlens.errors import UserError
from dgxlens.store.schema import APPLICATION_ID, MIGRATIONS, STAND_INS, VERSION

FILE_NAME = "log.sqlite"
USUAL_WAL_BYTES = 16 << 20  # a longer write-ahead log is cut back to this when it starts over
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)

_ADVICE = {
    "store-missing": "Give the folder that `dgxlens proxy` has as --data.",
    "store-locked": "Close the program that holds it.",
    "store-damaged": "The recorder rebuilds a damaged index. Otherwise restore a backup.",
    "store-too-new": "Upgrade dgxlens.",
    "store-unusable": "Check the folder's owner and permissions, and the disk.",
    "disk-full": "Free some space on its disk.",
}
_PROBLEMS = {
    sqlite3.SQLITE_BUSY: "store-locked",
    sqlite3.SQLITE_LOCKED: "store-locked",
    sqlite3.SQLITE_CORRUPT: "store-damaged",
    sqlite3.SQLITE_NOTADB: "store-damaged",
    sqlite3.SQLITE_FULL: "disk-full",
}
_NO_FILE_MADE = {
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
}


class StoreError(UserError):
    def __init__(self, problem: str, cause: str) -> None:
        super().__init__(f"{cause}. {_ADVICE[problem]}")
        self.problem = problem


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        problem = _PROBLEMS.get(primary_code, "store-unusable")
        with suppress(OSError):  # SQLite calls it an I/O error if it has no room for its side files
            if problem == "store-unusable" and shutil.disk_usage(path.parent).free < 2**16:
                problem = "disk-full"
        raise StoreError(problem, f"cannot use {path}: {error}") from error


def open_to_write(path: Path, *, migrating: bool = True) -> sqlite3.Connection:
    """Create or migrate the store. Each commit is on the disk when it returns."""
    if not path.exists():  # closing a second descriptor would drop SQLite's locks
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    db = sqlite3.connect(path, timeout=2, isolation_level=None)
    try:
        version = _version(db, path)
        if version < VERSION and not migrating:
            raise UserError(
                f"{path} has an older format. Start this version's sidecar on it first."
            )
        if version == 0:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute(f"PRAGMA journal_size_limit = {USUAL_WAL_BYTES}")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA temp_store = MEMORY")
        _migrate(db, version)
        if not _has_our_schema(db):
            raise StoreError("store-damaged", f"{path} lacks some of its tables or columns")
    except BaseException:
        db.close()
        raise
    return db


def create(path: Path, version: int) -> sqlite3.Connection:
    """An empty store of that format, to copy into."""
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    _migrate(db, 0, version)
    return db


def open_to_read(path: Path) -> sqlite3.Connection:
    if not path.exists():
        raise StoreError("store-missing", f"there is no wire log at {path}")
    # SQLite makes files beside one that it reads, which a full or read-only disk does not allow.
    # No recorder can have the store open then, or they would be there.
    wal = Path(f"{path}-wal")
    if os.access(path.parent, os.W_OK) or wal.exists():
        try:
            return _open_to_read(path, "mode=ro")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in _NO_FILE_MADE:
                raise
    has_news = wal.exists() and wal.stat().st_size
    return _open_to_read(path, "mode=ro&readonly_shm=1" if has_news else "immutable=1")


def _open_to_read(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?{options}"
    db = sqlite3.connect(uri, uri=True, timeout=2, isolation_level=None)
    try:
        db.execute("PRAGMA temp_store = MEMORY")
        version = _version(db, path)
        if version == VERSION:
            return db
        if (version, VERSION) in STAND_INS:
            db.executescript(STAND_INS[version, VERSION])
            return db
        with closing(db):  # an older store is read through a migrated copy, and left as it is
            copy = sqlite3.connect("", isolation_level=None)
            db.backup(copy)
        _migrate(copy, _version(copy, path))  # a recorder may have migrated it meanwhile
        return copy
    except BaseException:
        db.close()
        raise


def _version(db: sqlite3.Connection, path: Path) -> int:
    try:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except UnicodeDecodeError:  # of SQLite's own complaint, which quotes the damage
        raise StoreError("store-damaged", f"the schema of {path} cannot be read") from None
    if tables and application != APPLICATION_ID:
        raise StoreError("store-damaged", f"{path} is not a wire log")
    if version > VERSION:
        raise StoreError("store-too-new", f"{path} has format {version}, and this reads {VERSION}")
    return int(version)


def _migrate(db: sqlite3.Connection, version: int, target: int | None = None) -> None:
    for reached, script in enumerate(MIGRATIONS[version:target], version + 1):
        db.executescript(
            f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {APPLICATION_ID};"
            f" PRAGMA user_version = {reached}; COMMIT"
        )


def _has_our_schema(db: sqlite3.Connection) -> bool:
    columns = """
        SELECT CAST(t.name || '.' || c.name AS BLOB)
        FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'
    """
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as model:
        _migrate(model, 0)
        return set(model.execute(columns)) <= set(db.execute(columns))


def scalar(db: sqlite3.Connection, sql: str, *values: object) -> Any:
    """The first value of the first row, or None."""
    row = db.execute(sql, values).fetchone()
    return row[0] if row else None


def fact(db: sqlite3.Connection, name: str) -> Any:
    return scalar(db, "SELECT value FROM facts WHERE name = ?", name)


def set_fact(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND
