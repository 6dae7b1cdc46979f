"""How a reply ends: token-flood, truncated, empty-answer, stream-broken and stalled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from dgxlens.detect import Context, findings_in
from dgxlens.detect.kinds.token_flood import loop_ending
from dgxlens.records import Api, Body, Outcome, Usage
from tests.detect.exchanges import call, exchange_of, kinds_in, kinds_of

PARAGRAPH = " ".join(f"Step {step} did not help, so I will think it over." for step in range(9))
FLOODS = {
    "a token": "!" * 1200,
    "a word": "the " * 400,
    "a sentence": "I will check that again. " * 60,
    "a paragraph": f"{PARAGRAPH}\n\n" * 30,
    "white space": '{"a":' + " \n\t\n  " * 200,
    "chinese": "我再想一想。" * 200,
}
TABLE = "| disk | use |\n|---|---|\n"


def with_reply(exchange, **changes):
    return replace(exchange, reply=replace(exchange.reply, **changes))


@pytest.mark.parametrize("finish", ["length", "stop", None])
@pytest.mark.parametrize("field", ["content", "reasoning"])
@pytest.mark.parametrize("flood", FLOODS.values(), ids=FLOODS)
def test_a_flood_is_found_however_it_ends(flood, field, finish):
    exchange = exchange_of(**{field: f"Well, so:{flood}"}, finish_reason=finish)
    (finding,) = findings_in(exchange, kinds=["token-flood"])
    assert finding.evidence.field == field
    assert finding.evidence.offset < 20


def test_a_flood_is_found_in_a_call_and_in_a_raw_completion():
    endless = call('{"command": "' + "ls; " * 400)
    assert "token-flood" in kinds_in(calls=(endless,), finish_reason="length")
    assert kinds_in("!" * 300, api=Api.COMPLETIONS, finish_reason="length") == ["token-flood"]


@pytest.mark.parametrize(
    "reply",
    [
        TABLE + "".join(f"| sd{n} | 0% |\n" for n in range(3000)),
        TABLE + "| none | 0% |\n" * 500,
        "id,n\n" + "".join(f"{n},0,0,0,0,0,0,0,0,0,0,0,0,0,0,0\n" for n in range(900)),
        "Title\n" + "=" * 300,
        "[" + "0, " * 5000 + "0]",
        "Na na na, hey hey, goodbye\n" * 12,
        "A" * 5000 + " is the padding of that file.",
    ],
    ids=lambda reply: reply[:40],
)
@pytest.mark.parametrize("finish", ["stop", None])
def test_what_repeats_for_a_reason_is_no_flood(reply, finish):
    assert kinds_of(exchange_of(reply, finish_reason=finish), kinds=["token-flood"]) == []


def test_a_row_that_comes_until_the_limit_is_a_flood():
    assert "token-flood" in kinds_in(TABLE + "| none | 0% |\n" * 500, finish_reason="length")


def test_repeats_that_were_asked_for_are_fine():
    history = [("user", "Write 'I will be good.' 200 times")]
    assert kinds_in("I will be good.\n" * 200, history=history) == []
    assert kinds_in("!" * 2000, history=history) == ["token-flood"]
    assert kinds_in("!" * 2000, settings={"ignore_eos": True}) == []


@given(st.text("ab ", max_size=30), st.text("ab ", min_size=1, max_size=40), st.integers(30, 60))
def test_a_loop_is_found_from_its_start_or_earlier(before, unit, times):
    text = before + unit * times
    loop = loop_ending(text)
    assert loop.start <= len(before)
    assert (loop.unit * (loop.repeats + 1)).startswith(text[loop.start :])


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens", "max_output_tokens"])
def test_a_cut_reply_is_truncated_unless_it_is_a_probe(name):
    assert kinds_in("It is", finish_reason="length", settings={name: 8}) == ["truncated"]
    assert kinds_in("It", finish_reason="length", settings={name: 1}) == []
    assert kinds_in("", settings={name: 1}) == []


@pytest.mark.parametrize(("used", "kinds"), [(64, ["truncated"]), (63, [])])
def test_a_call_that_took_the_last_token_was_cut_whatever_the_server_says(used, kinds):
    exchange = exchange_of(calls=(call(),), settings={"max_tokens": 64})
    assert kinds_of(with_reply(exchange, usage=Usage(completion=used))) == kinds


def test_an_empty_reply_is_fine_if_it_was_filtered_or_is_of_another_form():
    assert kinds_in(" \n") == ["empty-answer"]
    assert kinds_in(finish_reason="content_filter") == []
    assert kinds_in(settings={"audio": {"voice": "alloy"}}) == []
    assert kinds_in(api=Api.RESPONSES, tools=("local_shell",)) == []


CUT = with_reply(exchange_of("It is", finish_reason=None), cut_short=True)


@pytest.mark.parametrize(
    ("exchange", "fault"),
    [
        (replace(CUT, outcome=Outcome.INTERRUPTED), "was cut short"),
        (replace(CUT, outcome=Outcome.INTERRUPTED, reply=None), "was cut short"),
        (with_reply(CUT, error="EngineDeadError"), "holds an error event"),
        (with_reply(CUT, choices=(), cut_short=False), "has no finish_reason"),
        (exchange_of("It is", finish_reason="abort"), "was aborted by the server"),
        (with_reply(exchange_of("Up."), unreadable_events=1), "holds events that cannot be read"),
    ],
)
def test_it_says_how_a_stream_broke(exchange, fault):
    assert [finding.message for finding in findings_in(exchange)] == [f"The stream {fault}."]


@pytest.mark.parametrize(
    "exchange",
    [
        replace(CUT, outcome=Outcome.ABANDONED),
        replace(CUT, reply=None, status=500, outcome=Outcome.FAILED),
        replace(CUT, reply=None, response_body=Body(omitted="bodies-off")),
        with_reply(exchange_of("No last event."), cut_short=True),
    ],
)
def test_a_stream_that_the_client_left_or_that_is_out_of_sight_is_not_broken(exchange):
    assert findings_in(exchange) == []


def timed(*seconds, until=None, prompt_bytes=100):
    """A stream whose tokens came at these times, and which is still open `until`."""
    return replace(
        with_reply(exchange_of("Up."), cut_short=until is not None),
        chunks=((0, 1), *((second * 1000, 1) for second in seconds)),
        first_token_ms=seconds[0] * 1000,
        duration_ms=(until or seconds[-1]) * 1000,
        request_body=Body(size=prompt_bytes),
    )


@pytest.mark.parametrize(
    ("exchange", "messages"),
    [
        (timed(61, 62), ["No first token came for 61 s."]),
        (timed(1, 2, 70), ["No next token came for 68 s."]),
        (timed(1, 2, until=70), ["No next token came for 68 s."]),
        (timed(59, 110, 160), []),
        (timed(100, 101, prompt_bytes=400_000), []),
    ],
)
def test_a_stall_is_one_silence_past_the_limit(exchange, messages):
    assert [finding.message for finding in findings_in(exchange, kinds=["stalled"])] == messages


def test_the_limit_can_be_set():
    assert kinds_of(timed(1, 7), context=Context(stall_seconds=5)) == ["stalled"]


@pytest.mark.parametrize(
    ("question", "kinds"),
    [
        ("Do not repeat yourself. Say hello.", ["token-flood"]),
        ("Say hello without repeating it many times.", ["token-flood"]),
        ("Say hello 3 times.", ["token-flood"]),
        ("Repeat hello 1,000 times. Don't repeat the question.", []),
        ("Do not stop repeating hello.", []),
    ],
)
def test_repeats_that_were_forbidden_or_far_outnumber_the_wish_are_a_flood(question, kinds):
    assert kinds_in("hello " * 900, history=[("user", question)]) == kinds
