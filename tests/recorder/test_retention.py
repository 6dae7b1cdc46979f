import random
import sqlite3
import time
from contextlib import closing

import pytest

from dgxlens.recorder import retention_clock
from dgxlens.recorder.retention import Retention
from tests.wire.traffic import assistant, request, user, whole

DAY = 86400


def test_old_turns_go_and_the_later_ones_of_their_conversation_stay_whole(wirelog):
    history, sent = [], []
    for age in (40, 35, 31, 29, 1):
        history += [user(f"Day {age}")]
        body = request(*history)
        sent += [(wirelog.send(body, whole(f"{age}"), started_at=time.time() - age * DAY), body)]
        history += [assistant(f"{age}")]
    wirelog.record()
    wirelog.restart_recorder(Retention())
    with wirelog.log() as log:
        assert [(name, log.body(name, "request")) for name in wirelog.ids()] == sent[3:]
        assert log.exchange(sent[3][0]).parent is None
    assert wirelog.coverage().since.timestamp() > time.time() - 31.1 * DAY


def test_a_pinned_exchange_outlives_retention(wirelog):
    sent = wirelog.converse("Hi", 3, started_at=time.time() - 40 * DAY)
    wirelog.record()
    with closing(sqlite3.connect(wirelog.data / "log.sqlite")) as db, db:
        db.execute("UPDATE exchanges SET pinned = 1 WHERE number = 2")
    wirelog.restart_recorder(Retention(max_size=1))
    with wirelog.log() as log:
        assert [(name, log.body(name, "request")) for name in wirelog.ids()] == [sent[1][:2]]


def test_the_file_stays_within_its_size_and_keeps_the_newest(wirelog):
    wirelog.restart_recorder(Retention(max_size=500_000))
    noise, sent = random.Random(0), []
    for _ in range(60):
        sent += wirelog.converse(noise.randbytes(10_000).hex(), 2)
        wirelog.record()
    wirelog.stop()
    kept = wirelog.ids()
    assert 20 < len(kept) < len(sent)
    assert (wirelog.data / "log.sqlite").stat().st_size <= 500_000
    with wirelog.log() as log:
        whole_again = [(n, log.body(n, "request"), log.body(n, "response")) for n in kept]
    assert whole_again == sent[-len(kept) :]
    assert wirelog.coverage().since <= wirelog.entries()[0].started_at


@pytest.fixture
def set_clock(monkeypatch):
    """Put the wall clock so many days off."""
    real = time.time
    return lambda days: monkeypatch.setattr(time, "time", lambda: real() + days * DAY)


@pytest.mark.parametrize("days", [40, -40, -20_000])
def test_no_jump_of_the_clock_removes_a_record(wirelog, set_clock, days):
    sent = []
    for off in (0, days, 0):
        set_clock(off)
        wirelog.restart_recorder(Retention())
        sent.append(wirelog.send())
        wirelog.record()
    wirelog.restart_recorder(Retention())
    assert sorted(wirelog.ids()) == sent
    assert wirelog.coverage().until.timestamp() <= time.time()


def test_a_clock_that_stays_ahead_is_believed_in_the_end(wirelog, set_clock, monkeypatch):
    wirelog.restart_recorder(Retention())
    wirelog.recorded()
    set_clock(40)
    monkeypatch.setattr(retention_clock, "DOUBT_SECONDS", 0)
    wirelog.restart_recorder(Retention())
    assert wirelog.ids() == []
