"""Who uses the server, and why one turn was slow."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from msgspec import Struct

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import ById, Caller, Right, operation
from dgxlens.records import Query
from dgxlens.records.own import is_own
from dgxlens.records.speed import CacheCause, Circumstances, Difference, Load
from dgxlens.store import DamagedExchange, Log, UnknownExchange

_FOR_EVER = datetime(9999, 1, 1, tzinfo=UTC)
_MOST_DAYS = 366


class LoadsRequest(Struct):
    since: datetime | None = None  # a day ago
    until: datetime | None = None
    agent: str | None = None
    upstream: str | None = None
    daily: bool = False  # one for each agent and day, in UTC as the budget has them
    first_tokens: bool = True  # without them a long window is far quicker


class Loads(Struct):
    loads: list[Load]


@operation("GET /loads", Right.WATCH)
def list_loads(data: DataDir, caller: Caller, request: LoadsRequest) -> Loads:
    """Each agent's tokens, time, cache hits and cost in a window, the heaviest first."""
    since = request.since or (request.until or datetime.now(UTC)) - timedelta(days=1)
    agent, upstream = request.agent, request.upstream
    query = Query(agent=agent, upstream=upstream, hide_own=not is_own(agent or ""))
    edges = [since, request.until or _FOR_EVER]
    if request.daily:
        edges = _days(since, request.until or datetime.now(UTC))
    if not request.first_tokens:
        return Loads(data.log.loads(query, edges))
    return Loads([it for span in pairwise(edges) for it in data.log.loads_with_waits(query, *span)])


def _days(since: datetime, until: datetime) -> list[datetime]:
    """The two, and each midnight between them."""
    first, last = since.astimezone(UTC), until.astimezone(UTC)
    if (last - first).days > _MOST_DAYS:
        raise UserError(f"at most {_MOST_DAYS} days can be listed one by one. Ask for fewer.")
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    later = (midnight + timedelta(days=n + 1) for n in range((last - midnight).days))
    return [first, *later, last] if first < last else []


@operation("GET /exchanges/{id}/circumstances", Right.READ)
def get_circumstances(data: DataDir, caller: Caller, request: ById) -> Circumstances:
    """Who else was running during an exchange, and where its prompt first changed."""
    beside, cache = data.log.beside(request.id)
    if cache and cache.against and cache.cause is CacheCause.PROMPT_CHANGED:
        return Circumstances(beside, _difference(data.log, cache.against, request.id))
    return Circumstances(beside, None)


def _difference(log: Log, earlier_id: str, later_id: str) -> Difference | None:
    """Of the prompts as a reader gets them, with their secrets masked."""
    from dgxlens.speed import prompts  # it loads the linter's knowledge

    with suppress(UnknownExchange, DamagedExchange):
        earlier, later = log.exchange(earlier_id), log.exchange(later_id)
        if earlier.request and later.request:
            was = prompts.prompt_of(earlier)
            now = prompts.prompt_of(later, was)
            change = prompts.first_change(was, now)
            return change and prompts.difference(was, now, change)
    return None
