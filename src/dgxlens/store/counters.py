"""Running totals for the metrics. They survive a restart, and count each exchange once."""

import sqlite3
import time
from typing import NamedTuple

MAX_AGENTS = 100
MAX_MODELS = 16
OTHER = "_other"


class Series(NamedTuple):
    metric: str
    agent: str = ""
    model: str = ""
    label: str = ""


class Counters:
    """Callers choose agent and model names, so past a cap new ones all count as `OTHER`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._added: dict[Series, float] = {}
        self._raised: dict[Series, float] = {}
        self.recount_names()

    def recount_names(self) -> None:
        self._agents, self._models = (
            {name for (name,) in self._db.execute(f"SELECT DISTINCT {column} FROM counters")}
            - {"", OTHER}
            for column in ("agent", "model")
        )

    def labels(self, agent: str, model: str, *, served: bool) -> tuple[str, str]:
        """Only an exchange that the server accepted earns a new model its place."""
        return (
            _admit(self._agents, agent, MAX_AGENTS),
            _admit(self._models, model, MAX_MODELS if served else 0),
        )

    def add(self, series: Series, amount: float = 1) -> None:
        self._added[series] = self._added.get(series, 0) + amount

    def raise_to(self, series: Series, value: float) -> None:
        self._raised[series] = max(self._raised.get(series, value), value)

    def flush(self) -> None:
        now = time.time_ns() // 1000
        for changes, merged in (
            (self._added, "value + excluded.value"),
            (self._raised, "max(value, excluded.value)"),
        ):
            self._db.executemany(
                "INSERT INTO counters VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT"
                f" (metric, agent, model, label) DO UPDATE SET value = {merged},"
                " updated = excluded.updated",
                [(*series, value, now) for series, value in changes.items()],
            )
            changes.clear()


def read_counters(db: sqlite3.Connection) -> dict[Series, float]:
    rows = db.execute("SELECT metric, agent, model, label, value FROM counters")
    return {Series(*row[:4]): row[4] for row in rows}


def _admit(known: set[str], name: str, most: int) -> str:
    if name and name not in known:
        if len(known) >= most:
            return OTHER
        known.add(name)
    return name
