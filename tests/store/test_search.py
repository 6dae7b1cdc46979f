import gzip
import json
import shutil
import sqlite3
import tempfile
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgxlens.recorder.retention import Retention
from dgxlens.records import Query
from dgxlens.store import Log, Order, texts
from tests.recorder.wirelog import Wirelog
from tests.store.test_format import restored
from tests.wire.traffic import LEAK, assistant, events, request, system, user, whole

PHRASES = ['commit -m "fix login"', r"C:\Users\ana\new", "東京の請求書", "청구서 café", "two words"]


def calling(text):
    function = {"name": "exec", "arguments": json.dumps({"cmd": text})}
    return {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}


def in_every_place(text):
    result = json.dumps({"content": [{"text": json.dumps({"out": text})}]})
    tool = {"type": "function", "function": {"name": "exec", "description": text}}
    yield {"request": request(user(text))}
    yield {"request": request(user([{"type": "text", "text": text}]))}
    yield {"request": request(user("Go"), calling(text), {"role": "tool", "content": "ok"})}
    yield {"request": request(user("Go"), {"role": "tool", "content": result})}
    yield {"request": request(user("Go"), tools=[tool])}
    yield {"request": json.dumps({"input": [text]}).encode(), "target": "/v1/embeddings"}
    yield {"request": gzip.compress(request(user(text))), "headers": {"Content-Encoding": "gzip"}}
    for reply in (text, calling(text)):
        yield from ({"response": whole(reply)}, {"response": events(reply)})


@pytest.mark.parametrize("phrase", PHRASES)
def test_a_phrase_is_found_as_the_reader_sees_it(wirelog, phrase):
    written = [phrase.upper(), unicodedata.normalize("NFD", phrase), phrase.replace(" ", "\r\n  ")]
    sent = [wirelog.send(**each) for text in written for each in in_every_place(f"So\n{text}.")]
    wirelog.send(request(user(phrase[:-2]), user(phrase[1:])))
    assert wirelog.ids(grep=phrase) == wirelog.ids(grep=f"{phrase} ") == sent


@pytest.mark.parametrize(
    ("written", "typed", "near_miss"),
    [
        ("İstanbul'a", "istanbul'a", "Ístanbul'a"),
        ("in istanbul", "IN İSTANBUL", "in stanbul"),
        ("DİYARBAKIR", "Diyarbak\u0131r", "Diyarbaker"),
        ("Diyarbak\u0131r", "DIYARBAKIR", "Diyarbaker"),
        ("\x1b[1;31mFAILED\x1b[0m test_login", "failed test_login", "FAILED[0m test_login"),
        ("pass\x1b[01;31m\x1b[Kword\x1b(B\x1b[m = C:\\new", "password = C:\\new", "pass\x1bword"),
        ("\x1b[1;31mFAILED", "[1;31mfailed", "\x1b[1;32mFAILED"),
    ],
)
def test_neither_a_turkish_i_nor_a_colour_hides_a_phrase(wirelog, local, written, typed, near_miss):
    sent = [wirelog.send(**each) for each in in_every_place(f"So {written}.")]
    other = wirelog.send(request(user(f"So {near_miss}.")))
    assert wirelog.ids(grep=typed) == sent
    wirelog.stop()
    assert local("erase", "--grep", typed, "--yes").status == 0
    assert wirelog.ids() == [other]


def test_an_edit_among_many_colours_is_found(wirelog):
    def rainbow(state):
        return "".join(f"\x1b[38;2;200;100;50m{each}" for each in f"the nightly build has {state}")

    _, edited = (
        wirelog.send(request(system(rainbow(state)), user("Well?")), agent="a")
        for state in ("passed", "failed")
    )
    assert wirelog.ids(grep="the nightly build has failed") == [edited]


words = st.text('abnrtu0 \n\t\\"é東😀role:{', min_size=1, max_size=24)


@settings(max_examples=25)
@given(st.lists(st.tuples(words, words, words, st.booleans()), min_size=1, max_size=5), st.data())
def test_any_phrase_of_any_turn_is_found_in_every_turn_that_has_it(turns, data):
    with tempfile.TemporaryDirectory() as folder, Wirelog(Path(folder)) as wirelog:
        history, shown = [], {}
        for clock, question, reply, trims in turns:
            history = [*history[2 * trims :], user(question)]
            messages = [system(f"{'Be kind. ' * 40}{clock}{'Be brief. ' * 40}"), *history]
            name = wirelog.send(request(*messages), events(reply), agent="a")
            shown[name] = [reply, *(message["content"] for message in messages)]
            history.append(assistant(reply))
        for text in {text for each in shown.values() for text in each}:
            start = data.draw(st.integers(0, len(text) - 1)) if len(text) < 100 else 350
            phrase = text[start : start + data.draw(st.integers(1, 40))]
            having = {name for name in shown if any(phrase in each for each in shown[name])}
            assert having <= set(wirelog.ids(grep=phrase))


@pytest.fixture
def read(monkeypatch):
    """The paths of the exchanges that searches have had to read."""
    paths, is_in = [], texts.Phrase.is_in
    monkeypatch.setattr(texts.Phrase, "is_in", lambda *a: paths.append(a[1]) or is_in(*a))
    return paths


def test_a_rare_phrase_is_found_without_reading_the_log(wirelog, read):
    for number in range(30):
        wirelog.converse(f"Job {number}", 3)
    sent = [name for name, _, _ in wirelog.converse("The okapi has escaped", 3)]
    assert wirelog.ids(grep="okapi has escaped") == sent
    assert len(read) < 6


def test_what_a_removed_turn_had_brought_is_still_found_in_later_ones(wirelog, read):
    first, *later = (name for name, _, _ in wirelog.converse("The okapi has escaped", 3))
    wirelog.record()
    with closing(sqlite3.connect(wirelog.data / "log.sqlite")) as db:
        with db:
            db.execute("UPDATE exchanges SET pinned = 1 WHERE number > 1")
        wirelog.restart_recorder(Retention(max_size=1))
        assert wirelog.ids(grep="okapi has escaped") == later
        signed = db.execute("SELECT exchange FROM signatures WHERE bits IS NOT NULL").fetchall()
    assert signed == [(2,), (3,)]
    assert first not in wirelog.ids()


def test_an_older_store_is_searched_at_once_and_indexed_as_it_records(tmp_path, read):
    path = restored(2, tmp_path / "data")
    shutil.copytree(path.parent, tmp_path / "old")
    with Wirelog(tmp_path / "data") as wirelog:
        wirelog.recorded()
        while wirelog.recorder._session._indexing:
            wirelog.record()
        assert wirelog.ids(grep="okapi has escaped") == read == []
        found = wirelog.ids(grep="weigh the request")
        wirelog.data = tmp_path / "old"
        assert len(found) > 10
        assert wirelog.ids(grep="weigh the request") == found
        wirelog.data = tmp_path / "data"


def test_what_a_finding_quotes_is_found_where_the_bodies_are_gone(wirelog, tmp_path):
    leak = wirelog.recorded(response=events(LEAK.replace("df -h", "mail Zebediah"))).id
    with wirelog.log() as log:
        log.back_up(tmp_path / "bare.sqlite", only_bodies_of=[])
    with Log(tmp_path / "bare.sqlite") as bare:
        found, other = (bare.page(Query(grep=it), Order.NEWEST, 9) for it in ("zebediah", "Ada"))
    assert [each.id for each in found.exchanges] == [leak]
    assert (other.exchanges, other.unsearched) == ((), 1)
