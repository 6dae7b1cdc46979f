"""The rule files, the same for the role, the demo and a Prometheus of the user's own."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

Group = dict[str, Any]

HEADER = "# Written by dgxlens. The next deploy overwrites it.\n"
_GROUPS = ("replies", "serving", "host", "watching")
_LEAKS = ("tool-call-leaked", "reasoning-leaked", "control-token-leaked")  # LeakOnTheWire's

# The sidecar publishes its page's address. An alert about a whole host takes any of its servers'.
# The link's path follows, and then the end of this `with`.
_WITH_PAGE = (
    '{{ with printf "last_over_time(dgxlens_page_info{host=%q,server=~%q}[15m])"'
    ' $labels.host (or $labels.server ".*") | query }}{{ . | first | label "url" }}'
)


def rule_files(budgets: Mapping[Path | None, Sequence[str]] | None = None) -> dict[str, str]:
    """By name. `budgets` has the hosts of each budget's file, where None is the shipped one."""
    budgets = {None: ()} if budgets is None else budgets
    compiled = [
        {**group, "name": group["name"] + (f"-{number}" if number > 1 else "")}
        for number, (path, hosts) in enumerate(budgets.items(), start=1)
        for group in budget_groups(path, hosts if len(budgets) > 1 else ())
    ]
    return {"alerts.yml": as_file(own_groups()), "budgets.yml": as_file(compiled)}


def written_groups() -> list[Group]:
    """As they stand in rules/, with each alert's `runbook` and each series' `meaning`."""
    folder = files(__package__) / "rules"
    return [yaml.safe_load((folder / f"{name}.yml").read_text("utf-8")) for name in _GROUPS]


def own_groups() -> list[Group]:
    """For Prometheus. An alert says how to open its runbook, and its `link` becomes a URL."""
    groups = written_groups()
    for rule in (rule for group in groups for rule in group["rules"]):
        del rule["runbook" if "alert" in rule else "meaning"]  # those are for the manual
    for alert in alerts_in(groups):
        notes = alert["annotations"]
        notes["link"] = _WITH_PAGE + notes.get("link", "/") + "{{ end }}"
        notes["runbook"] = f"dgxlens manual {alert['alert']}"
    return groups


def budget_groups(path: Path | None, hosts: Sequence[str] = ()) -> list[Group]:
    """Hosts that share a budget are compiled together, as a job may ping any one of them."""
    from dgxlens.monitor import budget  # it needs more libraries than Ansible brings

    compiled = budget.rule_groups(
        budget.read_budget(path), hosts=hosts, covered=_LEAKS, page=_WITH_PAGE
    )
    for alert in alerts_in(compiled):
        alert["annotations"]["link"] += "{{ end }}"
    return compiled


def alerts_in(groups: Sequence[Group]) -> list[dict[str, Any]]:
    return [rule for group in groups for rule in group["rules"] if "alert" in rule]


def as_file(groups: list[Group]) -> str:
    return as_yaml({"groups": groups})


class _Dumper(yaml.SafeDumper):
    """Keeps a query's lines, and writes no anchors."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(document: object) -> str:
    return HEADER + yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, width=100, allow_unicode=True
    )
