"""Floods and stalls in exchanges that are still open."""

import time

import pytest

from dgxlens import spool
from dgxlens.recorder import watch
from dgxlens.recorder.loop import Recorder
from dgxlens.recorder.metrics import EXCHANGES, FAULTS, FINDINGS
from tests.recorder.wirelog import FOR_EVER
from tests.sidecar.running import wait_until
from tests.wire import traffic

ASKED = traffic.request(traffic.user("How full is the disk?"), stream=True)
PROSE = traffic.events(" ".join(f"Disk {number} is half full." for number in range(300)))[:-2]
PADDING = [traffic.chunk({"content": "<pad>"})] * 300
END = [traffic.chunk({}, "length"), traffic.DONE]


@pytest.fixture(autouse=True)
def without_pauses(monkeypatch):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0)
    monkeypatch.setattr(watch, "CPU_SHARE", float("inf"))


def begin(wirelog, *events, ago=0):
    headers = [("X-Dgxlens-Agent", "ops"), ("Content-Length", str(len(ASKED)))]
    fields = {"address": "10.0.0.7", "method": "POST", "target": traffic.CHAT, "headers": headers}
    tap = wirelog.relay.begin(spool.Start(started_at=time.time() - ago, **fields))
    tap.request_piece(ASKED)
    if events:
        tap.reply(200, [])
    go_on(wirelog, tap, events)
    return tap


def go_on(wirelog, tap, events):
    for event in events:
        tap.response_piece(event)
    wirelog.relay.tick()


def listed(wirelog):
    wirelog.relay.tick()
    return [(entry.open, [each.kind for each in entry.findings]) for entry in wirelog.entries()]


def counted(wirelog, metric):
    with wirelog.log() as log:
        return {series.label: n for series, n in log.counters().items() if series.metric == metric}


def test_a_flood_is_listed_while_open_and_replaced_at_its_end(wirelog):
    tap = begin(wirelog, *PROSE)
    assert listed(wirelog) == []
    go_on(wirelog, tap, PADDING)
    assert listed(wirelog) == [(True, ["token-flood"])]
    assert (counted(wirelog, FINDINGS), counted(wirelog, EXCHANGES)) == ({"token-flood": 1}, {})
    (early,) = wirelog.entries(agent="ops", outcome="wrong")

    go_on(wirelog, tap, END)
    tap.end(spool.Ending.COMPLETE)
    assert listed(wirelog) == [(False, ["token-flood", "control-token-leaked", "truncated"])]
    assert (counted(wirelog, FINDINGS)["token-flood"], counted(wirelog, EXCHANGES)["wrong"]) == (
        1,
        1,
    )
    with wirelog.log() as log:
        assert log.body(early.id, "response") == b"".join([*PROSE, *PADDING, *END])
        assert log.check().damage == []


def test_a_repetition_that_turns_out_to_end_is_withdrawn(wirelog):
    tap = begin(wirelog, *[traffic.chunk({"content": "0, "})] * 400)
    assert listed(wirelog) == [(True, ["token-flood"])]
    go_on(wirelog, tap, traffic.events("and that is all."))
    tap.end(spool.Ending.COMPLETE)
    assert listed(wirelog) == [(False, [])]
    assert wirelog.entries()[0].outcome == "ok"


def test_one_flood_is_found_among_many_sound_streams(wirelog):
    for events in [PROSE] * 10 + [PADDING] + [PROSE] * 10:
        begin(wirelog, *events)
    assert wait_until(lambda: listed(wirelog)) == [(True, ["token-flood"])]


@pytest.mark.parametrize(
    "events", [(), PROSE[:1], [b": ping\n\n"]], ids=["no status", "role", "ping"]
)
def test_no_first_token_is_a_stall_once_the_limit_has_passed(wirelog, events):
    begin(wirelog, *events, ago=5)
    assert listed(wirelog) == []
    begin(wirelog, *events, ago=70)
    assert wait_until(lambda: listed(wirelog)) == [(True, ["stalled"])]


def test_no_next_token_is_a_stall_and_stays_one_when_the_client_gives_up(wirelog):
    wirelog.recorder = Recorder(wirelog.data, FOR_EVER, wirelog.lock, stall_seconds=0.3)
    tap = begin(wirelog, *PROSE[:5])
    assert wait_until(lambda: listed(wirelog)) == [(True, ["stalled"])]
    time.sleep(0.05)
    tap.end(spool.Ending.CLIENT_LEFT)
    assert listed(wirelog) == [(False, ["stalled"])]
    assert wirelog.entries()[0].outcome == "abandoned"


def test_a_new_recorder_does_not_count_an_open_flood_again(wirelog):
    begin(wirelog, *PADDING)
    assert listed(wirelog) == [(True, ["token-flood"])]
    wirelog.restart_recorder()
    assert listed(wirelog) == [(True, ["token-flood"])]
    assert counted(wirelog, FINDINGS) == {"token-flood": 1}


def test_an_exchange_whose_end_went_with_the_spool_is_closed(wirelog):
    begin(wirelog, *PADDING)
    assert listed(wirelog) == [(True, ["token-flood"])]
    for segment in wirelog.data.glob("spool/*.segment"):
        segment.unlink()
    wirelog.restart_recorder()
    assert [(entry.open, entry.outcome) for entry in wirelog.entries()] == [(False, "interrupted")]


def test_a_look_that_raises_is_counted_and_recording_goes_on(wirelog, monkeypatch):
    monkeypatch.setattr(watch, "loop_ending", lambda _: 1 / 0)
    begin(wirelog, *PADDING)
    assert listed(wirelog) == []
    assert wirelog.recorded().outcome == "ok"
    assert counted(wirelog, FAULTS) == {"watch": 1}
