"""`DIR/otlp.json`: how far the export has come. It is there only while traces are asked for."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from msgspec import Struct

from dgxlens.datadir.json_files import decode_up_to, write_whole

FILE_NAME = "otlp.json"
FORMAT = 1
REASONS = ("expired", "refused", "unreadable")


class Bookmark(Struct, kw_only=True):
    format: int = FORMAT
    since: datetime  # when the export was switched on
    row: int | None = None  # all up to this one are dealt with; None until the store is seen
    exchange: str = ""  # the id in that row, by which another store is told from this one
    started_at: datetime | None = None  # of that exchange
    open_rows: list[int] = []  # passed while they were still open
    exported: int = 0
    skipped: dict[str, int] = {}  # by one of REASONS
    rejected_spans: int = 0
    failures: int = 0
    problem: str | None = None

    @classmethod
    def read(cls, data: Path) -> Self | None:
        """Raises ValueError if it is damaged."""
        path = data / FILE_NAME
        try:
            text = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return decode_up_to(FORMAT, text, cls, path)

    def write(self, data: Path) -> None:
        write_whole(data / FILE_NAME, self)

    def skip(self, reason: str, count: int = 1) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + count


def forget(data: Path) -> None:
    """Or a later export would send all that was recorded while it was switched off."""
    with suppress(OSError):
        (data / FILE_NAME).unlink()
