"""`DIR/spare-room`: disk space that is set aside, so that an erasure can work on a full disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

FILE_NAME = "spare-room"
_MOST_BYTES = 64 << 20
_NEARLY_FULL = 4 << 30


def keep(data: Path, store_bytes: int) -> None:
    """A small log on a roomy disk sets little aside. The file only grows."""
    with suppress(OSError):
        free, path = shutil.disk_usage(data).free, data / FILE_NAME
        wanted = min(store_bytes // 16 if free > _NEARLY_FULL else free // 8, _MOST_BYTES)
        if wanted >= 2 * (path.stat().st_size if path.exists() else 1 << 16):
            with path.open("ab") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, wanted)
                else:
                    file.write(bytes(wanted - file.tell()))


def release(data: Path) -> None:
    with suppress(OSError):
        (data / FILE_NAME).unlink()
