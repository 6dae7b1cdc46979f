"""Clients' reports, from the admin port through a running recorder to the log and the metrics."""

from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest

from dgxlens.recorder import report_queue
from dgxlens.records.report import MOST_CHECKS_OF_AN_EXCHANGE, Claim, Result
from dgxlens.relay.settings import Key
from tests.cli.conftest import dgxlens, local  # noqa: F401
from tests.monitor.budgeting import give_budget
from tests.web.scraping import Scrape, ask
from tests.wire.traffic import whole

KEYS = [Key(name="gateway", secret="gateway-key"), Key(name="other", secret="other-key")]
FAILED = {"check": "read-back", "result": "fail"}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(report_queue, "OVERTAKING_SECONDS", 0)
    monkeypatch.setattr(report_queue, "PATIENCE_SECONDS", 60)


def post(wirelog, secret="gateway-key", **claim):
    """The recorder's connection belongs to this thread, so the client gets another."""
    request = {"json": FAILED | claim, "headers": {"Authorization": f"Bearer {secret}"}}
    folder = SimpleNamespace(data=wirelog.data, lock=None)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, folder, "POST", "/api/v1/reports", keys=KEYS, **request)
        while wait([answer], 0.02).not_done:
            wirelog.record()
    return answer.result()


def queue(wirelog, monkeypatch, exchange, check="read-back"):
    monkeypatch.setattr(report_queue, "PATIENCE_SECONDS", 0)
    return report_queue.hand_in(
        wirelog.data, Claim(exchange=exchange, check=check, result=Result.FAIL), ""
    )


def test_a_failed_read_back_shows_in_the_log_the_metrics_and_the_budget(wirelog, local):  # noqa: F811
    give_budget(wirelog.data, "agents: {ops: {never: [{detector: 'report:read-back'}]}}")
    name = wirelog.send(response=whole("Done.", "chatcmpl-7"), agent="ops", key_name="gateway")
    answer = post(wirelog, exchange="chatcmpl-7", detail="row 7 is missing\x1b[2J")
    assert answer.json()["report"]["exchange"] == name
    assert "reported: read-back failed" in local("log").out
    [report] = local("log", "--format", "json").records[0]["reports"]
    assert (report["result"], report["reporter"]) == ("fail", "gateway")
    for shown in (local("show", name), local("report", "--result", "fail")):
        assert "row 7 is missing\\x1b[2J" in shown.out
    assert local("report", "--result", "pass").err == "no report matches\n"
    scrape = Scrape(wirelog)
    assert scrape.by("reported_outcomes_total", "agent", "result") == {("ops", "fail"): 1}
    assert list(scrape.by("last_failed_report_info", "exchange")) == [name]
    assert scrape.by("budget_never_broken_events", "detector")["report:read-back"] == 1
    assert local("budget").status == 1


def test_a_retry_counts_once_and_a_later_result_replaces_the_first(wirelog):
    name = wirelog.send(headers={"X-Request-Id": "mine"}, key_name="gateway")
    for known_as, result in ((name, "fail"), ("mine", "fail"), ("chatcmpl-1", "pass")):
        assert post(wirelog, exchange=known_as, result=result, check="Read-Back").status_code == 200
    [entry] = wirelog.entries()
    assert [(each.check, each.result) for each in entry.reports] == [("read-back", "pass")]
    assert Scrape(wirelog).by("reported_outcomes_total", "result") == {"fail": 1, "pass": 1}


def test_a_key_reports_on_its_own_exchanges_and_an_operator_on_any(wirelog):
    mine, theirs = wirelog.send(key_name="gateway"), wirelog.send(key_name="other")
    assert post(wirelog, exchange=theirs).status_code == 404
    assert Scrape(wirelog).by("unmatched_reports_total") == {(): 1}
    assert post(wirelog, exchange="chatcmpl-1").json()["report"]["exchange"] == mine
    assert post(wirelog, "token", exchange=theirs).json()["report"]["reporter"] == "admin"


@pytest.mark.parametrize(
    "slip", [{"check": "read back"}, {"result": "ok"}, {"detail": "x" * 2001}, {"reslut": "fail"}]
)
def test_a_malformed_report_is_refused(wirelog, slip):
    assert post(wirelog, exchange=wirelog.send(key_name="gateway"), **slip).status_code == 400
    assert wirelog.entries()[0].reports == ()


def test_a_report_outlasts_a_recorder_that_is_away(wirelog, monkeypatch):
    wirelog.recorder.close()
    assert queue(wirelog, monkeypatch, wirelog.send()).queued
    (wirelog.data / report_queue.FOLDER / "0.json").write_text("{")
    wirelog.restart_recorder()
    assert [len(entry.reports) for entry in wirelog.entries()] == [1]
    assert not list((wirelog.data / report_queue.FOLDER).iterdir())


def test_a_report_that_overtakes_its_exchange_waits_for_it(wirelog, monkeypatch):
    monkeypatch.setattr(report_queue, "OVERTAKING_SECONDS", 600)
    queue(wirelog, monkeypatch, "chatcmpl-1")
    wirelog.record()
    wirelog.send()
    assert [len(entry.reports) for entry in wirelog.entries()] == [1]


def test_the_queue_and_the_checks_of_one_exchange_have_limits(wirelog, monkeypatch):
    name = wirelog.send(key_name="gateway")
    monkeypatch.setattr(report_queue, "MOST_WAITING", MOST_CHECKS_OF_AN_EXCHANGE)
    for number in range(MOST_CHECKS_OF_AN_EXCHANGE):
        queue(wirelog, monkeypatch, name, f"check-{number}")
    with pytest.raises(report_queue.Conflict, match="wait for the recorder"):
        queue(wirelog, monkeypatch, name)
    wirelog.record()
    monkeypatch.setattr(report_queue, "PATIENCE_SECONDS", 60)
    assert "16 different checks" in post(wirelog, exchange=name).json()["error"]
    assert post(wirelog, exchange=name, check="check-0", result="pass").status_code == 200
