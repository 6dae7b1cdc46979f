"""A cold or slow server is not a broken one."""

import threading
import time
from types import SimpleNamespace

import pytest

from dgxlens.records import Exchange, Usage
from dgxlens.records.verdict import Result
from dgxlens.verify import pace
from dgxlens.verify.pace import Pace
from tests.verify.servers import Said, after_tool, sound, streams, verdict_on

DENSE_ON_A_SPARK = 4.4  # tokens a second


@pytest.mark.parametrize(
    "is_new",
    [lambda _: True, lambda body: "response_format" in body, lambda body: len(str(body)) > 10_000],
    ids=["request", "grammar", "long prompt"],
)
def test_an_engine_may_compile_for_longer_than_a_reply_may_take(is_new):
    engine, compiled = threading.Lock(), threading.Event()

    def cold(body):
        with engine:
            if is_new(body) and not compiled.is_set():
                time.sleep(2.1)
                compiled.set()
        return sound(body)

    verdict = verdict_on(cold, timeout=2)
    assert {(probe.result, probe.tries) for probe in verdict.probes} == {(Result.PASS, 1)}


def slow(body):
    """Each warm-up reply shows the pace, and one needed reply is long."""
    is_long = after_tool(body) and not (streams(body) or sound(body).calls)
    time.sleep(0.6 if is_long and "chat_template_kwargs" not in body else 0.02)
    said = sound(body)
    return Said(said.content, said.reasoning, said.calls, tokens=10)


def test_a_slow_server_gets_longer_unless_the_user_set_the_limit(monkeypatch):
    monkeypatch.setattr(pace, "REPLY_SECONDS", 0.5)
    assert verdict_on(slow).result is Result.PASS
    assert verdict_on(slow, timeout=0.5).result is Result.INCONCLUSIVE


def test_a_stream_is_silent_for_as_long_as_a_hidden_thought_lasts():
    def hides(body):
        time.sleep(0.8 * (streams(body) and "response_format" in body))
        return sound(body | {"chat_template_kwargs": {}})

    assert verdict_on(hides, request={"include_reasoning": False}, timeout=2).result is Result.PASS


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pace, "time", clock)
    return clock


def at(speed, *, gently=False):
    measured = Pace(None, gently=gently)
    measured.note(Exchange(usage=Usage(completion=220), chunks=((round(220_000 / speed), 900),)))
    return measured


@pytest.mark.parametrize(
    ("speed", "gently", "reply", "minutes"),
    [
        (50, False, 180, 15),
        (50, True, 180, 60),
        (DENSE_ON_A_SPARK, False, 465, 45),
        (DENSE_ON_A_SPARK, True, 465, 110),
        (0.1, False, 3000, 50),
    ],
)
def test_the_limits_follow_the_speed(clock, speed, gently, reply, minutes):
    measured = at(speed, gently=gently)
    assert round(measured.seconds_for(1024)) == reply
    clock.now = minutes * 60
    assert not measured.is_out_of_time()
    clock.now += 60
    assert measured.is_out_of_time()


def test_the_last_reply_ends_within_the_hour_that_a_rollout_waits(clock):
    measured = at(0.1)
    clock.now = 50 * 60
    assert clock.now + measured.seconds_for(4096) < 3600


def test_the_warm_up_takes_none_of_the_probes_time(clock):
    measured = at(50)
    clock.now = 8 * 60
    measured.warmed_up()
    clock.now += 15 * 60
    assert not measured.is_out_of_time()
