"""Incidents entered by hand, their report, their files and their post-mortem."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dgxlens.datadir import DataDir
from dgxlens.incidents.opening import add_note
from dgxlens.recorder.retention import Retention
from dgxlens.records.incident import Note
from tests.cli.stage import LEAKED
from tests.recorder.test_stuck import IN_VAIN, send
from tests.wire.traffic import EXEC, LEAK, events, request, user

HOUR = 3600


@pytest.fixture
def incident(dgxlens, wirelog):
    wirelog.record()
    return lambda *words: dgxlens("incident", *words, "--data", wirelog.data)


@pytest.fixture
def add(incident):
    def add(*flags, title="Stale cache", began="2020-01-01 00:00", caught_by="user"):
        usual = ["--began", began, "--caught-by", caught_by, "--tz", "UTC", "--format=json"]
        ran = incident("add", title, *usual, *flags)
        return ran.records[0]["id"] if ran.status == 0 else ran.err

    return add


def test_the_report_gives_time_to_detection_and_how_often_the_first_suspect_was_wrong(
    incident, add
):
    over = ["--ended", "2020-01-02 00:00", "--detected"]
    add(*over, "2020-01-01 01:00", "--layer", "tool", "--suspect", "model")
    add(*over, "2020-01-01 02:00", "--layer", "data", "--suspect", "data", caught_by="Alert")
    add(
        "--detected", "2020-01-01 09:00", "--layer", "tool", "--suspect", "human", caught_by="alert"
    )
    incident("close", add(), "--dismiss", "a drill")

    [report] = incident("report", "--format=json").records
    assert report["states"] == {"open": 1, "fixed": 0, "unproven": 2, "dismissed": 1}
    assert report["overall"] == {
        "name": "all",
        "incidents": 3,
        "time_to_detection": {"count": 3, "median": 2 * HOUR, "longest": 9 * HOUR},
        "time_alive": {"count": 2, "median": 24 * HOUR, "longest": 24 * HOUR},
        "first_suspect_known": 2,
        "first_suspect_wrong": 1,
    }
    catchers = [(each["name"], each["incidents"]) for each in report["by_catcher"]]
    assert catchers == [("alert", 2), ("user", 1)]
    assert "all 3 2 hours (9 hours) 24 hours 1 of 2" in " ".join(incident("report").out.split())
    assert len(incident("list", "--state", "OPEN", "--format=json").records) == 1


def test_one_from_outside_the_wire_cannot_be_called_fixed_or_have_impossible_times(incident, add):
    assert "cannot be proven fixed" in incident("close", add()).err
    assert "before it began" in add("--ended", "2019-01-01")
    assert "in the future" in add("--ended", "2999-01-01")


def test_no_rerun_can_prove_a_stuck_agent_fixed(incident, wirelog):
    send(wirelog, "chat", IN_VAIN, agent="researcher")
    name = incident("open", "stuck").out.split()[0]
    refused = incident("close", name)
    assert (refused.status, "No rerun can judge stuck" in refused.out) == (2, True)
    assert incident("close", name, "--unproven", "it has a better prompt").status == 0


def test_a_muted_sighting_or_another_pattern_reopens_nothing(dgxlens, incident, wirelog):
    def leak(agent, text=LEAK):
        sent = wirelog.recorded(request(user("Hi"), tools=[EXEC]), events(text), agent=agent)
        assert LEAKED in [finding.kind for finding in sent.findings]
        return sent.id

    dgxlens(
        "mute", LEAKED, "--agent", "lab", "--reason", "x", "--until", "1h", "--data", wirelog.data
    )
    wirelog.restart_recorder()
    name = incident("open", leak("ops")).out.split()[0]
    incident("close", name, "--unproven", "gone")
    leak("lab")
    leak("ops", "call:exec{command:ls}")
    assert incident("show", name).out.split()[1] == "unproven"
    leak("butler")
    assert incident("show", name).out.split()[1] == "open,"


def test_the_post_mortem_keeps_what_people_and_agents_wrote_as_text(incident, wirelog, tmp_path):
    hostile = "<script>x</script> ![a](http://a.example) | # \x1b[2J"
    leak = wirelog.send(request(user("Hi"), tools=[EXEC]), events(LEAK), agent="<b>")
    wirelog.record()
    name = incident("open", leak, "--title", hostile).out.split()[0]
    (tmp_path / "diff").write_bytes(
        b"\xef\xbb\xbf-a\r\n```\r\n+HF_TOKEN=hf_0123456789abcdefghij\r\n"
    )
    incident("note", name, f"one\n{hostile}", "--hypothesis", hostile, "--diff", tmp_path / "diff")
    written = incident("export", name).out
    assert written.startswith(
        r"# \<script\>x\</script\> \!\[a\](http\://a.example) \| \# \\x1b\[2J"
    )
    assert not any(markup in written for markup in ("<script>", "<b>", "![", "\x1b", "\r"))
    assert "````diff\n-a\n```\n+HF_TOKEN=REDACTED\n````" in written
    assert "**3. Reason.**" in written


def test_retention_passes_an_incidents_exchanges_by_and_erasure_does_not(
    dgxlens, incident, wirelog
):
    old = {"started_at": time.time() - 50 * HOUR}
    leak = wirelog.send(request(user("Hi"), tools=[EXEC]), events(LEAK), agent="ops", **old)
    wirelog.send(**old)
    wirelog.record()
    opened = incident("open", LEAKED)
    assert "it was not replayed" in opened.err
    wirelog.restart_recorder(Retention(days=1))
    assert wirelog.ids() == [leak]

    wirelog.stop()
    dgxlens("erase", "--agent", "ops", "--yes", "--data", wirelog.data)
    refused = incident("close", opened.out.split()[0], "--format=json")
    assert refused.status == 2
    assert refused.records[0]["verdict"]["summary"].startswith("None of the original requests")


@pytest.mark.parametrize(
    ("text", "reason"), [('{"format": 1, "id"', "Mend it"), ('{"format": 9}', "Upgrade dgxlens")]
)
def test_a_file_that_cannot_be_read_is_named_and_left_and_hides_no_other(
    incident, add, wirelog, text, reason
):
    sound, damaged = add(), wirelog.data / f"incidents/{add()}.json"
    damaged.write_text(text)
    listed = incident("list")
    assert (listed.status, sound in listed.out, reason in listed.err) == (2, True, True)
    assert incident("note", damaged.stem, "hello").status == 2
    assert damaged.read_text() == text


def test_notes_written_at_once_are_all_kept(incident, add, wirelog):
    name = add()
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: add_note(DataDir(wirelog.data), name, Note(text=str(n)), "me"), range(24)
            )
        )
    kept = json.loads(incident("show", name, "--format=json").out)["events"][1:]
    assert sorted(int(event["text"]) for event in kept) == list(range(24))
