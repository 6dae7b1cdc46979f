"""A conversation turn by turn."""

from typing import Annotated

from msgspec import Meta, Struct

from dgxlens.datadir import DataDir
from dgxlens.errors import NotFound
from dgxlens.operations.dispatch import ById, Caller, Right, operation
from dgxlens.records import Query
from dgxlens.store import Order
from dgxlens.store.reading import read
from dgxlens.trace import MemoryFinder, Turn, memory_patterns, turns_of


class TurnsRequest(ById, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000


class Turns(Struct):
    turns: list[Turn]
    more: bool  # there are later ones than the limit let in


@operation("GET /conversations/{id}", Right.READ)
def list_turns(data: DataDir, caller: Caller, request: TurnsRequest) -> Turns:
    """A conversation turn by turn, with its memories."""
    page = data.log.page(Query(conversation=request.id), Order.OLDEST, request.limit)
    if not page.exchanges:
        raise NotFound("the log has no such conversation. An exchange names its own.")
    exchanges = (read(data.log, entry) for entry in page.exchanges)
    return Turns(turns_of(exchanges, MemoryFinder(memory_patterns())), page.next is not None)
