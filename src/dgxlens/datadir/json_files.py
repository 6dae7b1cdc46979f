"""The small JSON files of a data folder, which several processes read and write."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from dgxlens.errors import UserError

_Record = TypeVar("_Record")


class _Stamp(msgspec.Struct):
    format: int = 1


def format_of(text: bytes) -> int:
    """Read by itself, since a newer format need not fit today's shape."""
    return msgspec.json.decode(text, type=_Stamp).format


def decode_up_to(newest: int, text: bytes, shape: type[_Record], path: Path) -> _Record:
    """Raises UserError for a newer format, and ValueError for damage."""
    if (written := format_of(text)) > newest:
        raise UserError(f"{path} has format {written}, and this reads {newest}. Upgrade dgxlens.")
    return msgspec.json.decode(text, type=shape)


def write_whole(path: Path, record: object) -> None:
    """Whole or not at all, and for the folder's owner even if root is the one who asks."""
    if not path.parent.is_dir():
        path.parent.mkdir(mode=0o700, exist_ok=True)
        hand_over(path.parent)
    draft = path.with_suffix(".new")
    with open(
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb"
    ) as file:
        file.write(msgspec.json.encode(record))
        file.flush()
        os.fsync(file.fileno())
    hand_over(draft)
    draft.replace(path)


@contextlib.contextmanager
def sole_writer_of(path: Path) -> Iterator[None]:
    """The lock is a file beside it: this one gets replaced, and the supervisor locks the folder."""
    lock = path.with_suffix(".lock")
    with open(os.open(lock, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "rb") as file:
        hand_over(lock)
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def hand_over(made: Path) -> None:
    if os.geteuid() == 0:
        owner = made.parent.stat()
        os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=False)
