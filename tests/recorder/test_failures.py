"""What the log and its health say when the store or the recorder fails."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from dgxlens.client import LocalClient
from dgxlens.datadir import recorder_lock
from dgxlens.operations.storage import CheckRequest, check_store
from dgxlens.recorder import session
from dgxlens.recorder.metrics import EXCHANGES, FAULTS, GAPS, LOST
from dgxlens.records import Query
from dgxlens.store import Log
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import wait_until
from tests.wire.traffic import request, user


def counted(log):
    totals = log.counters().items()
    return sum(n for series, n in totals if series.metric in (EXCHANGES, GAPS, LOST, FAULTS))


def problems(wirelog):
    return recorder_lock.health(wirelog.data).problems


def gaps(wirelog):
    return [(gap.reason, gap.lost) for gap in wirelog.coverage().gaps]


@pytest.fixture(autouse=True)
def looking_at_the_file_every_round(monkeypatch):
    monkeypatch.setattr(session, "CHECK_SECONDS", 0)
    monkeypatch.setattr(session, "QUIET_SECONDS", 0)


def test_a_locked_store_is_reported_and_loses_nothing(wirelog):
    first = wirelog.recorded().id
    with closing(sqlite3.connect(wirelog.data / "log.sqlite")) as intruder:
        intruder.execute("BEGIN EXCLUSIVE")
        second = wirelog.send()
        assert wirelog.coverage().warnings[0] == "another program has locked the store"
        assert problems(wirelog) == ["store-locked"]
    assert wirelog.ids() == [first, second]
    assert (problems(wirelog), gaps(wirelog)) == ([], [])


def test_a_full_store_is_reported_and_its_batch_is_recorded_later_once(wirelog):
    first = wirelog.recorded().id
    wirelog.recorder._session._writer._db.execute("PRAGMA max_page_count = 1")
    sent = [wirelog.send(), wirelog.send(request(user(os.urandom(50_000).hex())))]
    wirelog.record()
    assert problems(wirelog) == ["disk-full"]
    assert wirelog.ids() == [first, *sent]
    with wirelog.log() as log:
        assert not log.check().damage
        assert counted(log) == 3


def overwrite(store):
    store.write_bytes(b"not a database" * 1000)


def zero_a_page(wirelog, of):
    wirelog.recorder.close()
    with closing(sqlite3.connect(store := wirelog.data / "log.sqlite")) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (of,))
    with store.open("r+b") as file:
        os.pwrite(file.fileno(), bytes(4096), 4096 * (page - 1))


@pytest.mark.parametrize("index", ["by_time", "by_agent", "tallies", "signatures", "by_outcome"])
def test_a_damaged_index_is_rebuilt_and_nothing_is_lost(wirelog, index):
    sent = [name for name, _, _ in wirelog.converse("Hi there", 3)]
    wirelog.record()
    zero_a_page(wirelog, index)
    sent.append(wirelog.send())
    wirelog.record()
    with LocalClient(wirelog.data) as client:  # the recorder has no use for `by_outcome` here
        client.call(check_store, CheckRequest())
    wirelog.record()
    assert (wirelog.ids(), wirelog.ids(grep="hi there")) == (sent, sent[:3])
    assert (problems(wirelog), gaps(wirelog)) == ([], [])
    assert [store.name for store in wirelog.data.glob("*.sqlite")] == ["log.sqlite"]
    with wirelog.log() as log:
        assert not log.check().damage
        assert sum(bucket.total for bucket in log.histogram(Query(), 1).buckets) == 4


def test_a_store_that_lacks_a_table_is_set_aside(wirelog):
    wirelog.recorded()
    with closing(sqlite3.connect(wirelog.data / "log.sqlite")) as db:
        db.execute("DROP TABLE payloads")
    after = wirelog.send()
    for _ in range(2):
        wirelog.recorder.round()
    assert problems(wirelog) == ["store-damaged"]
    assert wirelog.ids() == [after]


@pytest.mark.parametrize("mishap", [overwrite, os.unlink, lambda store: os.truncate(store, 0)])
def test_a_lost_store_becomes_a_gap_and_recording_goes_on(wirelog, mishap):
    lost = wirelog.send()
    wirelog.relay.tick()
    wirelog.record()
    mishap(wirelog.data / "log.sqlite")
    after = wirelog.send()
    wirelog.record()
    assert problems(wirelog) in (["store-damaged"], ["store-missing"])
    wirelog.record()
    assert after in wirelog.ids()
    assert lost not in wirelog.ids()
    assert gaps(wirelog) == [("store-lost", None)]
    assert len(list(wirelog.data.glob("damaged-*.sqlite"))) == (mishap is overwrite)


def test_a_restored_backup_shows_what_came_after_it_as_a_gap(tmp_path):
    data, backup = tmp_path / "data", tmp_path / "backup.sqlite"
    with Wirelog(data) as wirelog:
        saved = wirelog.send()
        with wirelog.log() as log:
            log.back_up(backup)
        unsaved = wirelog.recorded()
    shutil.copy(backup, data / "log.sqlite")
    with Wirelog(data) as wirelog:
        assert wirelog.ids() == [saved]
        lost = wirelog.coverage().gaps[0]
    assert lost.reason == "store-lost"
    assert lost.since <= unsaved.started_at <= lost.until


def test_exchanges_that_the_spool_dropped_are_a_counted_gap(wirelog):
    wirelog.relay._max_size = 0
    for _ in range(3):
        wirelog.send()
    assert problems(wirelog) == ["spool-full"]
    wirelog.relay._max_size = 2**30
    wirelog.relay.tick()
    assert wirelog.recorded().id.endswith("-4")
    assert gaps(wirelog) == [("spool-full", 3)]


def test_the_time_between_two_sidecars_is_a_gap_of_the_windows_that_touch_it(tmp_path):
    for _ in range(2):
        with Wirelog(tmp_path) as wirelog:
            last = wirelog.recorded()
    assert gaps(wirelog) == [("not-running", None)]
    assert wirelog.coverage(since=last.started_at).gaps == ()
    assert wirelog.coverage(since=datetime.now(UTC)).since is None
    assert wirelog.coverage().warnings == ("the sidecar is not running",)


def test_a_recorder_that_is_behind_claims_no_more_than_it_has_read(wirelog, monkeypatch):
    monkeypatch.setattr(session, "BATCH_SECONDS", 0)
    wirelog.send()
    unread_since = datetime.now(UTC)
    wirelog.send()
    wirelog.relay.tick()
    wirelog.recorder.round()
    with LocalClient(wirelog.data) as log:
        assert log.coverage(None, None).until < unread_since


def test_a_recorder_that_is_silent_or_gone_is_reported(wirelog):
    wirelog.record()
    os.utime(wirelog.data / recorder_lock.FILE_NAME, (0, 0))
    assert problems(wirelog) == ["recorder-stalled"]
    wirelog.lock.close()
    assert problems(wirelog) == ["no-recorder"]
    wirelog.lock = recorder_lock.RecorderLock(wirelog.data)


@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.slow)])
def test_killing_the_recorder_at_work_loses_and_doubles_nothing(wirelog, kills):
    wirelog.record()
    wirelog.recorder.close()
    wirelog.lock.close()
    command = [sys.executable, "-m", "dgxlens.recorder", "--data", wirelog.data]
    chance, sent = random.Random(0), []
    for kill in range(kills):
        with subprocess.Popen(command) as recorder:
            try:
                wait_until(
                    lambda: recorder_lock.health(wirelog.data).recorder_alive, "the recorder"
                )
                give_up = time.monotonic() + chance.uniform(0.05, 0.5)
                while time.monotonic() < give_up:
                    sent += wirelog.converse(f"Job {kill}.{len(sent)}", 5)
                    time.sleep(0.005)
            finally:
                recorder.send_signal(signal.SIGKILL)
    subprocess.run([*command, "--once"], check=True)
    wirelog.lock = recorder_lock.RecorderLock(wirelog.data)
    assert wirelog.ids() == [name for name, _, _ in sent]
    assert gaps(wirelog) == []
    with Log(wirelog.data) as log:
        assert sent == [(n, log.body(n, "request"), log.body(n, "response")) for n, _, _ in sent]
        assert counted(log) == len(sent)
