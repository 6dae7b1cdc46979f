from datetime import UTC, datetime

import pytest

from dgxlens.errors import UserError
from dgxlens.records import Outcome, Query
from dgxlens.store import Order
from dgxlens.store.paging import END
from tests.wire.traffic import EXEC, LEAK, events, request, user


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def test_each_filter_narrows_the_answer(wirelog):
    plain = wirelog.send(agent="a'; --", started_at=100)
    leak = wirelog.send(request(tools=[EXEC], model="gemma-4"), events(LEAK), started_at=200)
    failed = wirelog.send(status=500, key_name="ci", started_at=300)
    assert wirelog.ids() == [plain, leak, failed]
    assert wirelog.ids(since=at(200)) == [leak, failed]
    assert wirelog.ids(until=at(200)) == [plain]
    assert wirelog.ids(agent="a'; --") == [plain]
    assert wirelog.ids(agent="a%") == []
    assert wirelog.ids(client="ci") == [failed]
    assert wirelog.ids(model="gemma-4") == [leak]
    assert wirelog.ids(conversation=wirelog.entries()[0].conversation) == [plain]
    assert wirelog.ids(outcome=Outcome.OK) == [plain]
    assert wirelog.ids(outcome=Outcome.FAILED) == [failed]
    assert wirelog.ids(finding="tool-call-leaked") == wirelog.ids(finding="any") == [leak]
    assert wirelog.ids(finding="reasoning-leaked") == []
    assert wirelog.ids(finding="any", since=at(201)) == []


@pytest.mark.parametrize("words", ["HALF full", "größe", 'say "hi"', "top_k"])
def test_text_is_found_across_chunks_escapes_and_case(wirelog, words):
    wirelog.send()
    name = wirelog.send(request(user('Größe? Say "hi"'), top_k=1), events("It is half full."))
    assert wirelog.ids(grep=words) == [name]


def test_a_search_says_how_much_it_could_not_read(wirelog):
    wirelog.send(bodies=False)
    with wirelog.log() as log:
        assert log.page(Query(grep="Hello"), Order.NEWEST, 10).unsearched == 1


@pytest.mark.parametrize("query", [Query(), Query(grep="hello"), Query(since=at(0), until=at(9))])
@pytest.mark.parametrize("order", [Order.OLDEST, Order.NEWEST])
def test_pages_skip_and_repeat_nothing_when_exchanges_start_together(wirelog, order, query):
    sent = [(moment, wirelog.send(started_at=moment)) for moment in (3, 1, 1, 1, 2, 1, 3)]
    expected = [name for _, name in sorted(sent, reverse=order is Order.NEWEST)]
    with wirelog.log() as log:
        pages = [log.page(query, order, 2)]
        while pages[-1].next:
            pages.append(log.page(query, order, 2, pages[-1].next))
    assert [entry.id for page in pages for entry in page.exchanges] == expected


def test_following_finds_an_exchange_that_began_long_before_it_ended(wirelog):
    wirelog.send()
    with wirelog.log() as log:
        cursor = log.page(Query(), Order.RECORDED, 10, END).next
        slow = wirelog.send(started_at=1)
        wirelog.record()
        page = log.page(Query(), Order.RECORDED, 10, cursor)
        assert [entry.id for entry in page.exchanges] == [slow]
        assert not log.page(Query(), Order.RECORDED, 10, page.next).exchanges


def test_a_made_up_cursor_is_refused(wirelog):
    with wirelog.log() as log, pytest.raises(UserError, match="cursor"):
        log.page(Query(), Order.NEWEST, 10, "1; DROP TABLE exchanges")


@pytest.mark.parametrize(
    ("query", "index"),
    [
        (Query(since=at(1)), "by_time"),
        (Query(agent="a", since=at(1)), "by_agent"),
        (Query(conversation="c"), "by_conversation"),
        (Query(outcome=Outcome.WRONG), "by_outcome"),
        (Query(finding="stuck"), "findings_by_kind"),
    ],
)
def test_common_questions_go_through_an_index(wirelog, query, index):
    with wirelog.log() as log:
        asked = []
        log._db.set_trace_callback(asked.append)
        log.page(query, Order.NEWEST, 10, "5.5")
        select = next(sql for sql in asked if "FROM exchanges" in sql)
        plan = " ".join(row[-1] for row in log._db.execute(f"EXPLAIN QUERY PLAN {select}"))
    assert f"INDEX {index}" in plan
    assert "SCAN" not in plan
    assert ("by_time" in plan) == (index == "by_time")
