import shutil
import time
from datetime import UTC, datetime

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from dgxlens import spool
from dgxlens.datadir import DataDir
from dgxlens.otlp import exporter, spans
from dgxlens.otlp.health import BEHIND_SECONDS, health
from dgxlens.recorder import watch
from dgxlens.recorder.retention import Retention
from tests.otlp.collector import ACCEPTED, export
from tests.recorder.test_watch import END, PADDING, begin, go_on, listed
from tests.recorder.wirelog import Wirelog

DAY = 86400


def accept(body):
    return ACCEPTED


def test_each_exchange_goes_once_across_batches_and_restarts(wirelog, collector, monkeypatch):
    monkeypatch.setattr(exporter, "BATCH_EXCHANGES", 2)
    sent = []
    for _ in range(2):
        sent += [wirelog.send() for _ in range(5)]
        export(wirelog, collector)
    assert collector.ids == sent
    assert {path for path, _ in collector.requests} == {"/v1/traces"}
    assert (
        health(DataDir(wirelog.data)).bookmark.exported,
        health(DataDir(wirelog.data)).backlog,
    ) == (
        10,
        0,
    )


def test_what_was_recorded_before_it_was_switched_on_stays_home(wirelog, collector):
    wirelog.send(started_at=time.time() - 60)
    since, later = datetime.now(UTC), wirelog.send()
    export(wirelog, collector, since=since)
    assert collector.ids == [later]


@pytest.mark.parametrize(
    "answer",
    [
        (503, {}, b""),
        (500, {}, b""),
        (401, {}, b""),
        (404, {}, b""),
        (400, {}, b"plain HTTP was sent to an HTTPS port"),
        (302, {"Location": "/login"}, b""),
        (200, {"Content-Type": "text/html"}, b"<form>"),
    ],
)
def test_a_receiver_that_takes_nothing_loses_nothing(wirelog, collector, answer):
    sent = [wirelog.send(), wirelog.send()]
    collector.answer = lambda body: answer
    export(wirelog, collector)
    state = health(DataDir(wirelog.data))
    assert (state.healthy, state.backlog, state.bookmark.failures) == (False, 2, 1)
    collector.answer = accept
    export(wirelog, collector)
    assert collector.ids == sent
    assert health(DataDir(wirelog.data)).healthy


@pytest.mark.parametrize(("asked", "pause"), [("90", 90), ("99999999999", 300)])
def test_a_receiver_may_ask_for_a_pause(wirelog, collector, asked, pause):
    wirelog.send()
    collector.answer = lambda body: (429, {"Retry-After": asked}, b"")
    assert export(wirelog, collector) == pause


def test_one_exchange_that_is_refused_costs_only_itself(wirelog, collector):
    sent = [wirelog.send(agent=name) for name in ("a", "b", "too-large", "c", "d")]
    collector.answer = lambda body: (413, {}, b"") if b"too-large" in body else ACCEPTED
    export(wirelog, collector)
    assert collector.ids == sent[:2] + sent[3:]
    assert DataDir(wirelog.data).bookmark.read().skipped == {"refused": 1}


def test_one_that_cannot_be_made_a_span_costs_only_itself(wirelog, collector, monkeypatch):
    sent, real = [wirelog.send(agent=name) for name in "abc"], spans.resource_of
    monkeypatch.setattr(spans, "resource_of", lambda e: 1 / 0 if e.agent == "b" else real(e))
    export(wirelog, collector)
    assert collector.ids == [sent[0], sent[2]]
    assert DataDir(wirelog.data).bookmark.read().skipped == {"unreadable": 1}


def test_spans_that_the_receiver_drops_are_counted_and_not_sent_again(wirelog, collector):
    wirelog.send()
    answer = ExportTraceServiceResponse(partial_success={"rejected_spans": 1})
    collector.answer = lambda body: (200, {}, answer.SerializeToString())
    export(wirelog, collector)
    export(wirelog, collector)
    assert (len(collector.requests), DataDir(wirelog.data).bookmark.read().rejected_spans) == (1, 1)


def test_what_retention_takes_first_is_counted(wirelog, collector):
    export(wirelog, collector)
    for age in (40, 35):
        wirelog.send(started_at=time.time() - age * DAY)
    kept = wirelog.send()
    wirelog.restart_recorder(Retention())
    export(wirelog, collector)
    assert (collector.ids, DataDir(wirelog.data).bookmark.read().skipped) == (
        [kept],
        {"expired": 2},
    )


def test_an_exporter_that_has_died_shows_as_lag(wirelog, collector):
    assert health(DataDir(wirelog.data)) is None
    export(wirelog, collector)
    wirelog.recorded(started_at=time.time() - BEHIND_SECONDS - 1)
    assert health(DataDir(wirelog.data)).lag_seconds > BEHIND_SECONDS
    assert not health(DataDir(wirelog.data)).healthy


@pytest.mark.parametrize("end_is_lost", [False, True])
def test_an_exchange_that_is_listed_while_open_goes_once_at_its_end(
    wirelog, collector, end_is_lost, monkeypatch
):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0)
    monkeypatch.setattr(watch, "CPU_SHARE", float("inf"))
    tap = begin(wirelog, *PADDING)
    assert listed(wirelog) == [(True, ["token-flood"])]
    export(wirelog, collector)
    assert collector.ids == []
    if end_is_lost:
        for segment in wirelog.data.glob("spool/*.segment"):
            segment.unlink()
        wirelog.restart_recorder()
    else:
        go_on(wirelog, tap, END)
        tap.end(spool.Ending.COMPLETE)
    export(wirelog, collector)
    export(wirelog, collector)
    assert collector.ids == wirelog.ids()
    bookmark = DataDir(wirelog.data).bookmark.read()
    assert (bookmark.open_rows, bookmark.skipped) == ([], {})


@pytest.mark.parametrize("later", [1, 5])
def test_a_store_that_begins_anew_is_sent_from_its_start(wirelog, collector, tmp_path, later):
    for _ in range(3):
        wirelog.send()
    export(wirelog, collector)
    with Wirelog(tmp_path / "anew") as anew:
        shutil.copy(wirelog.data / "otlp.json", anew.data)
        sent = [anew.send() for _ in range(later)]
        export(anew, collector)
    assert collector.ids[3:] == sent


def test_a_damaged_bookmark_repeats_spans_under_the_same_ids(wirelog, collector):
    wirelog.send()
    export(wirelog, collector)
    (wirelog.data / "otlp.json").write_text("{")
    export(wirelog, collector)
    first, again = collector.spans
    assert first == again
