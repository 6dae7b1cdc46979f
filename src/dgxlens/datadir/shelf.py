"""A folder of small records in the data folder, a file each, as pins and incidents are kept.

They are not in the store, so they outlive its restore and wait for none of its locks. A file is
replaced whole, under the folder's lock, so neither a kill nor a second writer loses anything.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from dgxlens.datadir.json_files import decode_up_to, sole_writer_of, write_whole
from dgxlens.errors import NotFound, UserError

FORMAT = 1
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")

_Record = TypeVar("_Record", bound=Struct)


class Shelf(Generic[_Record]):
    def __init__(self, data: Path, noun: str, shape: type[_Record]) -> None:
        self._data, self._noun, self._shape = data, noun, shape
        self._folder = data / f"{noun}s"

    def get(self, name: str) -> _Record:
        path = self._path_of(name)
        try:
            text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
            return decode_up_to(FORMAT, text, self._shape, path)
        except (FileNotFoundError, NotADirectoryError):
            raise self._missing(name) from None
        except (OSError, ValueError, RecursionError) as error:
            raise UserError(f"cannot read {path}: {error}. Mend it, or move it away.") from None

    def all(self) -> tuple[list[_Record], list[str]]:
        """Those that can be read, and what is wrong with each of the others."""
        records, unread = [], []
        for name in self.names():
            try:
                records.append(self.get(name))
            except NotFound:  # removed a moment ago
                continue
            except UserError as error:
                unread.append(str(error))
        return records, unread

    def names(self) -> list[str]:
        try:
            files = list(self._folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise UserError(f"cannot read {self._folder}: {error.strerror}.") from None
        names = (file.stem for file in files if file.suffix == ".json")
        return sorted(filter(NAME.fullmatch, names))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Around every `put` and `remove`, and the `get` that they rest on."""
        if not self._data.is_dir():
            raise UserError(
                f"{self._data} is no sidecar's data folder, so it has no {self._noun}s."
            )
        try:
            with sole_writer_of(self._folder):
                yield
        except OSError as error:
            raise UserError(f"cannot write in {self._folder}: {error.strerror}.") from None

    def put(self, name: str, record: _Record) -> None:
        write_whole(self._path_of(name), {"format": FORMAT, **msgspec.to_builtins(record)})

    def remove(self, name: str) -> None:
        try:
            self._path_of(name).unlink()
        except FileNotFoundError:
            raise self._missing(name) from None

    def _path_of(self, name: str) -> Path:
        if not NAME.fullmatch(plain := name.strip().lower()):
            raise self._missing(name)
        return self._folder / f"{plain}.json"

    def _missing(self, name: str) -> NotFound:
        return NotFound(f"there is no {self._noun} {name[:80]!r}.")
