"""A conversation, of which only the turns on one page are decoded."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import NamedTuple

from dgxlens.client import SidecarClient
from dgxlens.operations.exchanges import LARGEST_PAGE
from dgxlens.records import Entry, Exchange, Finding, Query
from dgxlens.store import DamagedExchange, Order, UnknownExchange
from dgxlens.store.reading import read
from dgxlens.trace import MemoryFinder, Turn, memory_patterns, turns_of
from dgxlens.trace.patterns import MemoryPattern

MOST_TURNS = 20_000
_MOST_BARS = 100
_MOST_WEIGHED = 40  # requests rebuilt to learn their size


class Circling(NamedTuple):
    first: int  # turn numbers
    last: int
    finding: Finding  # the latest


class Growth(NamedTuple):
    """The context's size over some turns in a row."""

    first: int
    last: int
    size: int | None
    flagged: int | None  # the first with a fault; circling is drawn apart


class Storyline:
    def __init__(self, sidecar: SidecarClient, conversation: str) -> None:
        self._sidecar = sidecar
        self._continued_by: dict[str | None, str] = {}
        self.entries: list[Entry] = []
        query, cursor = Query(conversation=conversation), None
        while len(self.entries) < MOST_TURNS:
            page = sidecar.page(query, Order.OLDEST, LARGEST_PAGE, cursor)
            self.entries += page.exchanges
            if (cursor := page.next) is None:
                break
        self.cut_short = cursor is not None
        self.numbers = {entry.id: number for number, entry in enumerate(self.entries, 1)}

    def turns(self, start: int, stop: int) -> list[Turn]:
        """Those of `entries[start:stop]`, as `dgxlens trace` has them."""
        traced = turns_of(self._needed_for(start, stop), MemoryFinder(_patterns()))
        numbers = {turn.turn: self.numbers[turn.id] for turn in traced}
        for turn in traced:
            turn.turn, turn.after = numbers[turn.turn], turn.after and numbers[turn.after]
        return [turn for turn in traced if start < turn.turn <= stop]

    def answer_to(self, turn: Turn) -> str:
        """The exchange that most likely brought its calls' results."""
        return self._continued_by.get(turn.id) or self.entries[: turn.turn + 1][-1].id

    def circlings(self) -> list[Circling]:
        latest: dict[datetime, tuple[int, Finding]] = {}
        for number, entry in enumerate(self.entries, 1):
            latest |= {each.circle.since: (number, each) for each in entry.findings if each.circle}
        return [
            Circling(min(self._first_from(since), last), last, finding)
            for since, (last, finding) in latest.items()
        ]

    def growth(self) -> tuple[list[Growth], bool]:
        """And whether it is in tokens. A stream counts them only if the client asks."""
        counted = sum(bool(entry.usage and entry.usage.prompt) for entry in self.entries)
        in_tokens = 2 * counted > len(self.entries)
        step = -(-len(self.entries) // (_MOST_BARS if in_tokens else _MOST_WEIGHED))
        growth = []
        for start in range(0, len(self.entries), step):
            group = self.entries[start : start + step]
            size = _most_tokens(group) if in_tokens else self._request_size(group[-1])
            flagged = next((self.numbers[each.id] for each in group if _has_a_fault(each)), None)
            growth.append(Growth(start + 1, start + len(group), size, flagged))
        return growth, in_tokens

    def _needed_for(self, start: int, stop: int) -> Iterator[Exchange]:
        """With the turns that they continue, and the one that brings the last results."""
        if start and self.entries[start].path.rstrip("/").endswith("/responses"):
            request = read(self._sidecar, self.entries[start]).request
            if request and request.settings.get("previous_response_id"):
                start = 0  # the server keeps the history, so it must be added up
        first = max(0, start - 1)
        given = set()
        for entry in self.entries[first : stop + 1]:
            exchange = read(self._sidecar, entry)
            self._continued_by.setdefault(exchange.parent, exchange.id)
            parent = self.numbers.get(exchange.parent or "")
            if parent and parent <= first and parent not in given:
                given.add(parent)
                yield read(self._sidecar, self.entries[parent - 1])
            yield exchange

    def _first_from(self, moment: datetime) -> int:
        return 1 + sum(entry.started_at < moment for entry in self.entries)

    def _request_size(self, entry: Entry) -> int | None:
        try:
            return len(self._sidecar.body(entry.id, "request")) or None
        except (DamagedExchange, UnknownExchange):
            return None


def _has_a_fault(entry: Entry) -> bool:
    return any(not finding.circle for finding in entry.findings)


def _most_tokens(entries: list[Entry]) -> int | None:
    return max((entry.usage.prompt or 0 for entry in entries if entry.usage), default=0) or None


@cache
def _patterns() -> list[MemoryPattern]:
    return memory_patterns()
