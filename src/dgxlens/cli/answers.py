"""One answer from one log or several, what it can speak for, and what is yet to come."""

import heapq
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, tzinfo
from itertools import islice
from queue import Queue
from typing import Self

from msgspec.structs import replace

from dgxlens.cli.sources import Source, Sources
from dgxlens.cli.text.terminal import counted, note, span
from dgxlens.errors import UserError
from dgxlens.records import Coverage, Entry, Gap, Query
from dgxlens.records.phrases import GAP_REASONS
from dgxlens.store import Order
from dgxlens.store.paging import END
from dgxlens.web.local import LocalLog

PAGE = 500
FOLLOW_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30

News = Entry | str

_MOST_GAPS = 10


class Tail:
    """One log from this moment on. An `absent` one has been named as missing already."""

    def __init__(self, log: Source, query: Query, *, absent: bool = False) -> None:
        self._log, self._query, self._absent = log, query, absent
        self._began = datetime.now(UTC)
        self._cursor = None if absent else self._end()
        self._caught_up_on: set[str] = set()
        self._warnings: set[str] | None = None

    def news(self) -> Iterator[News]:
        pause = FOLLOW_SECONDS
        while True:
            try:
                yield from self._rejoin() if self._absent else self._advance()
                pause = FOLLOW_SECONDS
            except UserError as error:
                if isinstance(self._log, LocalLog):
                    raise
                if not self._absent:
                    yield f"warning: {self._log.name} is missing until it answers again: {error}"
                self._absent = True
                time.sleep(pause := min(2 * pause, LONGEST_PAUSE_SECONDS))

    def _advance(self) -> Iterator[News]:
        before = self._cursor
        page = self._log.page(self._query, Order.RECORDED, PAGE, before)
        self._cursor = page.next
        yield from (entry for entry in page.exchanges if entry.id not in self._caught_up_on)
        if self._cursor == before:
            yield from self._new_trouble()
            time.sleep(FOLLOW_SECONDS)

    def _new_trouble(self) -> Iterator[str]:
        """A quiet log and a broken one must not look alike."""
        warnings = set(self._log.coverage(None, None).warnings[:1])
        known, self._warnings = self._warnings, warnings
        if known is not None:
            yield from (f"warning: {self._log.name}: {warning}" for warning in warnings - known)

    def _rejoin(self) -> Iterator[News]:
        assert not isinstance(self._log, LocalLog)
        self._log.connect()
        if self._cursor is None:
            end = self._end()
            yield from self._since_we_began()
            self._cursor = end
        self._absent, self._warnings = False, set()
        yield f"{self._log.name} answers again"

    def _since_we_began(self) -> Iterator[Entry]:
        since = max(self._began, self._query.since or self._began)
        cursor = None
        while True:
            page = self._log.page(replace(self._query, since=since), Order.OLDEST, PAGE, cursor)
            yield from (entry for entry in page.exchanges if entry.id not in self._caught_up_on)
            self._caught_up_on |= {entry.id for entry in page.exchanges if not entry.open}
            if (cursor := page.next) is None:
                return

    def _end(self) -> str | None:
        return self._log.page(self._query, Order.RECORDED, 1, END).next


def follow(tails: Mapping[Source, Tail]) -> Iterator[tuple[Source, Entry]]:
    for log, news in _as_it_comes(tails):
        if isinstance(news, str):
            note(news)
        else:
            yield log, news


def _as_it_comes(tails: Mapping[Source, Tail]) -> Iterator[tuple[Source, News]]:
    """Several logs get a thread each, so that one which hangs holds up no other."""
    if len(tails) == 1:
        yield from ((log, news) for log, tail in tails.items() for news in tail.news())
    arrivals: Queue[tuple[Source, News] | Exception] = Queue(PAGE)

    def pass_on(log: Source) -> None:
        try:
            for news in tails[log].news():
                arrivals.put((log, news))
        except Exception as error:
            arrivals.put(error)

    for log in tails:
        threading.Thread(target=pass_on, args=[log], daemon=True).start()
    while not isinstance(arrival := arrivals.get(), Exception):
        yield arrival
    raise arrival


class Answer:
    def __init__(self, logs: list[Source], query: Query, zone: tzinfo | None) -> None:
        self._opened, self._forgiving = Sources(logs), False
        self._query = query
        self._zone = zone
        self._unsearched = 0

    @classmethod
    def of(cls, opened: Sources, query: Query, zone: tzinfo | None) -> Self:
        """An answer that goes on without a host that stops answering, and tells `opened`."""
        answer = cls(opened.logs, query, zone)
        answer._opened, answer._forgiving = opened, True
        return answer

    def oldest_first(self) -> Iterator[tuple[Source, Entry]]:
        return self._merged(Order.OLDEST, PAGE)

    def newest_first(self) -> Iterator[tuple[Source, Entry]]:
        return self._merged(Order.NEWEST, PAGE)

    def latest(self, limit: int) -> tuple[list[Entry], bool]:
        found, more = self.latest_by_log(limit)
        return [entry for _, entry in found], more

    def latest_by_log(self, limit: int) -> tuple[list[tuple[Source, Entry]], bool]:
        """Oldest first, and whether older ones match too."""
        found = list(islice(self._merged(Order.NEWEST, min(limit + 1, PAGE)), limit + 1))
        return found[:limit][::-1], len(found) > limit

    def follower(self) -> Iterator[Entry]:
        return (entry for _, entry in self.follower_by_log())

    def follower_by_log(self) -> Iterator[tuple[Source, Entry]]:
        """All that is recorded after this call, without end."""
        tails = {}
        for log in self._opened.logs:
            with self._excusing(log):
                tails[log] = Tail(log, self._query)
        tails |= {log: Tail(log, self._query, absent=True) for log in self._opened.missing}
        return follow(tails)

    def say_what_it_covers(self) -> None:
        for log in self._opened.logs:
            with self._excusing(log):
                coverage = log.coverage(self._query.since, self._query.until)
                whose = f"{log.name}: " if self._opened.several else ""
                for text in self._describe(coverage):
                    note(whose + text)
        if self._unsearched:
            missing = counted(self._unsearched, "exchange")
            note(f"warning: {missing} could not be searched in full: a body is not stored")

    def _merged(self, order: Order, size: int) -> Iterator[tuple[Source, Entry]]:
        return heapq.merge(
            *(self._entries(log, order, size) for log in self._opened.logs),
            key=lambda found: found[1].started_at,
            reverse=order is Order.NEWEST,
        )

    def _entries(self, log: Source, order: Order, size: int) -> Iterator[tuple[Source, Entry]]:
        cursor = None
        with self._excusing(log):
            while log not in self._opened.missing:
                page = log.page(self._query, order, size, cursor)
                self._unsearched += page.unsearched
                yield from ((log, entry) for entry in page.exchanges)
                if (cursor := page.next) is None:
                    return

    def _excusing(self, log: Source) -> AbstractContextManager[None]:
        return self._opened.excusing(log) if self._forgiving else nullcontext()

    def _describe(self, coverage: Coverage) -> Iterator[str]:
        asked, gaps = self._query, coverage.gaps
        if coverage.since is None or coverage.until is None:
            yield "the log covers none of this window"
        else:
            window = span(coverage.since, coverage.until, self._zone)
            broken = f", with {counted(len(gaps), 'gap')}" if gaps else ""
            yield f"the log covers {window}{broken}"
            if asked.since and asked.since < coverage.since:
                yield "  it holds nothing from the earlier part of the window"
        if len(gaps) > _MOST_GAPS:
            yield f"  the latest {_MOST_GAPS} follow; a narrower window shows the others"
        yield from map(self._describe_gap, gaps[-_MOST_GAPS:])
        if coverage.under_way and not asked.until:
            yield f"  under way, and not listed yet: {counted(coverage.under_way, 'exchange')}"
        yield from (f"warning: {warning}" for warning in coverage.warnings)

    def _describe_gap(self, gap: Gap) -> str:
        lost = "" if gap.lost is None else f" ({counted(gap.lost, 'exchange')})"
        reason = GAP_REASONS.get(gap.reason, gap.reason)
        return f"  gap {span(gap.since, gap.until, self._zone)}: {reason}{lost}"
