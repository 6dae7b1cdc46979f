import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from dgxlens.client import LocalClient
from dgxlens.datadir import DataDir
from dgxlens.datadir.state import Names
from dgxlens.operations.findings import add_mute
from dgxlens.recorder import intake
from dgxlens.records import Mute
from dgxlens.records.own import OWN_AGENTS, REPLAY
from dgxlens.store.counters import MAX_AGENTS, OTHER
from dgxlens.web import metrics, scrapers
from tests.detect.stuck.runs import answer, call
from tests.web.scraping import AS_PROMETHEUS, Scrape
from tests.wire import dialects
from tests.wire.traffic import EXEC, LEAK, events, request, user, whole

WITH_TOOLS = request(user("Disk?"), tools=[EXEC])
IN_VAIN = [call("search", "No results.", query="tide tables")] * 8


def reply(usage=None, **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return json.dumps({"choices": [choice], "usage": usage}).encode()


def calling(*names):
    calls = [{"id": "1", "function": {"name": name, "arguments": "{}"}} for name in names]
    return reply(tool_calls=calls)


def converse(wirelog, turns, agent):
    return [wirelog.send(*bodies, agent=agent) for bodies in dialects.bodies("chat", turns)]


def fill_the_places(wirelog):
    for number in range(MAX_AGENTS):
        wirelog.send(agent=f"agent-{number}")


def mute(wirelog, kind, agent):
    until = datetime.now(UTC) + timedelta(hours=1)
    LocalClient(wirelog.data).call(
        add_mute, Mute(kind=kind, agent=agent, reason="known", until=until)
    )


def test_tokens_are_counted_by_type_and_a_reply_without_counts_is_said(wirelog):
    details = {
        "prompt_tokens_details": {"cached_tokens": 2048},
        "completion_tokens_details": {"reasoning_tokens": 30},
    }
    usage = {"prompt_tokens": 3000, "completion_tokens": 100}
    wirelog.send(response=reply(usage | details, content="Yes."), agent="told")
    wirelog.send(response=reply(usage, content="Yes.", reasoning="Let me think"), agent="guessed")
    wirelog.send(response=events("Yes."), agent="silent")
    scrape = Scrape(wirelog)
    told = {"prompt": 3000, "cached": 2048, "reasoning": 30, "answer": 70}
    assert scrape.by("tokens_total", "type", agent="told") == told
    guessed = {"prompt": 3000, "reasoning": 75, "answer": 25}
    assert scrape.by("tokens_total", "type", agent="guessed") == guessed
    assert scrape.by("exchanges_without_usage_total", "agent") == {"silent": 1}
    context = scrape.by("context_tokens_bucket", "le", agent="told")
    assert (context["2000.0"], context["4000.0"], context["+Inf"]) == (0, 1, 1)


def test_gaps_are_those_after_the_first_token(wirelog, monkeypatch):
    role, *rest = events("one two three")
    arrivals = [(role, 10), *zip(rest, [900, 920, 2920, 2925, 2925], strict=True)]
    chunks = tuple((at, len(event)) for event, at in arrivals)
    as_captured = intake._as_captured

    def with_known_times(capture):
        exchange = as_captured(capture)
        exchange.chunks = chunks
        return exchange

    monkeypatch.setattr(intake, "_as_captured", with_known_times)
    wirelog.send(response=[role, *rest])
    scrape = Scrape(wirelog)
    gaps = scrape.by("token_gap_seconds_bucket", "le")
    assert [gaps[le] for le in ("0.01", "0.02", "1.0", "5.0", "+Inf")] == [2, 3, 3, 4, 4]
    assert scrape.by("token_gap_seconds_sum") == {(): 2.025}
    assert scrape.by("time_to_first_token_seconds_sum") == {(): 0.9}


def test_only_a_tool_that_was_offered_is_named(wirelog):
    wirelog.send(WITH_TOOLS, calling("exec", "exec", "made_up"))
    half = request(user("Disk?"), tools=[{"function": {"name": "\ud83d"}}])
    wirelog.send(half, calling("\ud83d"))
    calls = Scrape(wirelog).by("tool_calls_total", "tool")
    assert (calls.pop("exec"), calls.pop("_unknown"), list(calls.values())) == (2, 1, [1])


def test_the_latest_finding_names_its_agent_cause_and_exchange(wirelog):
    wirelog.send(WITH_TOOLS, whole(LEAK), agent="ops", started_at=time.time() - 60)
    latest = wirelog.recorded(WITH_TOOLS, whole(LEAK), agent="ops")
    scrape = Scrape(wirelog)
    [info] = [s for s in scrape.samples("last_finding_info") if s.labels["kind"].startswith("tool")]
    assert (info.labels["name"], info.labels["exchange"]) == ("ops", latest.id)
    assert info.labels["cause"][:80] == latest.findings[0].cause.summary[:80]
    assert info.value == scrape.by("last_finding_timestamp_seconds", "kind")["tool-call-leaked"]


def test_what_a_recorder_finds_as_it_catches_up_is_still_news(wirelog):
    wirelog.send(WITH_TOOLS, whole(LEAK), agent="ops", started_at=time.time() - 3600)
    before, scrape = time.time(), Scrape(wirelog)
    assert scrape.by("last_finding_timestamp_seconds", "kind")["tool-call-leaked"] >= before
    assert scrape.by("last_outcome_timestamp_seconds", "outcome")["wrong"] >= before


def test_an_agent_that_keeps_leaking_makes_few_new_series_and_its_time_stays_true(
    wirelog, monkeypatch
):
    def shown():
        scrape = Scrape(wirelog, AS_PROMETHEUS)
        [(named, at)] = scrape.by("last_finding_info", "exchange", kind="tool-call-leaked").items()
        assert at == scrape.by("last_finding_timestamp_seconds", "kind")["tool-call-leaked"]
        return named

    leaks, named = zip(
        *((wirelog.send(WITH_TOOLS, whole(LEAK)), shown()) for _ in range(5)), strict=True
    )
    assert named == (*leaks[:3], leaks[2], leaks[2])
    monkeypatch.setattr(scrapers, "IN_SECONDS", 0)
    assert shown() == leaks[-1]


def test_an_agent_without_a_place_is_still_named_and_can_be_muted(wirelog):
    fill_the_places(wirelog)
    leak = wirelog.send(WITH_TOOLS, whole(LEAK), agent="late")
    scrape = Scrape(wirelog)
    assert (OTHER, "late", leak) in scrape.by("last_finding_info", "agent", "name", "exchange")
    assert scrape.by("last_finding_timestamp_seconds", "agent", kind="tool-call-leaked")[OTHER]
    mute(wirelog, "tool-call-leaked", "late")
    assert not Scrape(wirelog).by("last_finding_timestamp_seconds", kind="tool-call-leaked")


def test_our_own_agents_and_those_in_the_budget_always_have_a_place(wirelog):
    DataDir(wirelog.data).reserved.write(Names(agents=frozenset({"billing"})))
    fill_the_places(wirelog)
    for agent in ("billing", REPLAY, "late"):
        wirelog.send(agent=agent)
    counted = Scrape(wirelog).by("exchanges_total", "agent")
    assert counted["billing"] == counted[REPLAY] == counted[OTHER] == 1


@pytest.mark.parametrize("agent", OWN_AGENTS)
def test_our_own_traffic_is_logged_with_its_findings_and_alerts_nobody(wirelog, agent):
    real = converse(wirelog, IN_VAIN[:2], "ops")
    converse(wirelog, IN_VAIN, agent)
    for _ in range(6):
        wirelog.send(WITH_TOOLS, agent=agent)
    wirelog.send(agent=agent)  # a tool that was always there is gone
    wirelog.send(WITH_TOOLS, whole(LEAK), agent=agent)
    own = wirelog.entries(agent=agent)
    kinds = {finding.kind for entry in own for finding in entry.findings}
    assert kinds == {"tool-call-leaked", "control-token-leaked"}
    assert wirelog.ids(conversation=wirelog.entries(agent="ops")[0].conversation) == real
    scrape = Scrape(wirelog)
    assert scrape.by("exchanges_total", "agent")[agent] == len(own)
    assert not scrape.by("findings_total") | scrape.by("last_finding_timestamp_seconds")


def test_a_conversation_is_stuck_until_it_moves_on_or_is_muted(wirelog):
    converse(wirelog, IN_VAIN, "circling")
    converse(wirelog, [*IN_VAIN, answer("I give up.", "Thanks.")], "recovered")
    assert Scrape(wirelog).by("stuck_conversations", "agent") == {"circling": 1, "recovered": 0}
    mute(wirelog, "stuck", "circling")
    assert Scrape(wirelog).by("stuck_conversations") == {(): 0}


def test_prometheus_sees_a_new_counter_rise_from_zero_and_curl_sees_the_truth(wirelog):
    def exchanges(headers):
        return Scrape(wirelog, headers).by("exchanges_total", "agent")

    wirelog.send(agent="old")
    assert exchanges(AS_PROMETHEUS) == {"old": 1}
    wirelog.send(agent="old")
    wirelog.send(WITH_TOOLS, whole(LEAK), agent="new")
    assert exchanges(None) == {"old": 2, "new": 1}
    first = Scrape(wirelog, AS_PROMETHEUS)
    assert first.by("exchanges_total", "agent") == {"old": 2, "new": 0}
    assert first.by("context_tokens_count", "agent") == {"old": 2, "new": 0}
    assert first.by("last_finding_timestamp_seconds", "agent")["new"] > 0
    assert exchanges(AS_PROMETHEUS) == {"old": 2, "new": 1}


def test_lag_grows_while_the_recorder_is_away(wirelog):
    wirelog.stop()
    before = Scrape(wirelog).by("recorder_lag_seconds")[()]
    assert Scrape(wirelog).by("recorder_lag_seconds")[()] > before > 0


def test_a_source_that_raises_costs_only_its_own_metrics(wirelog, monkeypatch):
    sources = {"broken": lambda data: [1 / 0], "sound": lambda data: []}
    monkeypatch.setattr(metrics, "SOURCES", sources)
    scrape = Scrape(wirelog)
    assert scrape.by("metrics_source_failed", "source") == {"broken": 1, "sound": 0}
    assert scrape.by("data_free_bytes")[()] > 0
