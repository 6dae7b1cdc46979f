"""Put a backup in the store's place, while traffic flows.

It arrives in a folder of its own, where it is checked and migrated. The recorder then takes it
between two sessions. A store that still holds a backup's files has just been restored.
"""

import hashlib
import os
import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from dgxlens.datadir import DataDir, backup_files
from dgxlens.datadir.json_files import hand_over
from dgxlens.errors import UserError
from dgxlens.records import Gap
from dgxlens.store import StoreError, Writer
from dgxlens.store.backup_files import add_files
from dgxlens.store.database import FILE_NAME
from dgxlens.store.file import REPLACED, set_aside

_ARRIVING, _READY = "restoring", "restored.sqlite"
NOT_A_BACKUP = "that is no sound backup of a wire log, so nothing was restored"


def receive(data: Path, offset: int, content: bytes) -> None:
    path = data / _ARRIVING / FILE_NAME
    try:
        if offset == 0:
            shutil.rmtree(path.parent, ignore_errors=True)
            path.parent.mkdir(mode=0o700)
            hand_over(path.parent)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
            if file.tell() != offset:
                raise UserError("another restore has begun meanwhile. Wait for it to end.")
            file.write(content)
    except OSError as error:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise UserError(f"cannot write {path}: {error.strerror}. Nothing was restored.") from None


def make_ready(data: Path, sha256: str) -> None:
    path = data / _ARRIVING / FILE_NAME
    try:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise UserError("the backup did not arrive whole. Restore it again.")
            os.fsync(file.fileno())
        with closing(Writer(path.parent)) as writer:
            if writer.noted_until() is None or not writer.file.is_sound():
                raise UserError(f"{NOT_A_BACKUP}. `dgxlens log --check --data FILE` says more.")
            with writer.transaction():
                writer.counters.start_over()
        add_files(path, {})
        hand_over(path)
        path.rename(data / _READY)
    except StoreError as error:
        if error.problem != "store-damaged":
            raise
        raise UserError(f"{NOT_A_BACKUP}: {error.__cause__ or 'it lacks some tables'}.") from None
    except OSError as error:
        raise UserError(f"cannot use {path}: {error.strerror}. Nothing was restored.") from None
    finally:
        shutil.rmtree(path.parent, ignore_errors=True)


def is_waiting(data: Path) -> bool:
    return (data / _READY).exists()


def take_over(data: Path) -> None:
    """No writer may be open."""
    set_aside(data, REPLACED)
    (data / _READY).rename(data / FILE_NAME)


def conclude(data: Path, writer: Writer) -> None:
    """Once, in a store that was a backup, however it got here."""
    if (files := writer.backup_files()) is None:
        return
    with writer.transaction():
        now = datetime.now(UTC)
        if (since := writer.noted_until()) and since < now:
            name = f"restored-{now.timestamp()}"
            writer.add_gap(name, Gap(since=since, until=now, reason="restored"))
            writer.note_run(name, since, now)  # or that time would count as one with no sidecar
    if backup_files.put_back(DataDir(data), files):
        writer.discard_backup_files()
