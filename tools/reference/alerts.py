"""Every alert: when it fires, how severe it is, and what to do."""

import re
from importlib.resources import files

import yaml

from dgxlens.monitor.alerts import routing
from dgxlens.monitor.alerts.ruleset import alerts_in, written_groups
from tools.reference._markdown import in_a_row, page, paragraph

_OPENING = """
# Alerts

`dgxlens manual NAME` prints the section of one alert. Run the commands that begin with `dgxlens` on
the machine that you deploy from, and all others on the host. [Alerts](../alerts.md) says how to
choose who is told.

One cause gives one message, because its alert holds back those of its symptoms. Whatever is still
wrong when the cause has ended is sent then.
"""
_SEVERITIES = {
    "critical": "It is critical.",
    "warning": "It is a warning.",
    "none": "It is sent to no person.",
}


def runbooks() -> dict[str, dict[str, str]]:
    own = {
        rule["alert"]: {**rule["runbook"], "severity": _SEVERITIES[rule["labels"]["severity"]]}
        for rule in alerts_in(written_groups())
    }
    return own | yaml.safe_load(files("dgxlens.monitor.budget").joinpath("runbook.yml").read_text())


def text() -> str:
    every, inhibiting = runbooks(), routing.config([])["inhibit_rules"]
    blocks = [_OPENING]
    for name, runbook in every.items():
        blocks += [f"## {name}", paragraph(f"{runbook['when']} {runbook['severity']}")]
        blocks.append(paragraph(f"**What to do.** {runbook['do']}"))
        if held := _symptoms_of(name, list(every), inhibiting):
            blocks.append(paragraph(f"While it fires, it can hold back {in_a_row(held)}."))
    return page(*blocks)


def _symptoms_of(name: str, names: list[str], rules: list[dict]) -> list[str]:
    def names_in(matchers: list[str]) -> list[str]:
        pattern = re.fullmatch(r'alertname =~? "?(.+?)"?', matchers[0])[1]
        return [one for one in names if re.fullmatch(pattern, one)]

    own = (rule for rule in rules if name in names_in(rule["source_matchers"]))
    return sorted({one for rule in own for one in names_in(rule["target_matchers"])} - {name})
