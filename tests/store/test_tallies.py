"""Every count is compared with one made from the plain list of what was stored."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from dgxlens.records import Exchange, Finding, Outcome, Query, Usage
from dgxlens.records.own import REPLAY
from dgxlens.store import Log, Order, Writer, database
from dgxlens.store.findings import pattern_name
from dgxlens.wire.conversations import Marks
from tests.store.test_format import restored

NOW = datetime.now(UTC).replace(second=17)
AGENTS, MODELS = ["coder", "ops", REPLAY], ["gemma", "qwen", None]
FINDINGS = [
    Finding(kind="stalled"),
    Finding(kind="stalled", signature="other"),
    Finding(kind="truncated", muted="on purpose"),
]
FILTERS = {
    "agent": AGENTS,
    "client": ["a", "b", "nobody"],
    "model": ["gemma", "qwen", ""],
    "outcome": list(Outcome),
    "conversation": ["c0", "c1"],
    "finding": ["any", "stalled", "truncated"],
    "pattern": [pattern_name(finding) for finding in FINDINGS],
}


def moment(dice):
    """Some on the very edge of a tally."""
    when = NOW - timedelta(seconds=dice.choice([90, 7200, 86400 * 16]) * dice.random() + 60)
    edges = [{}, {}, {"second": 0, "microsecond": 0}, {"minute": 0, "second": 0, "microsecond": 0}]
    return when.replace(**dice.choice(edges))


def some_findings(dice):
    return tuple({f.kind: f for f in dice.sample(FINDINGS, dice.choice([0, 0, 1, 2]))}.values())


def made_up(dice, number):
    return Exchange(
        id=f"abc-{number}",
        started_at=moment(dice),
        agent=dice.choice(AGENTS),
        client=dice.choice("ab"),
        model=dice.choice(MODELS),
        conversation=f"c{dice.randrange(4)}",
        outcome=dice.choice(list(Outcome)),
        usage=dice.choice([None, Usage(prompt=7, completion=number)]),
        findings=some_findings(dice),
        open=number % 50 == 0,
    )


def add(writer, exchanges):
    for exchange in exchanges:
        writer.add(exchange, b"", b"", Marks(None, None))


def matches(exchange, query):
    kinds = {each.kind for each in exchange.findings} | ({"any"} if exchange.findings else set())
    return (
        (query.since or exchange.started_at) <= exchange.started_at < (query.until or NOW)
        and not (query.hide_own and exchange.agent == REPLAY)
        and query.finding in (None, *kinds)
        and query.pattern in (None, *map(pattern_name, exchange.findings))
        and all(
            getattr(query, name) in (None, getattr(exchange, name))
            for name in ("agent", "client", "model", "outcome", "conversation")
        )
    )


def questions():
    dice = random.Random(2)
    for number in range(150):
        since, until = sorted([moment(dice), moment(dice)])
        names = dice.sample(list(FILTERS), dice.choice([0, 1, 1, 2, 3]))
        filters = {name: dice.choice(FILTERS[name]) for name in names}
        since = dice.choice([since, since, None])
        yield Query(since=since, until=until, hide_own=number % 3 == 0, **filters)


def erase(writer, query):
    selection = writer.selection(query, placed=0, known=writer.last_row())
    while not selection.is_through:
        writer.removal.erase(selection.next_rows(2**30))


@pytest.fixture(scope="module")
def lived_in(tmp_path_factory):
    """A store after every kind of change, and what should be left in it."""
    data, dice = tmp_path_factory.mktemp("tallies"), random.Random(1)
    stored = [made_up(dice, number) for number in range(700)]
    cutoff, erased = NOW - timedelta(days=15), Query(agent="ops", client="b", model="qwen")
    with closing(Writer(data)) as writer, writer.transaction():
        add(writer, stored)
        for exchange in stored[1::9]:
            exchange.findings, exchange.outcome = some_findings(dice), dice.choice(list(Outcome))
            writer.findings.revise(exchange)
        writer.withdraw(stored.pop(0).id)
        writer.close_all_but(())
        while writer.removal.expire(cutoff):
            pass
        erase(writer, erased)
    left = [each for each in stored if each.started_at >= cutoff and not matches(each, erased)]
    return data, [replace(e, outcome=Outcome.INTERRUPTED) if e.open else e for e in left]


@pytest.fixture(scope="module", params=["tallied", "row by row"])
def log_and_truth(request, lived_in, tmp_path_factory):
    """Without grains a store is counted as one of format 1 is."""
    path, truth = lived_in
    if request.param == "row by row":
        with Log(path) as log:
            log.back_up(path := tmp_path_factory.mktemp("rows") / "copy.sqlite")
        with closing(sqlite3.connect(path)) as db:
            db.executescript("DELETE FROM grains; DELETE FROM tallies")
    with Log(path) as log:
        yield log, truth


def test_each_bucket_of_a_histogram_holds_what_the_filters_match(log_and_truth):
    log, truth = log_and_truth
    for query in questions():
        wanted = [each for each in truth if matches(each, query)]
        buckets = log.histogram(query, 12).buckets
        assert len(buckets) <= 14
        assert sum(bucket.total for bucket in buckets) == len(wanted), query
        for bucket in buckets:
            inside = Counter(
                e.outcome for e in wanted if bucket.since <= e.started_at < bucket.until
            )
            failed = inside["failed"] + inside["interrupted"]
            assert (bucket.total, bucket.wrong, bucket.failed) == (
                inside.total(),
                inside["wrong"],
                failed,
            )


@pytest.mark.parametrize("order", [Order.OLDEST, Order.NEWEST])
def test_the_pages_of_a_listing_hold_each_match_once_and_in_order(log_and_truth, order):
    log, truth = log_and_truth
    for query in questions():
        pages = [log.page(query, order, 40)]
        while pages[-1].next:
            pages.append(log.page(query, order, 40, pages[-1].next))
        wanted = sorted((e for e in truth if matches(e, query)), key=lambda e: e.started_at)
        listed = [entry.id for page in pages for entry in page.exchanges]
        assert listed == [each.id for each in wanted][:: 1 if order is Order.OLDEST else -1], query


def test_patterns_count_every_finding_but_our_own_unless_asked(log_and_truth):
    log, truth = log_and_truth
    for query in questions():
        found = [
            (finding, each)
            for each in truth
            for finding in each.findings
            if matches(replace(each, findings=(finding,)), query)
            and (each.agent != REPLAY or query.agent)
        ]
        patterns = log.patterns(query)
        assert {each.name for each in patterns} == {pattern_name(f) for f, _ in found}
        for pattern in patterns:
            its = [each for finding, each in found if pattern_name(finding) == pattern.name]
            times = [each.started_at for each in its]
            ages = Counter((query.until - time).days for time in times)
            assert pattern.count == len(its)
            assert pattern.muted == len(its) * (pattern.kind == "truncated")
            assert (pattern.first_seen, pattern.last_seen) == (min(times), max(times))
            assert pattern.agents == tuple(sorted({each.agent for each in its}))
            assert pattern.days == tuple(ages[age] for age in reversed(range(14)))
            assert pattern.example in {e.id for e in its if e.started_at == pattern.last_seen}


def test_each_agent_but_ours_has_a_row_with_its_tokens(log_and_truth):
    log, truth = log_and_truth
    since = NOW - timedelta(days=1)
    rows = log.agents(since, NOW, 24)
    assert {row.agent for row in rows} == {"coder", "ops"}
    assert rows[0].total >= rows[1].total
    for row in rows:
        its = [each for each in truth if matches(each, Query(agent=row.agent, since=since))]
        assert row.total == len(its) == sum(bucket.total for bucket in row.buckets)
        assert row.tokens == sum(7 + each.usage.completion for each in its if each.usage)
        assert row.last_seen == max(each.started_at for each in its)


def test_a_histogram_says_that_it_does_not_search(log_and_truth):
    log, _ = log_and_truth
    assert log.histogram(Query(grep="word"), 10).notes
    assert not log.histogram(Query(), 10).notes


def test_no_tally_outlives_what_it_counted(tmp_path):
    dice = random.Random(3)
    with closing(Writer(tmp_path)) as writer, writer.transaction():
        add(writer, [made_up(dice, number) for number in range(50)])
        erase(writer, Query(until=NOW))
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as db:
        assert db.execute("SELECT * FROM tallies").fetchall() == []


def test_format_1_is_read_in_place_and_answers_the_same_once_migrated(tmp_path, monkeypatch):
    def answers():
        with Log(path) as log:
            window = Query(until=NOW + timedelta(days=3650))
            return log.histogram(window, 5), log.patterns(window), log.agents(None, window.until, 5)

    path = restored(1, tmp_path / "data")
    before = path.read_bytes()
    with monkeypatch.context() as patched:
        patched.setattr(database, "MIGRATIONS", ())  # so a migrated copy would lack its tables
        unmigrated = answers()
    assert path.read_bytes() == before
    Writer(path.parent).close()
    assert answers() == unmigrated
    assert unmigrated[1]
    assert unmigrated[2][0].total >= 27


def test_a_conversation_is_stuck_until_a_later_turn_is_not(tmp_path):
    stuck = {"findings": (Finding(kind="stuck"),)}
    turns = [
        ("circling", stuck),
        ("circling", stuck),
        ("circling", {"outcome": Outcome.FAILED}),  # an error is no progress
        ("freed", stuck),
        ("freed", {}),
        ("replayed", stuck | {"agent": REPLAY}),
    ]
    with closing(Writer(tmp_path)) as writer, writer.transaction():
        for number, (name, fields) in enumerate(turns):
            began = NOW - timedelta(minutes=10 - number)
            add(writer, [Exchange(id=f"a-{number}", started_at=began, conversation=name, **fields)])
    with Log(tmp_path) as log:
        assert [entry.id for entry in log.stuck(NOW - timedelta(hours=1))] == ["a-1"]
        assert log.stuck(NOW) == []
