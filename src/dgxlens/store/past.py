"""What attribution needs to know of earlier exchanges."""

import sqlite3

import msgspec

from dgxlens.records import Outcome
from dgxlens.store.database import from_micros
from dgxlens.store.ids import exchange_id
from dgxlens.wire.conversations import Earlier, MarkName, Marks
from dgxlens.wire.personas import Persona

_MOST_CANDIDATES = 64


class StoredPast:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def marked(self, name: MarkName, mark: int) -> list[Earlier]:
        rows = self._db.execute(
            f"""
            SELECT runs.name, number, conversation, e.started, outcome,
                EXISTS (SELECT 1 FROM exchanges WHERE conversation = e.conversation AND id > e.id),
                history_mark, reply_mark, handle_mark
            FROM exchanges AS e JOIN runs ON runs.id = run
            WHERE {name}_mark = ? ORDER BY e.id DESC LIMIT ?
            """,
            (mark, _MOST_CANDIDATES),
        )
        return [
            Earlier(
                id=exchange_id(run, number),
                conversation=conversation,
                started_at=from_micros(started),
                outcome=Outcome(outcome),
                marks=Marks(*marks),
                continued=bool(continued),
            )
            for run, number, conversation, started, outcome, continued, *marks in rows
        ]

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
