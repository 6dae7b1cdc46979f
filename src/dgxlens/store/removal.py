"""Retention and erasure. Each call removes one batch, so that recording goes on between them."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

import msgspec

from dgxlens.store.chains import Chains
from dgxlens.store.counters import Counters
from dgxlens.store.database import fact, from_micros, set_fact, to_micros
from dgxlens.store.ids import row_of

BATCH = 200
_ROW_BYTES = 300  # with its indexes, roughly
_HELD = 2  # as `pinned`; a 1 was put there by hand, and stays


class Removal:
    def __init__(self, db: sqlite3.Connection, chains: Chains, counters: Counters) -> None:
        self._db = db
        self._chains = chains
        self._counters = counters

    def hold(self, ids: Iterable[str], *, release_others: bool) -> None:
        """Have `expire` and `shrink` pass these by."""
        wanted = {row_of(self._db, name) for name in ids}
        pinned = dict(self._db.execute("SELECT id, pinned FROM exchanges WHERE pinned"))
        changes = [(_HELD, row) for row in wanted - pinned.keys()]
        if release_others:
            changes += [(0, row) for row in pinned.keys() - wanted if pinned[row] == _HELD]
        self._db.executemany("UPDATE exchanges SET pinned = ? WHERE id = ?", changes)

    def expire(self, before: datetime, last_row: int | None = None) -> bool:
        """Remove what started before a moment. Returns whether there is more to remove."""
        cutoff = to_micros(before)
        rows = self._db.execute(
            "SELECT id, started FROM exchanges WHERE started < ? AND NOT pinned"
            " AND +id <= ifnull(?, id) ORDER BY started LIMIT ?",
            (cutoff, last_row, BATCH),
        ).fetchall()
        if rows:
            self._remove([row for row, _ in rows])
            self._move_horizon(rows[-1][1] + 1)
        # An agent's series for a model go together: a histogram cannot lose just one bucket.
        self._db.execute(
            "DELETE FROM counters WHERE (agent, model) IN (SELECT agent, model FROM counters"
            " WHERE agent <> '' GROUP BY agent, model HAVING max(updated) < ?)",
            (cutoff,),
        )
        return len(rows) == BATCH

    def shrink(self, excess: int) -> bool:
        """Remove the oldest, up to about this many bytes. Returns whether there were any."""
        oldest = self._db.execute(
            "SELECT id, started, (SELECT length(delta) FROM payloads WHERE exchange = id)"
            " FROM exchanges WHERE NOT pinned ORDER BY started LIMIT ?",
            (BATCH,),
        ).fetchall()
        rows = []
        for row, started, size in oldest:
            rows.append(row)
            self._move_horizon(started + 1)
            if (excess := excess - (size or 0) - _ROW_BYTES) <= 0:
                break
        self._remove(rows)
        return bool(rows)

    def erase(self, rows: list[int]) -> list[tuple[datetime, str]]:
        """Remove them, pinned or not. Returns the start and the agent of each."""
        erased = self._db.execute(
            "SELECT started, agent FROM exchanges WHERE id IN (SELECT value FROM json_each(?))",
            (msgspec.json.encode(rows).decode(),),
        ).fetchall()
        self._remove(rows)
        return [(from_micros(started), agent) for started, agent in erased]

    def withdraw(self, row: int) -> None:
        """Remove an open exchange, which is about to be stored anew."""
        self._remove([row])

    def sweep(self, *, names: bool = False) -> None:
        """Remove what only removed exchanges needed, and with `names` all that they taught."""
        horizon = fact(self._db, "horizon") or 0
        self._db.execute("DELETE FROM gaps WHERE until < ?", (horizon,))
        self._db.execute(
            "DELETE FROM runs WHERE seen < ?"
            " AND NOT EXISTS (SELECT 1 FROM exchanges WHERE run = runs.id)",
            (horizon,),
        )
        self._db.execute(
            "DELETE FROM personas WHERE NOT EXISTS (SELECT 1 FROM exchanges WHERE agent = name)"
        )
        self._db.execute(
            "DELETE FROM habits WHERE ?"
            " OR NOT EXISTS (SELECT 1 FROM exchanges WHERE agent = habits.agent)",
            (names,),
        )
        if names:
            self._db.execute(
                "DELETE FROM counters WHERE agent <> ''"
                " AND NOT EXISTS (SELECT 1 FROM exchanges WHERE agent = counters.agent)"
            )
        self._counters.recount_names()

    def _remove(self, rows: list[int]) -> None:
        if rows:
            self._chains.remove(rows)
            listed = (msgspec.json.encode(rows).decode(),)
            among = "IN (SELECT value FROM json_each(?))"
            self._db.execute(f"DELETE FROM findings WHERE exchange {among}", listed)
            self._db.execute(f"DELETE FROM reports WHERE exchange {among}", listed)
            self._db.execute(f"DELETE FROM exchanges WHERE id {among}", listed)

    def _move_horizon(self, micros: int) -> None:
        """The log no longer speaks for what came before its horizon."""
        set_fact(self._db, "horizon", max(micros, fact(self._db, "horizon") or 0))
