"""Incidents, pins and their holds, on their way into a backup and out of a restored one."""

import logging
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from dgxlens.datadir.json_files import sole_writer_of, write_whole
from dgxlens.errors import UserError
from dgxlens.store import Log, Writer
from dgxlens.store.enclosures import enclose

FOLDERS = ("holds", "incidents", "pins")
_NAME = re.compile(rf"({'|'.join(FOLDERS)})/[\w-]{{1,100}}\.json")

log = logging.getLogger(__name__)


def back_up(data: Path, store: Log, target: Path) -> None:
    """Write the store and those files to a new file. A backup's copy has them already."""
    store.back_up(target)
    try:
        if data.is_dir():
            enclose(target, _gather(data))
    except BaseException:
        target.unlink()
        raise


def _gather(data: Path) -> dict[str, bytes]:
    """By their paths in the data folder."""
    files = {}
    try:
        for folder in filter(Path.is_dir, (data / name for name in FOLDERS)):
            for path in folder.iterdir():
                if _NAME.fullmatch(name := f"{folder.name}/{path.name}"):
                    with suppress(FileNotFoundError):  # removed a moment ago
                        files[name] = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}.") from None
    return files


def put_back(data: Path, writer: Writer) -> None:
    """Once, in a store that was a backup. A file that the folder still has is newer, and stays."""
    if (files := writer.enclosures()) is None:
        return
    try:
        for name in filter(_NAME.fullmatch, files):
            with sole_writer_of((path := data / name).parent):
                if not path.exists():
                    write_whole(path, msgspec.Raw(files[name]))
    except OSError as error:
        log.error("cannot restore incidents and pins until the next start: %s", error)
    else:
        writer.discard_enclosures()
