"""The names that always get a series. Whoever reads the budget writes them, and this heeds them."""

import math
import time
from contextlib import suppress
from pathlib import Path

from dgxlens.datadir import DataDir
from dgxlens.datadir.state import Names
from dgxlens.errors import UserError

_FRESH_SECONDS = 5


class Reserved:
    def __init__(self, data: Path) -> None:
        self._file = DataDir(data).reserved
        self._names, self._read_at = Names(), -math.inf

    @property
    def names(self) -> Names:
        if time.monotonic() - self._read_at > _FRESH_SECONDS:
            self._names, self._read_at = Names(), time.monotonic()
            with suppress(UserError):
                self._names = self._file.read()
        return self._names
