"""The log: exchanges, newest first, each with a line of its reply, under their histogram."""

import re
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from math import inf
from typing import NamedTuple

from msgspec.structs import asdict, replace
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dgxlens.client import SidecarClient
from dgxlens.errors import UserError
from dgxlens.operations.exchanges import LARGEST_PAGE, HistogramRequest, get_histogram
from dgxlens.records import Coverage, Entry, Exchange, Outcome, Page, Query
from dgxlens.records.phrases import counted
from dgxlens.records.times import is_relative
from dgxlens.records.window import Bucket
from dgxlens.store import Order
from dgxlens.store.counters import OTHER
from dgxlens.store.paging import END
from dgxlens.store.reading import read
from dgxlens.web.pages.charts import Bar, Box, Chart, Target, band, column, stacked
from dgxlens.web.pages.filters import EPOCH, Filters, kinds
from dgxlens.web.pages.links import url
from dgxlens.web.pages.places import bodies_of, matches, texts_of
from dgxlens.web.pages.rendering import render
from dgxlens.web.pages.visit import Visit, sidecar_for

ROWS = 50
_TAIL_ROWS = 200
_MOST_OPEN = 20
SEARCH_SECONDS = 10  # then the list is shown as far as it has got, with the way on
COUNT_SECONDS = 0.5  # then the count is "at least", unless the address has count=all

BARS = 72
_USUAL = timedelta(hours=24)
_SHORTEST = timedelta(minutes=1)
_LONGEST = timedelta(days=3650)
_MOST_GAPS = 200

SECONDS = 0.3  # of CPU for one list; the rows that it does not reach show their route
_LENGTH = 160
_BEFORE_A_MATCH = 30
_SPACES = re.compile(r"[ \t\r\n]+")


def get_log(request: Request) -> Response:
    visit, asked = Visit(request), request.query_params
    filters, cursor = Filters(asked, visit), asked.get("cursor") or None
    form = {"filters": filters, "kinds": kinds(), "outcomes": tuple(Outcome)}
    try:
        query = filters.query
    except UserError as error:  # shown under the form, where it can be mended
        refusal = render(request, "log.html", **form, problem=str(error), overview=None, tail=None)
        refusal.status_code = 400
        return refusal
    if fixed := filters.fixed_times():  # so that the address means the same to whoever opens it
        return RedirectResponse(url("log", **{**asked, **fixed}), 303)
    with sidecar_for(request) as sidecar:
        # The tail's place is taken first, so that nothing falls between it and the list.
        end = sidecar.page(query, Order.RECORDED, 1, END).next if filters.is_live else None
        page = _newest(sidecar, query, cursor, ROWS, SEARCH_SECONDS)
        is_all = not (cursor or page.next)
        found = page if is_all and query.grep else _matching(sidecar, filters)
        seen = overview(sidecar, filters, visit, found)
        said = gists(sidecar, page.exchanges, query.grep)
    return render(
        request,
        "log.html",
        **form,
        problem=None,
        overview=seen,
        page=page,
        gists=said,
        lumped=query.agent == OTHER,
        paged=cursor is not None,
        older=page.next and filters.link(cursor=page.next),
        gave_up=page.next and len(page.exchanges) < ROWS,
        tail=end and _tail_link(filters, end),
    )


def get_tail(request: Request) -> Response:
    """What was recorded after the cursor, for the script to put on top."""
    visit = Visit(request)
    filters, cursor = Filters(request.query_params, visit), request.query_params.get("cursor")
    with sidecar_for(request) as sidecar:
        # What came while the tab was hidden may by now have left a window such as "15m".
        query = filters.query
        query = replace(query, since=None) if is_relative(filters.typed.get("since", "")) else query
        page = sidecar.page(query, Order.RECORDED, _TAIL_ROWS, cursor or END)
        still_open = request.query_params.get("open", "").split(",")[:_MOST_OPEN]
        entries = [*_as_they_stand(sidecar, still_open), *page.exchanges][::-1]
        seen = overview(sidecar, filters, visit, _matching(sidecar, filters))
        said = gists(sidecar, entries, filters.query.grep)
    return render(
        request,
        "tail.html",
        filters=filters,
        overview=seen,
        entries=entries,
        gists=said,
        tail=_tail_link(filters, page.next),
    )


def _as_they_stand(sidecar: SidecarClient, ids: Iterable[str]) -> Iterator[Entry]:
    """Rows that were listed before their end. With it, they may have left the filter."""
    for name in filter(None, ids):
        with suppress(UserError):
            yield sidecar.exchange(name)


def _newest(
    sidecar: SidecarClient, query: Query, cursor: str | None, most: float, seconds: float
) -> Page:
    """The store searches in short turns, so as not to hold the log. This takes turn after turn."""
    found, unsearched, deadline = list[Entry](), 0, time.monotonic() + seconds
    while True:
        page = sidecar.page(query, Order.NEWEST, int(min(most - len(found), LARGEST_PAGE)), cursor)
        found += page.exchanges
        cursor, unsearched = page.next, unsearched + page.unsearched
        if cursor is None or len(found) >= most or time.monotonic() > deadline:
            return Page(exchanges=tuple(found), next=cursor, unsearched=unsearched)


def _matching(sidecar: SidecarClient, filters: Filters) -> Page | None:
    """No tally knows text, so the matches of a search are counted one by one."""
    seconds = inf if filters.counts_all else COUNT_SECONDS
    return _newest(sidecar, filters.query, None, inf, seconds) if filters.query.grep else None


def _tail_link(filters: Filters, cursor: str | None) -> str:
    return url("log", "tail", **filters.typed, live=1, cursor=cursor)


ROUTES = [Route("/log", get_log), Route("/log/tail", get_tail)]


class Overview(NamedTuple):
    since: datetime
    until: datetime
    caption: str
    total: int
    wrong: int
    failed: int
    chart: Chart
    coverage: Coverage
    earlier: str  # links
    later: str | None
    wider: str
    found: Page | None  # by a search


def overview(
    sidecar: SidecarClient, filters: Filters, visit: Visit, found: Page | None
) -> Overview:
    query = filters.query
    covered = sidecar.coverage(query.since, query.until)
    since, until, notes = _window(query, covered, visit.now)
    for latest in () if query.until else sidecar.page(Query(), Order.NEWEST, 1).exchanges:
        until = max(until, latest.started_at + timedelta.resolution)  # by a clock that was ahead
    window = replace(query, since=since, until=until)
    east = (until.astimezone(visit.zone).utcoffset() or timedelta()) // timedelta(minutes=1)
    asked = HistogramRequest(**asdict(window), buckets=BARS, minutes_east=east)
    histogram = sidecar.call(get_histogram, asked)
    buckets, length = histogram.buckets, min(until - since, _LONGEST)
    if found:
        buckets = _recounted(buckets, found.exchanges)
    targets = [
        Target(
            column(at, len(buckets)), filters.window(each.since, each.until), _title(each, visit)
        )
        for at, each in enumerate(buckets)
    ]
    drawn = (buckets[0].since, buckets[-1].until) if buckets else (since, until)
    bars = stacked([Bar(each.total, each.wrong, each.failed) for each in buckets])
    wider_end = until + length / 2
    return Overview(
        *drawn,
        caption="; ".join(notes),
        total=sum(each.total for each in buckets),
        wrong=sum(each.wrong for each in buckets),
        failed=sum(each.failed for each in buckets),
        chart=Chart([*_blind_spots(covered, *drawn), *bars], targets),
        coverage=covered,
        earlier=filters.window(since - length, since),
        later=filters.window(until, until + length) if until < visit.now else None,
        wider=filters.window(since - length / 2, wider_end if wider_end < visit.now else None),
        found=found,
    )


def _recounted(buckets: Sequence[Bucket], entries: Iterable[Entry]) -> tuple[Bucket, ...]:
    anew = tuple(Bucket(since=each.since, until=each.until) for each in buckets)
    for entry in entries:
        if anew and anew[0].since <= entry.started_at < anew[-1].until:
            bucket = anew[bisect_right(anew, entry.started_at, key=lambda each: each.since) - 1]
            bucket.total += 1
            bucket.wrong += entry.outcome is Outcome.WRONG
            bucket.unjudged += entry.outcome is Outcome.UNJUDGED
            bucket.failed += entry.outcome in (Outcome.FAILED, Outcome.INTERRUPTED)
    return anew


def _window(query: Query, covered: Coverage, now: datetime) -> tuple[datetime, datetime, list[str]]:
    """With no start given, the list goes back for ever and the chart for a day."""
    until = max(query.until or now, (query.since or EPOCH) + timedelta(milliseconds=BARS))
    if query.since:
        return query.since, until, []
    began = min(covered.since or until, until - _SHORTEST)
    if began < until - _USUAL:
        return until - _USUAL, until, ["in 24 hours; the list goes further back"]
    return began, until, []


def _title(bucket: Bucket, visit: Visit) -> str:
    counts = f"{counted(bucket.total, 'exchange')}, {bucket.wrong:,} wrong"
    return f"{visit.span(bucket.since, bucket.until)}: {counts}, {bucket.failed:,} unanswered"


def _blind_spots(covered: Coverage, since: datetime, until: datetime) -> Iterator[Box]:
    def at(moment: datetime) -> float:
        return (moment - since) / (until - since)

    if covered.since is None or covered.until is None:
        yield band("fill-unknown", 0, 1)
        return
    for start, end in ((0, at(covered.since)), (at(covered.until), 1)):
        if end - start > 1 / BARS:
            yield band("fill-unknown", start, end)
    for gap in covered.gaps[-_MOST_GAPS:]:
        if gap.until >= since:
            yield band("fill-gap", at(gap.since), at(gap.until))


class Gist(NamedTuple):
    before: str
    found: str = ""  # what a search matched
    after: str = ""
    is_call: bool = False


def gists(sidecar: SidecarClient, entries: Iterable[Entry], sought: str | None) -> dict[str, Gist]:
    """By the exchange's id."""
    found, deadline = {}, time.thread_time() + SECONDS
    for entry in entries:
        if time.thread_time() > deadline:
            break
        exchange = read(sidecar, entry)
        if gist := (sought and _around(sidecar, exchange, sought)) or _reply(exchange):
            found[entry.id] = gist
    return found


def _reply(exchange: Exchange) -> Gist | None:
    reply = exchange.reply
    if reply and not reply.error and reply.choices:
        choice = reply.choices[0]
        if choice.calls:
            calls = (f"{call.name} {call.arguments[:_LENGTH]}" for call in choice.calls[:3])
            return Gist(_line("; ".join(calls)), is_call=True)
        said = choice.content.lstrip() or choice.reasoning.lstrip()
    else:
        said = (reply and reply.error) or exchange.note or ""
    return Gist(_line(said)) if said else None


def _around(sidecar: SidecarClient, exchange: Exchange, sought: str) -> Gist | None:
    """In the last text that has it, as the earlier ones were there in the turn before."""
    for _, text in chain(reversed(list(texts_of(exchange))), bodies_of(sidecar, exchange)):
        for mark in matches(sought, text):
            start = max(0, mark.start - _BEFORE_A_MATCH)
            before = "…" * bool(start) + text[start : mark.start]
            return Gist(_line(before), _line(text[mark.start : mark.end]), _line(text[mark.end :]))
    return None


def _line(text: str) -> str:
    return _SPACES.sub(" ", text[:_LENGTH]) + "…" * (len(text) > _LENGTH)
