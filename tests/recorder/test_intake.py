import shutil

import pytest

from dgxlens import detect
from dgxlens.recorder import intake
from dgxlens.recorder.metrics import EXCHANGES, FAULTS
from dgxlens.spool import Ending
from dgxlens.store.counters import Series
from tests.recorder.wirelog import ANSWER, HELLO
from tests.wire.traffic import DONE, EXEC, LEAK, event, events, request, user

STREAM = events("Half full.")
WITH_TOOLS = request(user("Disk?"), tools=[EXEC], model="google/gemma-4-26B-A4B-it")


def fail(*arguments):
    raise RuntimeError("with words from a private prompt")


def faults(wirelog):
    with wirelog.log() as log:
        return {key.label: value for key, value in log.counters().items() if key.metric == FAULTS}


@pytest.mark.parametrize(
    ("ending", "status", "response", "outcome"),
    [
        (Ending.COMPLETE, 200, STREAM, "ok"),
        (Ending.COMPLETE, 200, STREAM[:-1], "ok"),
        (Ending.COMPLETE, 200, events(LEAK), "wrong"),
        (Ending.COMPLETE, 200, STREAM[:2], "interrupted"),
        (Ending.COMPLETE, 200, [*STREAM[:2], event({"error": "dead"}), DONE], "interrupted"),
        (Ending.COMPLETE, 400, b'{"error": "bad"}', "failed"),
        (Ending.COMPLETE, 502, b"<html>", "failed"),
        (Ending.CLIENT_LEFT, 200, STREAM, "ok"),
        (Ending.CLIENT_LEFT, 200, STREAM[:-1], "abandoned"),
        (Ending.CLIENT_LEFT, 200, ANSWER[:-5], "abandoned"),
        (Ending.CLIENT_LEFT, None, b"", "abandoned"),
        (Ending.RELAY_STOPPED, 200, STREAM, "ok"),
        (Ending.RELAY_STOPPED, 200, STREAM[:2], "interrupted"),
        (Ending.UPSTREAM_BROKE, 200, STREAM[:2], "interrupted"),
        (Ending.NO_REPLY, 502, b'{"error": "down"}', "failed"),
        (Ending.REFUSED, 401, b'{"error": "no key"}', "refused"),
    ],
)
def test_the_outcome_follows_from_how_it_ended(wirelog, ending, status, response, outcome):
    exchange = wirelog.recorded(WITH_TOOLS, response, status=status, ending=ending)
    assert (exchange.status, exchange.outcome) == (status, outcome)


def test_a_finding_is_kept_with_its_evidence_and_the_deployment_of_its_time(wirelog):
    leaked = wirelog.send(WITH_TOOLS, events(LEAK), deployment={"release": "0.19.0"})
    mended = wirelog.recorded(WITH_TOOLS, STREAM, deployment={"release": "0.31.0"})
    with wirelog.log() as log:
        leaked = log.exchange(leaked)
    assert [(each.kind, each.evidence.text) for each in leaked.findings[:1]] == [
        ("tool-call-leaked", LEAK)
    ]
    assert (leaked.deployment.release, mended.deployment.release) == ("0.19.0", "0.31.0")


def test_a_deployment_file_that_makes_no_sense_costs_no_exchange(wirelog):
    assert wirelog.recorded(deployment={"release": [1]}).deployment is None


def test_chunks_keep_their_sizes_and_times(wirelog):
    times, sizes = zip(*wirelog.recorded(response=STREAM).chunks, strict=True)
    assert list(sizes) == list(map(len, STREAM))
    assert list(times) == sorted(times)


def test_what_cannot_be_decoded_is_stored_whole(wirelog):
    exchange = wirelog.recorded(b"\xff\x00{", b"\x1f\x8b", target="/v1/chat/completions?a=b")
    assert (exchange.path, exchange.query) == ("/v1/chat/completions", "a=b")
    assert exchange.request_body.undecoded
    with wirelog.log() as log:
        assert log.body(exchange.id, "request") == b"\xff\x00{"


def test_bodies_that_are_switched_off_are_marked(wirelog):
    exchange = wirelog.recorded(bodies=False, agent="quiet")
    assert exchange.request_body.omitted == f"bodies-off: 0 of {len(HELLO)} bytes are stored"
    assert (exchange.agent, exchange.outcome, exchange.reply) == ("quiet", "unjudged", None)


def test_a_detector_that_throws_costs_only_its_finding(wirelog, monkeypatch, caplog):
    monkeypatch.setattr(detect.kinds.reasoning_leaked, "find", fail)
    exchange = wirelog.recorded(WITH_TOOLS, events(LEAK))
    assert [finding.kind for finding in exchange.findings] == [
        "tool-call-leaked",
        "control-token-leaked",
    ]
    assert faults(wirelog) == {"reasoning-leaked": 1}
    assert "RuntimeError" in caplog.text
    assert "private" not in caplog.text


@pytest.mark.parametrize(("function", "step"), [("decode", "decode"), ("place", "attribute")])
def test_a_step_that_throws_costs_no_exchange(wirelog, monkeypatch, function, step):
    monkeypatch.setattr(intake, function, fail)
    assert wirelog.recorded().reply
    assert faults(wirelog) == {step: 1}


def test_an_exchange_that_cannot_be_stored_leaves_a_gap_and_holds_up_no_other(wirelog, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("dgxlens.store.chains.pack", fail)
        wirelog.send()
        wirelog.record()
    assert [wirelog.send()] == wirelog.ids()
    assert [(gap.reason, gap.lost) for gap in wirelog.coverage().gaps] == [("recorder-fault", 1)]


def test_reading_the_spool_twice_stores_and_counts_once(wirelog, tmp_path):
    name = wirelog.send(agent="a")
    shutil.copytree(wirelog.data / "spool", tmp_path / "unread")
    wirelog.record()
    for segment in (tmp_path / "unread").iterdir():
        (wirelog.data / "spool" / segment.name).write_bytes(segment.read_bytes())
    wirelog.restart_recorder()
    assert wirelog.ids() == [name]
    with wirelog.log() as log:
        assert log.counters()[Series(EXCHANGES, "a", "gemma", "ok")] == 1


def test_an_exchange_that_keeps_killing_the_recorder_is_stored_undecoded(wirelog, monkeypatch):
    def die(*arguments):
        raise KeyboardInterrupt  # which nothing catches, as nothing catches the kernel's kill

    name = wirelog.send(request(user("x" * 2**20)))
    monkeypatch.setattr(intake, "decode", die)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            wirelog.record()
        assert wirelog.lock.acquire()
        wirelog.restart_recorder()
    assert wirelog.ids() == [name]
