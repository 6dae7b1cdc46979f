"""`cases/` holds promtool's own unit tests. They leave out the annotations that never change."""

import re
from pathlib import Path

import pytest
import yaml

from dgxlens import manual
from dgxlens.monitor.alerts import rule_files
from dgxlens.monitor.alerts.ruleset import alerts_in, as_file, budget_groups, own_groups
from tests.programs import promtool

ROOT = Path(__file__).parents[3]
CASES = {
    path.stem: yaml.safe_load(path.read_text()) for path in Path(__file__).parent.glob("cases/*")
}
ALERTS = {rule["alert"]: rule for rule in alerts_in(own_groups())}
A_BUDGET = """
agents:
  poet:
    tolerate: [{what: It thinks aloud, detector: reasoning-leaked, rate: 5%}]
jobs:
  backup:
    every: 1d
    tolerate: [{what: A run fails, detector: run:failed, rate: 10%}]
"""


def checks_in(cases):
    return [check for test in cases["tests"] for check in test.get("alert_rule_test", ())]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    for name, text in rule_files().items():
        (folder / name).write_text(text)
    return folder


def test_promtool_finds_nothing_to_say_of_the_rule_files(folder):
    promtool(folder, "check", "rules", "--lint=all", "--lint-fatal", *rule_files())


@pytest.mark.parametrize("name", sorted(CASES))
def test_the_alerts_fire_and_stay_quiet_as_the_cases_say(tmp_path, name):
    for check in checks_in(CASES[name]):
        notes = ALERTS[check["alertname"]]["annotations"]
        fixed = {key: text for key, text in notes.items() if "{{" not in text}
        for alert in check.get("exp_alerts", ()):
            alert["exp_annotations"] = {"link": "", **fixed, **alert["exp_annotations"]}
    # Evaluating every group every ten seconds would take five times as long.
    groups = [group for group in own_groups() if group["name"] in CASES[name]["groups"]]
    (tmp_path / "rules.yml").write_text(as_file(groups))
    for number, test in enumerate(CASES[name]["tests"]):
        step = test.get("interval", "10s")
        whole = {"rule_files": ["rules.yml"], "evaluation_interval": step, "tests": [test]}
        (tmp_path / f"{number}.test").write_text(yaml.safe_dump(whole))
    promtool(tmp_path, "test", "rules", *tmp_path.glob("*.test"))


@pytest.mark.parametrize("alert", ALERTS)
def test_every_alert_has_a_case_that_fires_and_one_that_stays_quiet(alert):
    checks = [check for cases in CASES.values() for check in checks_in(cases)]
    seen = {bool(check.get("exp_alerts")) for check in checks if check["alertname"] == alert}
    assert seen == ({True} if alert == "DeadMansSwitch" else {True, False})


def test_each_alert_names_its_own_section_of_the_manual():
    for name, alert in ALERTS.items():
        topic = alert["annotations"]["runbook"].removeprefix("dgxlens manual ")
        assert manual.find(topic).title == name


def test_the_routing_names_only_alerts_that_exist(tmp_path):
    (budget := tmp_path / "budget.yml").write_text(A_BUDGET)
    known = {*ALERTS, *(alert["alert"] for alert in alerts_in(budget_groups(budget)))}
    routing = (ROOT / "src/dgxlens/monitor/alerts/routing.yml").read_text()
    named = re.findall(r'alertname =~? "?([\w|.+]+)', routing)
    patterns = {pattern for listed in named for pattern in listed.split("|")}
    assert [one for one in patterns if not any(re.fullmatch(one, name) for name in known)] == []


def test_the_rules_read_only_metrics_that_dgxlens_has():
    listed = set(re.findall(r"`(dgxlens[_:][\w:]+)`", manual.find("reference/metrics").text))
    assert set(re.findall(r"dgxlens[_:][\w:]+", "".join(rule_files().values()))) <= listed


def test_with_the_budget_loaded_a_leak_is_one_alert_and_a_tolerated_one_is_none(tmp_path):
    (budget := tmp_path / "budget.yml").write_text(A_BUDGET)
    groups = [*own_groups(), *budget_groups(budget)]
    wanted = ("dgxlens-budget", "dgxlens-replies")
    (tmp_path / "rules.yml").write_text(as_file([one for one in groups if one["name"] in wanted]))
    own = 'host="spark",server="default"'
    series = [
        f'dgxlens_last_finding_timestamp_seconds{{{own},agent="butler",kind="reasoning-leaked"}}',
        f'dgxlens_last_finding_timestamp_seconds{{{own},agent="poet",kind="reasoning-leaked"}}',
        f'dgxlens_exchanges_total{{{own},agent="poet",model="m",outcome="wrong"}}',
    ]
    one_alert = {"labels": '{alertname="LeakOnTheWire",agent="butler"}', "value": 1}
    query = "count by (alertname, agent) (ALERTS)"
    test = {
        "interval": "10s",
        "input_series": [{"series": name, "values": "_ _ 15x6"} for name in series],
        "promql_expr_test": [{"expr": query, "eval_time": "30s", "exp_samples": [one_alert]}],
    }
    whole = {"rule_files": ["rules.yml"], "evaluation_interval": "10s", "tests": [test]}
    # In the worse order the tolerated one fires for one evaluation, less than a message waits.
    (tmp_path / "test").write_text(yaml.safe_dump({**whole, "group_eval_order": [*wanted[::-1]]}))
    promtool(tmp_path, "test", "rules", "test")


def test_the_four_first_alerts_keep_their_names():
    assert {"LeakOnTheWire", "WireLogNotRecording", "WireLogDamaged", "TargetDown"} <= set(ALERTS)
