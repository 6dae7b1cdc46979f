"""The rows that answer a query, in order and from a cursor on."""

import re
import sqlite3
from collections.abc import Iterator
from enum import StrEnum

import msgspec

from dgxlens.errors import UserError
from dgxlens.records import AgentRule, Entry, Finding, Outcome, Query, Usage
from dgxlens.store.database import from_micros, scalar
from dgxlens.store.ids import exchange_id
from dgxlens.store.selection import conditions

END = "end"  # as a cursor of `Order.RECORDED`: after all that is there now

_CURSOR = re.compile(r"(-?[0-9]{1,18})\.([0-9]{1,18})")
_SELECT = """
    SELECT e.*, runs.name AS run_name, runs.host, runs.server,
        (SELECT '[' || group_concat(json) || ']' FROM findings WHERE exchange = e.id) AS findings
    FROM exchanges AS e {index} CROSS JOIN runs ON runs.id = e.run
"""
_decode_findings = msgspec.json.Decoder(tuple[Finding, ...]).decode


class Order(StrEnum):
    NEWEST = "newest"
    OLDEST = "oldest"
    RECORDED = "recorded"  # as they ended. Its last page has a cursor too, to follow the log with


def select(
    db: sqlite3.Connection, query: Query, order: Order, limit: int, cursor: str | None
) -> Iterator[sqlite3.Row]:
    if order is Order.RECORDED:
        if cursor == END:
            return iter(())
        where, values = conditions(query)
        after = _position(cursor)[1] if cursor else 0
        after = after if after <= _last_row(db) else 0  # the store has been started anew
        sql = f"{_SELECT.format(index='NOT INDEXED')} WHERE {where} AND e.id > ? ORDER BY e.id"
        return _rows(db, f"{sql} LIMIT ?", *values, after, limit)
    newest = order is Order.NEWEST
    if cursor is None:
        where, values = conditions(query)
    else:
        started, row = _position(cursor)
        where, values = conditions(query, **{"last" if newest else "first": started})
        where += f" AND (+e.started <> ? OR +e.id {'<' if newest else '>'} ?)"
        values += [started, row]
    sort = "e.started DESC, e.id DESC" if newest else "e.started, e.id"
    sql = f"{_SELECT.format(index='')} WHERE {where} ORDER BY {sort} LIMIT ?"
    return _rows(db, sql, *values, limit)


def select_one(db: sqlite3.Connection, row: int | None) -> sqlite3.Row | None:
    return next(_rows(db, f"{_SELECT.format(index='')} WHERE e.id = ?", row), None)


def cursor_after(row: sqlite3.Row) -> str:
    return f"{row['started']}.{row['id']}"


def cursor_at_end(db: sqlite3.Connection) -> str:
    return f"0.{_last_row(db)}"


def entry(row: sqlite3.Row) -> Entry:
    usage = Usage(
        prompt=row["prompt_tokens"],
        cached=row["cached_tokens"],
        completion=row["completion_tokens"],
        reasoning=row["reasoning_tokens"],
    )
    return Entry(
        id=exchange_id(row["run_name"], row["number"]),
        started_at=from_micros(row["started"]),
        host=row["host"],
        server=row["server"],
        client=row["client"],
        agent=row["agent"],
        agent_rule=AgentRule(row["agent_rule"]),
        conversation=row["conversation"],
        method=row["method"],
        path=row["path"],
        model=row["model"],
        status=row["status"],
        outcome=Outcome(row["outcome"]),
        duration_ms=row["duration"] / 1000,
        first_token_ms=None if row["first_token"] is None else row["first_token"] / 1000,
        usage=None if usage == Usage() else usage,
        findings=_decode_findings(row["findings"] or "[]"),
    )


def _rows(db: sqlite3.Connection, sql: str, *values: object) -> Iterator[sqlite3.Row]:
    cursor = db.cursor()
    cursor.row_factory = sqlite3.Row
    return iter(cursor.execute(sql, values).fetchall())


def _last_row(db: sqlite3.Connection) -> int:
    return scalar(db, "SELECT seq FROM sqlite_sequence WHERE name = 'exchanges'") or 0


def _position(cursor: str) -> tuple[int, int]:
    parts = _CURSOR.fullmatch(cursor)
    if parts is None:
        raise UserError("the cursor is not one that this log gave. Pass a page's `next` as it is.")
    return int(parts[1]), int(parts[2])
