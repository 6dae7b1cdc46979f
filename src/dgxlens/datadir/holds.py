"""`DIR/holds/`: exchanges that retention passes by, such as those of an incident.

A **holder** leaves its list here, whether or not a recorder runs, and the recorder reads the lists
before it removes anything. An erasure takes no notice of them.
"""

import logging
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from dgxlens.datadir.json_files import sole_writer_of, write_whole
from dgxlens.errors import UserError

FOLDER = "holds"
FORMAT = 1

log = logging.getLogger(__name__)


class _Hold(Struct):
    format: int = FORMAT
    exchanges: list[str] = []


def keep(data: Path, holder: str, ids: Iterable[str]) -> None:
    """Replace all that this holder keeps. An exchange stays while any holder has it."""
    path = data / FOLDER / f"{quote(holder, safe='')}.json"
    exchanges = sorted(set(ids))
    try:
        with sole_writer_of(path.parent):
            if exchanges:
                write_whole(path, _Hold(exchanges=exchanges))
            else:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}.") from None


class Holds:
    def __init__(self, data: Path) -> None:
        self._folder = data / FOLDER
        self._complained_of: set[Path] = set()

    def read(self) -> tuple[set[str], bool]:
        """The ids that are held, and whether those are surely all."""
        held, unread = set(), set()
        for path in self._folder.glob("*.json"):
            try:
                hold = msgspec.json.decode(path.read_bytes(), type=_Hold)
                if hold.format > FORMAT:
                    raise ValueError(f"it has format {hold.format}, and needs a newer dgxlens")
                held.update(hold.exchanges)
            except (OSError, ValueError) as error:
                unread.add(path)
                if path not in self._complained_of:
                    log.error("cannot read %s, so nothing kept is let go: %s", path, error)
        self._complained_of = unread
        return held, not unread
