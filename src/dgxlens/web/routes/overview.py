"""The log at a glance, and a conversation turn by turn."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from dgxlens.errors import NotFound
from dgxlens.records import Entry, Query
from dgxlens.records.window import AgentRow, Histogram
from dgxlens.store import Order
from dgxlens.store.overview import MOST_BUCKETS
from dgxlens.store.reading import read
from dgxlens.trace import MemoryFinder, Turn, memory_patterns, turns_of
from dgxlens.web.endpoints import Call, Endpoint, Right
from dgxlens.web.local import LocalLog

_Buckets = Annotated[int, Meta(ge=1, le=MOST_BUCKETS)]
_Limit = Annotated[int, Meta(ge=1, le=1000)]


class HistogramAsked(Query, frozen=True, kw_only=True):
    buckets: _Buckets = 48


class AgentsAsked(Struct):
    since: datetime | None = None  # a day ago
    until: datetime | None = None
    buckets: _Buckets = 24
    limit: _Limit = 100


class StuckAsked(Struct):
    since: datetime | None = None  # a day ago
    limit: _Limit = 100


class TurnsAsked(Struct):
    limit: _Limit = 1000


class Agents(Struct):
    agents: list[AgentRow]


class Stuck(Struct):
    exchanges: list[Entry]


class Turns(Struct):
    turns: list[Turn]
    more: bool  # there are later ones than the limit let in


def get_histogram(call: Call) -> Histogram:
    with LocalLog(call.data) as log:
        return log.histogram(call.query, call.query.buckets)


def list_agents(call: Call) -> Agents:
    asked: AgentsAsked = call.query
    with LocalLog(call.data) as log:
        return Agents(
            log.agents(asked.since or _a_day_ago(), asked.until, asked.buckets, asked.limit)
        )


def list_stuck(call: Call) -> Stuck:
    with LocalLog(call.data) as log:
        return Stuck(log.stuck(call.query.since or _a_day_ago(), call.query.limit))


def list_turns(call: Call) -> Turns:
    with LocalLog(call.data) as log:
        page = log.page(Query(conversation=call.path["id"]), Order.OLDEST, call.query.limit)
        if not page.exchanges:
            raise NotFound("the log has no such conversation. An exchange names its own.")
        exchanges = (read(log, entry) for entry in page.exchanges)
        return Turns(turns_of(exchanges, MemoryFinder(memory_patterns())), page.next is not None)


def _a_day_ago() -> datetime:
    return datetime.now(UTC) - timedelta(days=1)


ENDPOINTS = [
    Endpoint(
        "GET",
        "/histogram",
        get_histogram,
        needs=Right.READ,
        summary="How many exchanges the filters match, over time",
        query=HistogramAsked,
        answers=Histogram,
    ),
    Endpoint(
        "GET",
        "/agents",
        list_agents,
        needs=Right.READ,
        summary="Each agent's traffic in a window, the busiest first",
        query=AgentsAsked,
        answers=Agents,
    ),
    Endpoint(
        "GET",
        "/stuck",
        list_stuck,
        needs=Right.READ,
        summary="The last turn of each conversation that is still circling",
        query=StuckAsked,
        answers=Stuck,
    ),
    Endpoint(
        "GET",
        "/conversations/{id}",
        list_turns,
        needs=Right.READ,
        summary="A conversation turn by turn, with its memories",
        query=TurnsAsked,
        answers=Turns,
    ),
]
