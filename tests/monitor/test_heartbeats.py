"""A job's states, under a clock that the test sets."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from dgxlens import spool
from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.monitor.heartbeats import heartbeats, take_ping
from dgxlens.records.heartbeat import Ping, Signal
from tests.monitor.budgeting import give_budget
from tests.web.scraping import Scrape

MIDNIGHT = datetime(2026, 3, 28, tzinfo=UTC)  # the day before Europe's clocks go forward
HOURLY = "every: 1h, grace: 5m"


class Job:
    """Declared at midnight. Times are minutes after that."""

    def __init__(self, data, settings, at=0):
        self.data = data
        file = give_budget(data, f"jobs: {{job: {{{settings}}}}}")
        for written in (file, data / "whereabouts.json"):
            os.utime(written, (self._at(at).timestamp(),) * 2)

    def ping(self, at, signal="success", run=""):
        take_ping(DataDir(self.data), "job", Ping(signal=Signal(signal), run=run), self._at(at))
        return self

    def at(self, minutes):
        return heartbeats(DataDir(self.data), self._at(minutes))[0]

    def states(self, *minutes):
        return " ".join(self.at(each).state for each in minutes)

    def _at(self, minutes):
        return MIDNIGHT + timedelta(minutes=minutes)


@pytest.fixture
def job(tmp_path):
    return lambda *arguments, **options: Job(tmp_path / "data", *arguments, **options)


def test_a_job_that_never_runs_is_overdue_from_when_it_was_declared(job):
    assert job(HOURLY).states(66, 64) == "never waiting"


def test_a_restart_does_not_give_a_job_more_time_and_a_new_schedule_does(job):
    job(HOURLY).at(1)
    assert job(HOURLY, at=60).states(66) == "never"
    assert job("every: 30m", at=70).states(71, 104, 106) == "waiting waiting never"


def test_an_interval_counts_from_the_last_beat(job):
    assert job(HOURLY).ping(30).states(31, 94, 96) == "ok ok missed"


def test_a_failure_stands_until_a_run_ends_well(job):
    failed = job(HOURLY).ping(10, "failure")
    assert failed.states(11) == failed.ping(20, "start").states(21) == "failed"
    assert failed.ping(22).states(23) == "ok"


def test_a_run_overruns_at_its_limit_and_counts_once_however_it_ends(job):
    slow = job(f"{HOURLY}, longest: 10m").ping(0, "start", "a")
    assert slow.states(9, 11, 500) == "ok overrun overrun"
    assert slow.ping(20, "failure", "a").states(21) == "overrun"
    assert slow.ping(30, "start", "b").ping(45, "success", "b").states(46) == "ok"
    assert slow.at(46).runs == {"success": 0, "failure": 0, "overrun": 2}


def test_with_no_limit_a_run_must_end_before_the_next_is_overdue(job):
    assert job(HOURLY).ping(0, "start").states(64, 66) == "ok overrun"


def test_a_run_within_its_limit_is_not_missed_though_the_next_is_due(job):
    assert job(f"{HOURLY}, longest: 3h").ping(0, "start").states(170) == "ok"


def test_a_job_that_keeps_starting_and_never_ends_is_not_healthy(job):
    looping = job(f"{HOURLY}, longest: 10m")
    for minute in range(0, 40, 4):
        looping.ping(minute, "start")
    assert looping.states(37) == "overrun"


def test_a_ping_that_is_sent_twice_or_arrives_late_changes_nothing(job):
    twice = job(HOURLY).ping(1, "success", "a").ping(2, "start", "a").ping(3, "success", "a")
    assert (twice.at(4).runs["success"], twice.at(4).running_since) == (1, None)


def test_a_run_whose_end_was_lost_is_given_up_when_the_next_ends(job):
    lost = job(f"{HOURLY}, longest: 10m").ping(0, "start", "a")
    assert lost.ping(60, "start", "b").ping(61, "success", "b").states(62) == "ok"
    assert lost.at(62).runs == {"success": 1, "failure": 0, "overrun": 1}


def test_a_cron_line_follows_its_zone_through_the_hour_that_does_not_exist(job):
    nightly = job("cron: 30 2 * * *, zone: Europe/Berlin").ping(90)
    assert nightly.at(91).due_at == datetime(2026, 3, 29, 1, 0, tzinfo=UTC)
    assert nightly.ping(25 * 60).at(25 * 60).due_at == datetime(2026, 3, 30, 0, 30, tzinfo=UTC)


def test_a_clock_that_is_a_little_ahead_does_not_miss_its_slot(job):
    assert job("cron: 0 * * * *").ping(59.9).states(70, 126) == "ok missed"


def test_a_run_that_ends_just_before_the_next_slot_does_not_stand_for_it(job):
    assert job("cron: 0 * * * *").ping(0, "start").ping(59.9).states(66) == "missed"


def test_an_agents_traffic_is_its_beat_unless_it_was_turned_away(wirelog):
    def state(hours):
        wirelog.record()
        return heartbeats(DataDir(wirelog.data), datetime.now(UTC) + timedelta(hours=hours))[
            0
        ].state

    give_budget(wirelog.data, "jobs: {inbox: {every: 1h, agent: mail}}")
    wirelog.send(agent="another")
    wirelog.send(agent="mail", status=401, ending=spool.Ending.REFUSED)
    assert (state(0), state(2)) == ("waiting", "never")
    wirelog.send(agent="mail", started_at=time.time())
    assert (state(0), state(2)) == ("ok", "missed")


def test_a_damaged_history_is_named_and_costs_only_its_own_job(wirelog):
    give_budget(wirelog.data, "jobs: {one: {every: 1h}, two: {every: 1h}}")
    heartbeats(DataDir(wirelog.data))
    (wirelog.data / "heartbeats/one.json").write_text("{")
    with pytest.raises(UserError, match=r"one\.json.*Mend it"):
        heartbeats(DataDir(wirelog.data))
    scrape = Scrape(wirelog)
    assert scrape.by("heartbeat_state", "name") == {"two": 1}
    assert set(scrape.by("metrics_source_failed", "source").values()) == {0}
