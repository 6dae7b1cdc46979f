"""`DIR/reserved.json`: the agents and checks that the error budget names.

They get series of their own however many others there are, so that a flood of invented names cannot
hide them from their alerts. Whoever reads the budget writes this file, and the recorder heeds it.
"""

import math
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dgxlens.datadir.json_files import sole_writer_of, write_whole
from dgxlens.records.budget import Budget, checks_in

FILE_NAME = "reserved.json"
_FRESH_SECONDS = 5


class Names(Struct, frozen=True, kw_only=True):
    format: int = 1
    agents: frozenset[str] = frozenset()
    checks: frozenset[str] = frozenset()


def reserve_names(data: Path, budget: Budget) -> None:
    Reserved(data).replace(Names(agents=budget.named_agents, checks=checks_in(budget.rules)))


class Reserved:
    """The file is made from the budget, so one that cannot be read is simply written again."""

    def __init__(self, data: Path) -> None:
        self._path = data / FILE_NAME
        self._names, self._read_at = Names(), -math.inf

    @property
    def names(self) -> Names:
        if time.monotonic() - self._read_at > _FRESH_SECONDS:
            self._names, self._read_at = Names(), time.monotonic()
            with suppress(OSError, ValueError):
                self._names = msgspec.json.decode(self._path.read_bytes(), type=Names)
        return self._names

    def replace(self, names: Names) -> None:
        if names != self.names:
            with suppress(OSError), sole_writer_of(self._path):  # a full disk has its own alert
                write_whole(self._path, names)
                self._names = names
