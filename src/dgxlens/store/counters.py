"""Running totals for the metrics. They survive a restart, and count each exchange once.

Clients and models choose most labels, so each label has a number of **places**. When those are
taken, new names all count as `OTHER`. A place is freed when retention removes its totals.
A name that we guessed, from a prompt or an address, gives way to one that was given.
"""

import re
import sqlite3
import time
from collections.abc import Hashable
from typing import NamedTuple, TypeVar

from dgxlens.records.own import is_own

MAX_AGENTS = 100
MAX_MODELS = 16
MAX_PAIRS = 200  # of an agent and a model
MAX_TOOLS = 1000  # of such a pair and a tool
MAX_CHECKS = 200  # of an agent and a check that it reports
OTHER = "_other"
UNKNOWN = "_unknown"

# These names are stored.
TOOL_CALLS = "tool_calls"
LAST_REPORT = "last_report"

_guessed = re.compile(r"prompt-[0-9a-f]{8}|\d+(\.\d+){3}|([0-9a-f]*:){2}[0-9a-f:.]*").fullmatch
_Name = TypeVar("_Name", bound=Hashable)


class Series(NamedTuple):
    metric: str
    agent: str = ""
    model: str = ""
    label: str = ""


class Counters:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._added: dict[Series, float] = {}
        self._raised: dict[Series, float] = {}
        self.recount_names()

    def recount_names(self) -> None:
        pairs = self._db.execute("SELECT DISTINCT agent, model FROM counters").fetchall()
        self._agents = {agent for agent, _ in pairs if not is_own(agent)} - {"", OTHER}
        self._models = {model for _, model in pairs} - {"", OTHER}
        self._pairs = set(
            self._db.execute(
                "SELECT DISTINCT agent, model FROM counters"
                " WHERE metric = 'exchanges' AND model <> ?",
                (OTHER,),
            )
        )
        self._tools, self._checks = self._labelled(TOOL_CALLS), self._labelled(LAST_REPORT)

    def agent_label(self, agent: str, *, reserved: bool = False) -> str:
        """A `reserved` name has a place even when all are taken."""
        if agent in ("", OTHER) or is_own(agent):
            return agent
        if agent not in self._agents and len(self._agents) >= MAX_AGENTS and not _guessed(agent):
            self._free_a_guessed_name()
        return agent if _admit(self._agents, agent, MAX_AGENTS) or reserved else OTHER

    def labels(
        self, agent: str, model: str, *, served: bool, reserved: bool = False
    ) -> tuple[str, str]:
        """Only an exchange that the server accepted earns a new model its place."""
        agent = self.agent_label(agent, reserved=reserved)
        known = model != OTHER and (
            not model or _admit(self._models, model, MAX_MODELS if served else 0)
        )
        return agent, model if known and _admit(self._pairs, (agent, model), MAX_PAIRS) else OTHER

    def tool_label(self, agent: str, model: str, tool: str) -> str:
        return tool if _admit(self._tools, (agent, model, tool), MAX_TOOLS) else OTHER

    def check_label(self, agent: str, check: str, *, reserved: bool = False) -> str:
        return check if _admit(self._checks, (agent, "", check), MAX_CHECKS) or reserved else OTHER

    def add(self, series: Series, amount: float = 1) -> None:
        self._added[series] = self._added.get(series, 0.0) + amount

    def raise_to(self, series: Series, value: float) -> None:
        self._raised[series] = max(self._raised.get(series, value), value)

    def keep_latest(self, series: Series, detail: str, at: float) -> None:
        """One row for the series, with the detail of its latest event after a space in `label`."""
        family = "metric = ? AND agent = ? AND model = ? AND label >= ? AND label < ?"
        key = *series[:3], f"{series.label} ", f"{series.label}!"
        self._db.execute(f"DELETE FROM counters WHERE {family} AND value <= ?", (*key, at))
        if not self._db.execute(f"SELECT 1 FROM counters WHERE {family}", key).fetchone():
            row = *series[:3], f"{series.label} {detail}", at, time.time_ns() // 1000
            self._db.execute("INSERT INTO counters VALUES (?, ?, ?, ?, ?, ?)", row)

    def start_over(self) -> None:
        """Prometheus takes a total that falls for one that began again, and counts all of it."""
        self._db.execute("DELETE FROM counters")

    def agents_with(self, metric: str, word: str) -> set[str]:
        """Those that have a series whose label is this word, a space, and more."""
        self.flush()
        asked = "SELECT agent FROM counters WHERE metric = ? AND label >= ? AND label < ?"
        return {agent for (agent,) in self._db.execute(asked, (metric, f"{word} ", f"{word}!"))}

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

    def _free_a_guessed_name(self) -> None:
        """The one that was seen longest ago gives its place to a name that someone chose."""
        if any(map(_guessed, self._agents)):
            self.flush()
            by_age = "SELECT agent FROM counters GROUP BY agent ORDER BY max(updated)"
            oldest = next((name for (name,) in self._db.execute(by_age) if _guessed(name)), None)
            self._db.execute("DELETE FROM counters WHERE agent = ?", (oldest,))
            self.recount_names()

    def _labelled(self, metric: str) -> set[tuple[str, str, str]]:
        return set(
            self._db.execute(
                "SELECT agent, model, label FROM counters WHERE metric = ? AND label NOT IN (?, ?)",
                (metric, OTHER, UNKNOWN),
            )
        )


def read_counters(db: sqlite3.Connection, metric: str | None = None) -> dict[Series, float]:
    every = "SELECT metric, agent, model, label, value FROM counters"
    rows = db.execute(f"{every} WHERE metric = ?", (metric,)) if metric else db.execute(every)
    return {Series(*row[:4]): row[4] for row in rows}


def _admit(known: set[_Name], name: _Name, most: int) -> bool:
    if name not in known and len(known) < most:
        known.add(name)
    return name in known
