"""Which rows an erasure takes. A replay is a copy of its original's request, so it goes too."""

import sqlite3
import time
from collections import defaultdict
from functools import cached_property

from dgxlens.records import Query
from dgxlens.records.own import OWN_AGENTS, REPLAY_HEADER
from dgxlens.store.chains import Chains
from dgxlens.store.deltas import DamagedPayload, unpack_details
from dgxlens.store.ids import row_of
from dgxlens.store.paging import last_row
from dgxlens.store.removal import BATCH
from dgxlens.store.search import Search
from dgxlens.store.selection import conditions
from dgxlens.wire import header

_BATCH_SECONDS = 0.5


class Selection:
    """It goes through the log once, in the order of recording, a batch at a time.

    It passes by what has begun since `placed`, or traffic could keep an erasure going. That is
    neither a row up to `known` nor one dated in the future, whatever the clock said of those.
    """

    def __init__(
        self, db: sqlite3.Connection, chains: Chains, query: Query, placed: float, known: int
    ) -> None:
        self._db, self._chains, self._query = db, chains, query
        self._placed, self._known = round(placed * 1e6), known
        self._after = 0
        self.unsearched = 0

    @property
    def is_through(self) -> bool:
        return self._after >= last_row(self._db)

    def next_rows(self, most_bytes: int) -> list[int]:
        """It may be empty before it `is_through`. One row may be larger than `most_bytes`."""
        where, values = conditions(self._query, few=True)
        search = Search(self._db, self._chains, self._query.grep) if self._query.grep else None
        matching = self._db.execute(
            "SELECT id, (SELECT length(delta) FROM payloads WHERE exchange = id)"
            f" FROM exchanges AS e NOT INDEXED WHERE {where} AND id > ?"
            " AND (id <= ? OR started NOT BETWEEN ? AND ?) ORDER BY id",
            (*values, self._after, self._known, self._placed, time.time_ns() // 1000),
        )
        rows, deadline = list[int](), time.monotonic() + _BATCH_SECONDS
        for row, size in matching:
            self._after, verdict = row, search.matches(row) if search else True
            self.unsearched += verdict is None
            if verdict:
                rows.append(row)
                most_bytes -= size or 0
            if len(rows) == BATCH or most_bytes <= 0 or time.monotonic() > deadline:
                return rows
        self._after = last_row(self._db)
        return rows

    def replays_of(self, rows: list[int]) -> list[int]:
        return [replay for row in rows for replay in self._replays.get(row, ())]

    @cached_property
    def _replays(self) -> dict[int | None, list[int]]:
        ours = f"SELECT id FROM exchanges WHERE agent IN {OWN_AGENTS!r} AND method = 'POST'"
        replays = defaultdict(list)
        for (row,) in self._db.execute(ours).fetchall():
            try:
                headers = unpack_details(self._chains.get(row).details).request_headers
            except DamagedPayload:
                continue
            replays[row_of(self._db, header(headers, REPLAY_HEADER.lower()))].append(row)
        return replays
