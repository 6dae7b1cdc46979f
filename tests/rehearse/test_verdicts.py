"""`dgxlens rehearse --against`, on a log that the recorder wrote."""

import json
import time

import pytest

from dgxlens.spool import Ending
from tests.rehearse.dice import ANSWER, Habits, question, record
from tests.wire.traffic import LEAK, system

KEY = "sk-proj-" + "Zq3xT8vLm2Rk7Yw4" * 3


def questions(count, *before):
    return [question(number, *before) for number in range(count)]


@pytest.fixture
def rehearse(local, server):
    def run(*flags):
        ran = local("rehearse", "--against", server.url, "--format", "json", *flags)
        [report] = ran.records
        assert ran.status == {"worse": 1, "inconclusive": 2}.get(report["result"], 0)
        return report

    return run


def by_agent(report):
    return {each["agent"]: each["result"] for each in report["agents"]}


def test_an_unchanged_server_is_the_same_and_the_report_says_what_that_leaves_open(
    wirelog, rehearse
):
    record(wirelog, questions(10))
    record(wirelog, questions(1), "rare")
    report = rehearse()
    assert (report["result"], report["regressions"]) == ("same", [])
    assert [each["replies"] for each in report["agents"]] == [10, 6]
    assert "11 requests did no worse than chance explains" in report["summary"]
    assert "can miss a fault that hits under 24%" in report["summary"]


@pytest.mark.parametrize(
    ("habits", "measure", "words"),
    [
        ({"leaks": 1}, "sound", "tool-call-leaked"),
        ({"arguments": "{}"}, "sound", "malformed-tool-call"),
        ({"calls": 0}, "calls", "call no tool"),
        ({"tool": "read"}, "tool", "call another tool"),
        ({"thinks": 0}, "thinks", "do not think"),
        ({"answer": "Fine."}, "length", "under a third as long"),
    ],
)
def test_each_loss_is_worse_unless_the_model_was_changed_on_purpose_and_it_is_no_fault(
    wirelog, server, rehearse, habits, measure, words
):
    record(wirelog, questions(12))
    server.reset(**habits)
    report = rehearse()
    assert (report["result"], report["regressions"][0]["measure"]) == ("worse", measure)
    assert words in report["summary"]

    server.reset(**habits)
    report = rehearse("--model", "qwen")
    assert report["result"] == ("worse" if measure == "sound" else "same")
    [compared] = (one for one in report["agents"][0]["comparisons"] if one["measure"] == measure)
    assert compared["after"] < compared["before"]
    # The first run ended at its proof, when up to four of its requests were on their way.
    assert sum(each["model"] != "qwen" for each in server.asked) <= 4 < len(server.asked)


def test_a_model_that_drops_half_of_its_calls_is_worse_for_the_agent_that_makes_them(
    wirelog, server, rehearse
):
    record(wirelog, [question(2 * number + 1) for number in range(50)])
    record(wirelog, [question(2 * number) for number in range(6)], "chat")
    server.reset(calls=0.5)
    assert by_agent(rehearse()) == {"ops": "worse", "chat": "same"}


def test_a_server_that_mends_a_fault_is_better(wirelog, rehearse):
    record(wirelog, questions(24), habits=Habits(leaks=1))
    assert rehearse()["result"] == "better"


def test_a_rare_tool_is_always_tried_and_its_fault_forbids_a_same(wirelog, server, rehearse):
    record(wirelog, questions(200))
    [mail] = record(
        wirelog, [{**question(1), "messages": [{"role": "user", "content": "Run mail"}]}]
    )
    server.meddle = lambda sent: "Run mail" in json.dumps(sent) and (500, {"error": "no parse"})
    report = rehearse()
    assert (report["result"], report["regressions"][0]["exchange"]) == ("inconclusive", mail)
    assert "the tool mail" in report["agents"][0]["covers"]


@pytest.mark.parametrize(
    ("odd", "habits", "words"),
    [
        (system("word " * 1000), {"context": 1000}, "longer than the context"),
        (system("word " * 1000), {"context": 1000, "counts": False}, "longer than the context"),
        ({"role": "developer", "content": "Be brief."}, {"refused_role": "developer"}, "role"),
    ],
)
def test_one_request_that_is_now_refused_ends_a_deploys_rehearsal_before_any_reply(
    wirelog, server, rehearse, odd, habits, words
):
    record(wirelog, questions(8))
    [refused] = record(wirelog, [question(0, odd)])
    server.reset(**habits)
    report = rehearse("--deploy", "1")
    assert (report["result"], report["regressions"][0]["exchange"]) == ("worse", refused)
    assert words in report["summary"]
    assert all(sent["messages"][0] == odd for sent in server.asked)


def test_a_4xx_that_follows_from_what_the_model_wrote_is_no_refusal(wirelog, server, rehearse):
    record(wirelog, questions(8))
    once = [(400, {"error": {"message": "the model wrote no JSON"}})]
    server.meddle = lambda sent: "max_tokens" not in sent and once and once.pop()
    assert (rehearse()["result"], once) == ("same", [])


@pytest.mark.parametrize(
    ("before", "now", "result"),
    [
        (True, False, "worse"),
        (False, False, "same"),
        (None, False, "inconclusive"),
        (True, None, "same"),
    ],
)
def test_caching_is_lost_only_if_the_log_had_it(wirelog, server, rehearse, before, now, result):
    record(wirelog, questions(6), habits=Habits(caches=before))
    server.reset(caches=now)
    report = rehearse()
    assert report["result"] == result
    assert ("cache was not checked" in " ".join(report["notes"])) == (now is None)


def test_out_of_time_is_inconclusive_and_on_time(wirelog, server, rehearse):
    record(wirelog, questions(8))
    server.reset(delay=20)
    began = time.monotonic()
    report = rehearse("--seconds", "1")
    assert time.monotonic() - began < 15
    assert (report["result"], "the time ran out" in report["summary"]) == ("inconclusive", True)


def test_only_the_agents_whole_requests_to_this_upstream_are_sent(wirelog, server, rehearse):
    def tagged(tag, **fields):
        return [question(0, system(tag)) | fields]

    record(wirelog, questions(6))
    record(wirelog, tagged("unsent"), "private", bodies=False)
    record(wirelog, tagged("unsent"), "dgxlens-replay")
    record(wirelog, tagged("unsent"), "old", started_at=time.time() - 8 * 86400)
    record(wirelog, tagged("unsent", previous_response_id="r1"), "stateful")
    record(wirelog, tagged("unsent", tools=[{"type": "web_search"}]), "searcher")
    for agent in ("cloud", "ops"):
        record(wirelog, tagged("unsent"), agent, upstream_name="anthropic")
    wirelog.send(b"", b"{}", status=401, ending=Ending.REFUSED, upstream_name="anthropic")
    report = rehearse()
    assert by_agent(report) == {"ops": "same"}
    assert sorted(report["not_rehearsed"]) == ["cloud", "private", "searcher", "stateful"]
    assert "further upstreams" in report["not_rehearsed"]["cloud"]
    assert "not stored whole" in report["not_rehearsed"]["private"]
    assert "unsent" not in json.dumps(server.asked + server.counted)


def test_a_secret_does_not_go_to_another_server(wirelog, server, rehearse):
    record(wirelog, questions(6, system(f"OPENAI_API_KEY={KEY}")))
    report = rehearse()
    assert server.asked
    assert KEY not in json.dumps([server.asked, server.counted, report])
    assert "Secrets were sent as [masked] in 6 requests." in report["notes"]


def test_with_nothing_to_send_it_is_inconclusive(wirelog, rehearse):
    record(wirelog, questions(1))
    assert rehearse("--agent", "nobody")["summary"] == "The log has no request to send again."


def test_a_server_that_is_away_or_wants_a_key_is_no_verdict(wirelog, server, local, closed_url):
    record(wirelog, questions(2))
    server.meddle = lambda _: (401, {})
    for url, words in ((closed_url, "cannot reach"), (server.url, "--key-file")):
        ran = local("rehearse", "--against", url)
        assert (ran.status, ran.out, words in ran.err) == (2, "", True)


def test_the_text_shows_progress_and_both_replies_side_by_side(wirelog, server, local):
    record(wirelog, questions(12), habits=Habits(calls=0, answer=ANSWER[:14]))
    server.reset(leaks=1)
    ran = local("rehearse", "--against", server.url)
    assert "counting the prompts" in ran.err
    old, new = zip(*(row.split(" | ") for row in ran.out.splitlines() if " | " in row), strict=True)
    assert f"says: {ANSWER[:13]}" in " ".join(old)
    assert "status: 200 tool-call-leaked" in " ".join(new)
    assert LEAK[:10] in " ".join(new)
    assert ran.out.splitlines()[-1].startswith("WORSE in ")


@pytest.mark.parametrize(
    ("planned", "words"),
    [
        ({"context": 1300}, "needs a context of at least 1,37"),
        ({"context": 1400}, None),
        ({"context": 1300, "model": "another"}, None),
        ({"context": 800, "model": "another"}, "a prompt of about 1,27"),
        ({"served_name": "default"}, "asks for the model gemma"),
        ({"served_name": "gemma", "calls_tools": True}, None),
        ({"calls_tools": False}, "calls tools"),
    ],
)
def test_the_log_alone_shows_what_planned_settings_would_refuse(wirelog, local, planned, words):
    record(wirelog, [*questions(4), question(0, system("word " * 1000)) | {"max_tokens": 100}])
    ran = local("rehearse", "--planned", json.dumps(planned))
    assert (ran.status, (words or "shows no request") in ran.out) == (bool(words), True)
