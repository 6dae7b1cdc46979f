"""What attribution needs to know of earlier exchanges."""

import sqlite3

import msgspec

from dgxlens.records import Outcome, TurnKind
from dgxlens.store.database import from_micros
from dgxlens.store.ids import exchange_id
from dgxlens.wire.conversations import Earlier, MarkName, Marks
from dgxlens.wire.personas import Persona

_MOST_CANDIDATES = 64
_LATEST_TURNS = 8


class StoredPast:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def marked(self, name: MarkName, mark: int) -> list[Earlier]:
        return self._latest(f"{name}_mark = ?", mark, _MOST_CANDIDATES)

    def latest_in(self, conversation: str) -> list[Earlier]:
        return self._latest("conversation = ?", conversation, _LATEST_TURNS)

    def agents(self) -> list[str]:
        rows = self._db.execute(
            "SELECT agent FROM counters"
            " UNION SELECT * FROM (SELECT agent FROM exchanges ORDER BY id DESC LIMIT ?)",
            (_MOST_CANDIDATES,),
        )
        return [agent for (agent,) in rows]

    def with_identity(self, identity: int) -> list[Persona]:
        rows = self._db.execute(
            "SELECT name, sentences FROM personas WHERE identity = ? ORDER BY rowid LIMIT ?",
            (identity, _MOST_CANDIDATES),
        )
        return [Persona(name, identity, msgspec.msgpack.decode(packed)) for name, packed in rows]

    def add(self, persona: Persona) -> None:
        self._db.execute(
            "INSERT INTO personas VALUES (?, ?, ?)",
            (persona.identity, persona.name, msgspec.msgpack.encode(persona.sentences)),
        )

    def _latest(self, test: str, value: object, most: int) -> list[Earlier]:
        rows = self._db.execute(
            f"""
            SELECT runs.name, number, agent, conversation, e.started, outcome, turn_kind,
                EXISTS (SELECT 1 FROM exchanges WHERE conversation = e.conversation AND id > e.id),
                history_mark, reply_mark, handle_mark
            FROM exchanges AS e JOIN runs ON runs.id = run
            WHERE {test} ORDER BY e.id DESC LIMIT ?
            """,
            (value, most),
        )
        return [
            Earlier(
                id=exchange_id(run, number),
                agent=agent,
                conversation=conversation,
                started_at=from_micros(started),
                outcome=Outcome(outcome),
                turn_kind=TurnKind(kind) if kind else None,
                marks=Marks(*marks),
                continued=bool(continued),
            )
            for run, number, agent, conversation, started, outcome, kind, continued, *marks in rows
        ]
