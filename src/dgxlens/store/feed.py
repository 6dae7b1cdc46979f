"""The store in the order of recording, for a reader that keeps its own place in it."""

from datetime import datetime
from typing import NamedTuple

from dgxlens.records import Entry, Query
from dgxlens.store import paging
from dgxlens.store.database import fact, from_micros, scalar, to_micros
from dgxlens.store.log import Log
from dgxlens.store.paging import Order


class Numbered(NamedTuple):
    row: int  # a store never gives a row's number to another
    entry: Entry


class Feed(Log):
    def after(self, row: int, limit: int) -> list[Numbered]:
        with self._snapshot():
            if row > paging.last_row(self._db):
                return []
            rows = paging.select(self._db, Query(), Order.RECORDED, limit, f"0.{row}")
            return [Numbered(each["id"], paging.entry(each)) for each in rows]

    def at(self, row: int) -> Entry | None:
        with self._snapshot():
            found = paging.select_one(self._db, row)
            return paging.entry(found) if found else None

    def row_before(self, moment: datetime) -> int:
        """All that started at `moment` or later comes after this row."""
        first = "SELECT min(+id) FROM main.exchanges INDEXED BY by_time WHERE started >= ?"
        with self._snapshot():
            row = scalar(self._db, first, to_micros(moment))
            return paging.last_row(self._db) if row is None else int(row) - 1

    def horizon(self) -> datetime:
        """Retention has taken what started before this."""
        with self._snapshot():
            return from_micros(fact(self._db, "horizon") or 0)
