"""The `reports` table: what clients say of exchanges. Each is removed with its exchange.

A client names an exchange by the ids in its reply. It never learns ours: no body is changed.
"""

import sqlite3

from dgxlens.records import Entry, Exchange
from dgxlens.records.report import Report, ReportQuery, Result
from dgxlens.store.database import scalar, to_micros
from dgxlens.store.ids import exchange_id, row_of
from dgxlens.store.paging import entry, report, select_one
from dgxlens.wire.marks import mark_of

REQUEST_ID_HEADERS = ("x-request-id", "x-client-request-id", "x-correlation-id")


def alias_marks(exchange: Exchange) -> tuple[int | None, int | None]:
    """Hashes of the reply's id and of the request's, for the columns that they are found by."""
    sent = {name.lower(): value for name, value in exchange.request_headers}
    request_id = next(filter(None, map(sent.get, REQUEST_ID_HEADERS)), "")
    return _mark(exchange.reply.id if exchange.reply else ""), _mark(request_id)


def row_known_as(db: sqlite3.Connection, name: str, client: str | None) -> int | None:
    """By our id, the reply's or the request's. Where clients repeat one, the latest."""
    row: int | None = scalar(
        db,
        "SELECT max(+id) FROM exchanges WHERE ifnull(client = ?3, true)"
        " AND (id = ?1 OR reply_id_mark = ?2 OR request_id_mark = ?2)",
        row_of(db, name),
        _mark(name),
        client,
    )
    return row


def _mark(name: str) -> int | None:
    return mark_of("", name.strip()) if name.strip() else None


class StoredReports:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def entry_known_as(self, name: str, client: str | None) -> Entry | None:
        """With a `client`, among its exchanges alone."""
        found = select_one(self._db, row_known_as(self._db, name, client))
        return entry(found) if found else None

    def put(self, told: Report) -> None:
        row, failed = row_of(self._db, told.exchange), told.result is Result.FAIL
        self._db.execute(
            "INSERT OR REPLACE INTO reports VALUES (?, ?, ?, ?, ?, ?)",
            (row, told.check, to_micros(told.at), failed, told.reporter, told.detail),
        )

    def latest(self, query: ReportQuery) -> list[Report]:
        """Newest first."""
        wanted = {
            "+e.agent = ?": query.agent,
            "r.name = ?": query.check,
            "failed = ?": query.result and query.result is Result.FAIL,
            "at >= ?": query.since and to_micros(query.since),
        }
        tests = {test: value for test, value in wanted.items() if value is not None}
        rows = self._db.execute(
            f"""
            SELECT runs.name, number, agent, r.name, failed, detail, reporter, at
            FROM reports AS r CROSS JOIN exchanges AS e ON e.id = r.exchange
                CROSS JOIN runs ON runs.id = run
            WHERE {" AND ".join(tests) or 1} ORDER BY at DESC LIMIT ?
            """,
            (*tests.values(), query.limit),
        )
        return [report(exchange_id(run, number), *rest) for run, number, *rest in rows]
