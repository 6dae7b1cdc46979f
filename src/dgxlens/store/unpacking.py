"""A row and its payload ▶ the exchange, decoded."""

import hashlib
import sqlite3

import msgspec
from msgspec.structs import asdict

from dgxlens.records import Body, Deployment, Exchange
from dgxlens.store import paging
from dgxlens.store.database import scalar
from dgxlens.store.deltas import Payload
from dgxlens.store.details import unpack_details
from dgxlens.wire import decode
from dgxlens.wire.histories import Histories


def unpack_exchange(
    db: sqlite3.Connection, row: sqlite3.Row, payload: Payload, histories: Histories | None = None
) -> Exchange:
    details = unpack_details(payload.details)
    parent = paging.select_one(db, row["parent"])
    live = scalar(db, "SELECT json FROM deployments WHERE id = ?", row["deployment"])
    exchange = Exchange(
        **asdict(paging.entry(row)),
        deployment=msgspec.json.decode(live, type=Deployment) if live else None,
        parent=paging.entry(parent).id if parent else None,
        note=details.note,
        query=details.query,
        request_headers=details.request_headers,
        response_headers=details.response_headers,
        request_body=_body(payload.request, details.request_omitted),
        response_body=_body(payload.response, details.response_omitted),
        chunks=details.chunks(),
    )
    return decode(exchange, payload.request, payload.response, histories)


def _body(content: bytes, omitted: str | None) -> Body:
    return Body(size=len(content), sha256=hashlib.sha256(content).hexdigest(), omitted=omitted)
