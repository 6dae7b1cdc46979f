"""The `findings` table as it is written, and what the detectors keep between exchanges."""

import hashlib
import sqlite3

import msgspec
from msgspec.structs import replace

from dgxlens.records import Cause, Entry, Finding, Onset
from dgxlens.store.database import fact, from_micros, scalar, set_fact, to_micros
from dgxlens.store.ids import row_of


def pattern_name(finding: Finding) -> str:
    """Users keep these names in notes and scripts, so this must never change."""
    cause = finding.cause or Cause(summary="")
    likeness = msgspec.json.encode([cause.rule, cause.flag, finding.signature])
    return f"{finding.kind}-{hashlib.sha256(likeness).hexdigest()[:8]}"


class StoredFindings:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, row: int, entry: Entry) -> None:
        started = to_micros(entry.started_at)
        for finding in entry.findings:
            pattern = pattern_name(finding)
            deployment = scalar(self._db, "SELECT deployment FROM exchanges WHERE id = ?", row)
            onset = self._onset(pattern, deployment, started) if deployment else None
            stored = msgspec.json.encode(replace(finding, pattern=pattern, onset=onset)).decode()
            muted = finding.muted is not None
            self._db.execute(
                "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)",
                (row, started, finding.kind, pattern, deployment, muted, stored),
            )

    def revise(self, entry: Entry) -> None:
        """Replace a stored exchange's findings and outcome, unless it has been removed."""
        if (row := row_of(self._db, entry.id)) is not None:
            self._db.execute("DELETE FROM findings WHERE exchange = ?", (row,))
            outcome = entry.outcome.value
            self._db.execute("UPDATE exchanges SET outcome = ? WHERE id = ?", (outcome, row))
            self.add(row, entry)

    def stall_seconds(self) -> float | None:
        seconds: float | None = fact(self._db, "stall_seconds")
        return seconds

    def note_stall_seconds(self, seconds: float) -> None:
        if seconds != self.stall_seconds():
            set_fact(self._db, "stall_seconds", seconds)

    def _onset(self, pattern: str, deployment: int, started: int) -> Onset:
        deployed, first = self._db.execute(
            "SELECT since, (SELECT min(started) FROM findings WHERE pattern = ?1"
            " AND deployment = ?2) FROM deployments WHERE id = ?2",
            (pattern, deployment),
        ).fetchone()
        first = min(first or started, started)
        return Onset(deployed_at=from_micros(min(deployed, first)), first_seen=from_micros(first))


class StoredHabits:
    """Each agent's habits, as the JSON that the detectors made of them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, agent: str, /) -> str | None:
        habits: str | None = scalar(self._db, "SELECT json FROM habits WHERE agent = ?", agent)
        return habits

    def __setitem__(self, agent: str, habits: str, /) -> None:
        self._db.execute("INSERT OR REPLACE INTO habits VALUES (?, ?)", (agent, habits))
