"""The compiled alerts, run by promtool. Samples and evaluations are a minute apart."""

import re
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from dgxlens import manual
from dgxlens.monitor.budget import read_budget, rule_groups
from dgxlens.monitor.budget.compiling import rule_file
from dgxlens.monitor.budget.reading import parse_budget
from tests.programs import promtool

HERE = Path(__file__).parent
CASES = yaml.safe_load((HERE / "cases.yml").read_text())
SOURCE = HERE.parents[2] / "src/dgxlens/monitor/budget"


def compiled(case):
    budget = parse_budget(dedent(case.get("budget", "format: 1")).encode(), "the case")
    return rule_groups(budget, page="http://page", **case.get("options", {}))


def firing_at(case, at, alerts):
    """Every alert that fires then, so that one too many fails the case."""
    labels = ", ".join(["alertname", *case["by"]])
    samples = [{"labels": f"{{{alert}}}", "value": 1} for alert in alerts]
    query = f'count by ({labels}) (ALERTS{{alertstate="firing"}})'
    return {"expr": query, "eval_time": at, "exp_samples": samples}


def as_promtool_has_it(case):
    step = case.get("step", "1m")
    assert all(isinstance(v, str) for v in case["series"].values()), "YAML reads 0x20 as 32"
    test = {
        "interval": step,
        "input_series": [{"series": name, "values": v} for name, v in case["series"].items()],
        "promql_expr_test": [
            *(firing_at(case, *moment) for moment in case["firing"].items()),
            *case.get("queries", []),
        ],
        "alert_rule_test": case.get("messages", []),
    }
    return {"rule_files": ["rules.yml"], "evaluation_interval": step, "tests": [test]}


@pytest.mark.parametrize("name", CASES)
def test_alerts_fire_and_stay_quiet(tmp_path, name):
    case = CASES[name]
    groups = [group for group in compiled(case) if ("burn" in group["name"]) == ("burn" in name)]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": groups}))
    (tmp_path / "test.yml").write_text(yaml.safe_dump(as_promtool_has_it(case)))
    promtool(tmp_path, "test", "rules", "test.yml")


def test_every_kind_of_alert_fires_in_some_case_and_has_its_section_in_the_manual():
    rules = [rule for case in CASES.values() for group in compiled(case) for rule in group["rules"]]
    runbooks = {rule["alert"]: rule["annotations"]["runbook"] for rule in rules if "alert" in rule}
    expected = str([case["firing"] for case in CASES.values()])
    for alert, runbook in runbooks.items():
        assert f'alertname="{alert}"' in expected
        assert manual.find(runbook.removeprefix("dgxlens manual ")).title == alert
    assert set(runbooks) == set(yaml.safe_load((SOURCE / "runbook.yml").read_text()))


def test_promtool_finds_nothing_to_say_of_the_shipped_budget_or_the_manuals(tmp_path):
    examples = [
        block.partition("```")[0]
        for page in manual.contents().values()
        for block in page.text.split("```yaml")[1:]
    ]
    examples = [text for text in examples if re.search("^(agents|jobs):", text, re.MULTILINE)]
    assert examples
    budgets = [read_budget(None), *(parse_budget(text.encode(), "example") for text in examples)]
    for number, budget in enumerate(budgets):
        (tmp_path / f"{number}.yml").write_text(rule_file(budget))
    promtool(tmp_path, "check", "rules", "--lint=all", "--lint-fatal", *tmp_path.iterdir())
