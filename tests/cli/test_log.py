import json
import os
import pty
import random
import subprocess
import time

import pytest

from dgxlens.spool import Start
from tests.sidecar.running import DGXLENS
from tests.store.test_format import SAMPLES
from tests.wire.traffic import EXEC, LEAK, events, request, user, whole

DEPLOYMENT = {"release": "0.19.0", "model": "google/gemma-4-26B-A4B-it"}
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e\x7f"
CONTROLS = set(HOSTILE) - set("]0;title[2J31m")


def test_json_lines_have_the_promised_fields(wirelog, local):
    name = wirelog.send(request(tools=[EXEC]), events(LEAK), agent="coder", started_at=86400.5)
    [entry] = local("log", "--format", "json").records
    promised = {
        "id": name,
        "started_at": "1970-01-02T00:00:00.500000Z",
        "host": "spark",
        "server": "http://127.0.0.1:8000",
        "client": "10.0.0.7",
        "agent": "coder",
        "agent_rule": "header",
        "method": "POST",
        "path": "/v1/chat/completions",
        "status": 200,
        "outcome": "wrong",
    }
    assert {field: entry[field] for field in promised} == promised
    assert entry["conversation"]
    assert entry["findings"][0]["kind"] == "tool-call-leaked"


def test_text_fits_a_terminal_and_uses_the_zone_asked_for(wirelog, local):
    name = wirelog.send(request(tools=[EXEC]), events(LEAK), agent="researcher", started_at=0)
    day, _, row = local("log", "--tz", "Asia/Tokyo").out.splitlines()
    assert day == "Thursday 1970-01-01 JST"
    assert row.split()[:5] == ["09:00:00", name, "researcher", "200", "wrong"]
    assert row.endswith("tool-call-leaked")
    assert len(row) <= 80


def test_a_limit_keeps_the_latest_and_says_so(wirelog, local):
    sent = [wirelog.send() for _ in range(600)]
    cut, everything = (local("log", "--format=json", "--limit", limit) for limit in (550, 0))
    assert (cut.ids, everything.ids) == (sent[50:], sent)
    assert "the latest 550" in cut.err
    assert "latest" not in everything.err


def test_the_window_goes_to_standard_error_with_what_it_lacks(wirelog, local):
    wirelog.send(agent="a", started_at=time.time() - 3 * 3600)
    recent = wirelog.send(agent="a")
    wirelog.send(agent="b")
    wirelog.relay.begin(Start(started_at=0, address="", method="GET", target="/", headers=[]))
    wirelog.relay.tick()
    ran = local("log", "--format=json", "--agent", "a", "--since", "2h")
    assert ran.ids == [recent]
    assert "the log covers" in ran.err
    assert "not listed yet: 1 exchange" in ran.err
    assert "earlier part" not in ran.err
    assert "nothing from the earlier part" in local("log", "--since", "yesterday").err
    assert "covers none of this window" in local("log", "--until", "2001-01-01").err


def test_a_kind_that_nothing_looks_for_is_not_reported_as_absent(local):
    mistyped = local("log", "--finding", "tool-cal-leaked")
    assert (mistyped.status, "tool-cal-leaked is no kind" in mistyped.err) == (2, True)
    assert "nothing looks" not in local("log", "--finding", "TOOL_CALL_LEAKED").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["log", "--since", "1h", "--until", "2h"], "Swap them"),
        (["log", "--limit=-1"], "--limit must be"),
        (["log", "--tz", "../../etc/passwd"], "not a time zone"),
        (["log", "--check", "--agent", "a"], "whole log"),
        (["show", "17"], "is not an id"),
        (["show", "0123456789ab-1"], "no exchange has the id"),
        (["erase", "--yes"], "say what to erase"),
    ],
)
def test_a_mistake_is_named(local, words, message):
    ran = local(*words)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_a_folder_without_a_log_is_named_and_left_as_it_was(dgxlens, tmp_path):
    ran = dgxlens("log", "--data", tmp_path)
    assert ran.status == 2
    assert "there is no wire log" in ran.err
    assert list(tmp_path.iterdir()) == []


def test_a_sidecar_that_is_just_starting_is_waited_for(dgxlens, wirelog, monkeypatch):
    name = wirelog.send()
    monkeypatch.setattr(time, "sleep", lambda _: wirelog.record())
    assert dgxlens("log", "--format=json", "--data", wirelog.data).ids == [name]


def test_a_check_exits_1_for_a_damaged_file(wirelog, local):
    body = os.urandom(500)  # no compressor changes it, so it can be found in the file
    name, store = wirelog.send(body), wirelog.data / "log.sqlite"
    wirelog.stop()
    assert local("log", "--check").status == 0
    store.write_bytes(store.read_bytes().replace(body[200:300], bytes(100)))
    ran = local("log", "--check")
    assert ran.status == 1
    assert f"{name} is damaged" in ran.out
    assert local("export").status == 1


def test_damage_anywhere_in_the_file_gives_no_traceback_and_no_wrong_bytes(dgxlens, tmp_path):
    sound, store = (SAMPLES / "v1.sqlite").read_bytes(), tmp_path / "log.sqlite"
    used = [offset for offset, byte in enumerate(sound) if byte]
    store.write_bytes(sound)
    name = dgxlens("log", "--format=json", "--data", store).ids[3]
    body = dgxlens("show", name, "--raw=response", "--data", store).raw
    chance, statuses = random.Random(0), set()
    for _ in range(40):
        damaged = bytearray(sound)
        for offset in chance.sample(used, 10):
            damaged[offset] = chance.randrange(256)
        store.write_bytes(damaged)
        for words in (["log"], ["log", "--check"], ["show", name]):
            statuses.add(dgxlens(*words, "--data", store).status)
        assert dgxlens("show", name, "--raw=response", "--data", store).raw in (body, b"")
    assert statuses == {0, 1, 2}


def test_following_prints_the_past_and_then_each_new_match_once(wirelog):
    before = wirelog.recorded(agent="a").id
    command = [*DGXLENS, "log", "-f", "--agent=a", "--format=json", "--data", wirelog.data]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["id"] == before
            for _ in range(2):
                wirelog.send(agent="b")
                after = wirelog.recorded(agent="a").id
                assert json.loads(follower.stdout.readline())["id"] == after
        finally:
            follower.kill()


def test_show_gives_the_finding_and_the_end_of_the_history(wirelog, local):
    history = [user(f"Message {number}") for number in range(10)]
    name = wirelog.send(request(*history, tools=[EXEC]), events(LEAK), deployment=DEPLOYMENT)
    short, full = local("show", name).out, local("show", name, "--full").out
    for expected in ("Finding tool-call-leaked", LEAK, "vLLM 0.19.0", "Message 9", "4 earlier"):
        assert expected in short
    assert "Message 0" not in short
    assert "Message 0" in full


def test_raw_bodies_are_exact_and_a_missing_one_is_said(wirelog, local):
    body = bytes(range(256))
    name, withheld = wirelog.send(body, [body[:9], body[9:]]), wirelog.send(bodies=False)
    assert [local("show", name, "--raw", side).raw for side in ("request", "response")] == [
        body
    ] * 2
    assert "not the whole request (bodies-off" in local("show", withheld, "--raw", "request").err


@pytest.fixture
def hostile(wirelog):
    call = {"id": HOSTILE, "function": {"name": HOSTILE, "arguments": HOSTILE}}
    said = {"role": HOSTILE, "content": HOSTILE + LEAK, "reasoning": HOSTILE, "tool_calls": [call]}
    return wirelog.recorded(
        request(said, model=HOSTILE, user=f"{HOSTILE}\nforged", tools=[EXEC], **{HOSTILE: HOSTILE}),
        whole(said),
        headers={"X-Odd": HOSTILE},
        target=f"/{HOSTILE}/v1/chat/completions?{HOSTILE}",
    ).id


def test_no_field_can_drive_the_terminal(local, hostile):
    for words in (["log"], ["show", hostile, "--full"], ["export"]):
        for output in ([], ["--format=json"]):
            ran = local(*words, *output)
            assert "title" in ran.out
            assert not CONTROLS & set(ran.out + ran.err)
            assert "\nforged" not in ran.out
    assert local("log", "--format=json").records[0]["model"] == HOSTILE


def test_raw_bytes_are_spelt_out_on_a_terminal(wirelog):
    name = wirelog.recorded(response=b"\x1b[2J\x9b").id
    screen, terminal = pty.openpty()
    command = [*DGXLENS, "show", name, "--raw=response", "--data", wirelog.data]
    subprocess.run(command, stdout=terminal, check=True)
    assert os.read(screen, 100).strip() == rb"\x1b[2J\x9b"
    os.close(screen)
    os.close(terminal)


def test_our_own_exchanges_are_listed_unless_hidden(wirelog, local):
    sent = [wirelog.send(agent=agent) for agent in ("ops", "dgxlens-verify", "dgxlens-replay")]
    every = local("log", "--format=json")
    assert (every.ids, "--hide-own" in every.err) == (sent, True)
    assert local("log", "--format=json", "--hide-own").ids == sent[:1]
    assert local("export", "--hide-own").ids == sent[:1]


def test_a_search_counts_all_its_matches_past_the_limit(wirelog, local):
    for words in ("a pin", "hay", "the pin", "PIN"):
        wirelog.send(request(user(words)))

    ran = local("log", "--grep", "pin", "--limit", "1", "--format", "json")

    assert (len(ran.records), "the text is in 3 exchanges" in ran.err) == (1, True)
