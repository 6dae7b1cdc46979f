"""`dgxlens patterns`, `mute` and `rescan`."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from dgxlens.detect.kinds import empty_answer, tool_call_leaked
from dgxlens.records import Query
from dgxlens.store.patterns import merged
from dgxlens.web.metrics import sidecar_metrics
from tests.detect.exchanges import BOTH_PARSERS, GEMMA
from tests.recorder.test_judge import fail, offering
from tests.recorder.wirelog import Wirelog
from tests.web.admin import TOKEN, admin_port
from tests.wire import traffic

HOUR, DAY = 3600, 86400
INCIDENT = {"release": "0.19.0", "arguments": [GEMMA, *BOTH_PARSERS.split()]}
LEAKED = "tool-call-leaked"
MUTE = ("mute", LEAKED, "--agent", "ops", "--reason", "upgrade on Monday", "--until", "7d")


def leak(wirelog, ago=0, agent="ops", **more):
    asked = traffic.request(traffic.user("Look."), tools=[traffic.EXEC], stream=True)
    events = traffic.events("call:exec{command:ls}")
    return wirelog.send(asked, events, agent=agent, started_at=time.time() - ago, **more)


def empty(wirelog, ago=0, agent="ops"):
    return wirelog.send(response=traffic.whole(""), agent=agent, started_at=time.time() - ago)


def test_like_findings_are_one_group_and_the_new_ones_come_first(wirelog, local):
    leaks = [leak(wirelog, 3 * DAY + 9), leak(wirelog, HOUR, "web"), leak(wirelog, 60)]
    empty(wirelog, 2 * HOUR)
    wirelog.send()
    new, old = local("patterns", "--format", "json").records
    assert (new["kind"], new["trend"], new["count"]) == ("empty-answer", "new", 1)
    assert (old["kind"], old["count"], old["agents"]) == (LEAKED, 3, ["ops", "web"])
    assert (old["days"][-4:], old["example"]) == ([1, 0, 0, 2], leaks[-1])
    listed = local("log", "--format", "json", "--pattern", old["name"]).records
    assert [entry["id"] for entry in listed] == leaks
    assert [old["first_seen"], old["last_seen"]] == [listed[n]["started_at"] for n in (0, -1)]


def test_another_cause_or_signature_makes_another_group(wirelog, local):
    leak(wirelog)
    leak(wirelog, deployment=INCIDENT)
    wirelog.send(response=traffic.whole(traffic.LEAK))
    assert len(local("patterns", "--format", "json", "--finding", LEAKED).records) == 3


@pytest.mark.parametrize(
    ("yesterday", "today", "trend"),
    [(2, 9, "rising"), (0, 1, "rising"), (1, 3, "steady"), (9, 2, "falling"), (3, 0, "quiet")],
)
def test_the_trend_compares_the_last_two_days(wirelog, local, yesterday, today, trend):
    for ago in [20 * DAY] + [DAY + HOUR] * yesterday + [HOUR] * today:
        empty(wirelog, ago)
    assert local("patterns", "--format", "json").records[0]["trend"] == trend


def test_a_narrow_window_does_not_make_an_old_pattern_new(wirelog, local):
    empty(wirelog, 3 * DAY)
    empty(wirelog, 60)
    (pattern,) = local("patterns", "--format", "json", "--since", "1h").records
    assert (pattern["count"], pattern["trend"]) == (1, "rising")


def test_the_patterns_of_several_hosts_are_joined(wirelog, tmp_path):
    empty(wirelog)
    with Wirelog(tmp_path / "other") as other:
        empty(other, 3 * DAY, "web")
        with wirelog.log() as one, other.log() as two:
            (pattern,) = merged([*one.patterns(Query()), *two.patterns(Query())])
    assert (pattern.count, pattern.agents, pattern.trend) == (2, ("ops", "web"), "rising")


def test_a_leak_reads_as_flag_rule_fix_and_time_since_the_deploy(wirelog, local):
    deploy = {"deployment": INCIDENT, "deployed_at": time.time() - HOUR}
    leak(wirelog, HOUR - 240, **deploy)
    later = leak(wirelog, **deploy)
    for ran in (local("show", later), local("patterns")):
        said = " ".join(ran.out.split())
        assert "flag --reasoning-parser lint rule tool-calls-gated-on-reasoning fix " in said
        assert "first seen 4 minutes after the deploy of " in said


def test_what_a_model_wrote_cannot_drive_the_terminal(wirelog, local):
    wirelog.send(response=traffic.whole("\x1b[2J" * 400), agent="a\x1b[2J")
    assert "token-flood" in (said := local("patterns").out)
    assert "\x1b" not in said


def test_no_patterns_is_said_with_the_window(local):
    ran = local("patterns")
    assert (ran.status, ran.out) == (0, "")
    assert "no finding matches\nthe log covers" in ran.err


def alerting(wirelog):
    """The agents and kinds in the series that the alerts read."""
    wirelog.record()
    families = {family.name: family for family in sidecar_metrics(wirelog.data)}
    samples = families["dgxlens_last_finding_timestamp_seconds"].samples
    return {(sample.labels["agent"], sample.labels["kind"]) for sample in samples}


def test_a_muted_finding_is_recorded_and_raises_no_alert(wirelog, local):
    assert local(*MUTE).out.startswith(f"{LEAKED} is muted for ops until ")
    muted = leak(wirelog)
    leak(wirelog, agent="web")
    empty(wirelog)
    assert alerting(wirelog) == {("web", LEAKED), ("ops", "empty-answer")}
    entry = local("log", "--format", "json").records[0]
    assert (entry["id"], entry["outcome"]) == (muted, "wrong")
    assert entry["findings"][0]["muted"] == "upgrade on Monday"
    assert "2 findings, 1 muted" in local("patterns").out

    assert local("mute", LEAKED, "--agent", "ops", "--remove").status == 0
    assert ("ops", LEAKED) not in alerting(wirelog)
    leak(wirelog)
    assert ("ops", LEAKED) in alerting(wirelog)


def test_a_mute_stops_an_alert_that_is_firing(wirelog, local):
    leak(wirelog)
    assert alerting(wirelog) == {("ops", LEAKED)}
    local(*MUTE)
    assert alerting(wirelog) == set()


def test_a_mute_ends_by_itself(wirelog, local):
    (mute,) = local(*MUTE, "--format", "json").records
    left = datetime.fromisoformat(mute["until"]) - datetime.now(UTC)
    assert timedelta(days=6) < left <= timedelta(days=7)
    (wirelog.data / "mutes.json").write_text(json.dumps([mute | {"until": "2020-01-01T00:00:00Z"}]))
    leak(wirelog)
    assert alerting(wirelog) == {("ops", LEAKED)}
    assert local("mute").err == "nothing is muted\n"


def test_a_damaged_file_mutes_nothing_and_is_never_overwritten(wirelog, local):
    (wirelog.data / "mutes.json").write_text("[{")
    leak(wirelog)
    assert alerting(wirelog) == {("ops", LEAKED)}
    assert "Mend or delete it" in local(*MUTE).err


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (MUTE[:4], "add --reason and --until"),
        (("mute", *MUTE[2:]), "name the kind"),
        (("mute", "leak", *MUTE[2:]), "leak is no kind of finding"),
        ((*MUTE[:-1], "2020-01-01"), "--until has passed"),
        ((*MUTE[:-1], "2d ago"), "--until has passed"),
        ((*MUTE[:-1], "soon"), "cannot read 'soon'"),
        ((*MUTE, "--reason", "x" * 501), "`reason` is not valid"),
        ((*MUTE[:4], "--remove"), "is not muted for ops"),
    ],
)
def test_a_bad_mute_is_explained(local, words, complaint):
    ran = local(*words)
    assert (ran.status, complaint in ran.err) == (2, True)


def recorded_blind(wirelog, monkeypatch):
    """A leak, recorded as by a version that could not see it."""
    with monkeypatch.context() as patch:
        patch.setattr(tool_call_leaked, "find", lambda _: None)
        missed = leak(wirelog)
        wirelog.record()
    return missed


def test_a_rescan_finds_what_was_missed_once_and_raises_no_alert(wirelog, local, monkeypatch):
    missed = recorded_blind(wirelog, monkeypatch)
    wirelog.send()
    assert f"{LEAKED}: 1 would be added" in local("rescan", "--dry-run").out
    assert wirelog.ids(finding="any") == []
    assert f"2 exchanges rescanned\n  {LEAKED}: 1 added" in local("rescan").out
    assert wirelog.ids(finding=LEAKED, outcome="wrong") == [missed]
    assert "nothing has changed" in local("rescan").out
    assert alerting(wirelog) == set()


def test_a_rescan_takes_a_false_alarm_back(wirelog, local, monkeypatch):
    name = empty(wirelog)
    wirelog.record()
    monkeypatch.setattr(empty_answer, "find", lambda _: None)
    assert local("rescan", "--format", "json").records[0]["removed"] == {"empty-answer": 1}
    assert (wirelog.ids(outcome="ok"), wirelog.ids(finding="any")) == ([name], [])


def test_a_rescan_keeps_what_it_cannot_judge_and_says_so(wirelog, local, monkeypatch):
    name = empty(wirelog)
    wirelog.send(bodies=False)
    wirelog.record()
    monkeypatch.setattr(empty_answer, "find", fail)
    ran = local("rescan")
    assert (ran.status, wirelog.ids(finding="empty-answer")) == (2, [name])
    assert "1 exchange could not be judged" in ran.err
    assert "the detector of empty-answer failed on 1 exchange" in ran.err


def test_a_rescan_judges_habits_only_from_the_whole_history(wirelog, local):
    for ago, tools in [(DAY, ("exec", "mail"))] * 5 + [(0, ("exec",))]:
        wirelog.send(offering(*tools), agent="ops", started_at=time.time() - ago)
    assert "nothing has changed" in local("rescan").out
    assert "tool-vanished and thinking-inactive were left" in local("rescan", "--since", "1h").err
    assert len(wirelog.ids(finding="tool-vanished")) == 1


def test_a_backup_is_never_changed(wirelog, local, dgxlens, tmp_path):
    leak(wirelog)
    local("backup", tmp_path / "copy.sqlite")
    on_copy = ("--data", tmp_path / "copy.sqlite")
    assert LEAKED in dgxlens("patterns", *on_copy).out
    assert dgxlens("rescan", "--dry-run", *on_copy).status == 0
    for words in (["rescan"], MUTE):
        assert "is a backup" in dgxlens(*words, *on_copy).err


def test_all_three_work_through_the_admin_port(wirelog, local, dgxlens, monkeypatch):
    recorded_blind(wirelog, monkeypatch)
    monkeypatch.setenv("DGXLENS_TOKEN", TOKEN)
    with admin_port(wirelog.data) as url:
        assert "1 would be added" in dgxlens("rescan", "--dry-run", "--url", url).out
        assert "1 added" in dgxlens("rescan", "--agent", "ops", "--url", url).out
        assert dgxlens("patterns", "--url", url).out == local("patterns").out != ""
        assert dgxlens(*MUTE, "--url", url).out == local("mute").out != ""
        assert "no kind of finding" in dgxlens("mute", "leak", *MUTE[2:], "--url", url).err
        assert "nothing is muted" in dgxlens(*MUTE[:4], "--remove", "--url", url).err
