"""Names and sentences from the file, quoted for PromQL and for the templates in annotations."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dgxlens.records.budget import EVERY_AGENT, Budget, Detector, Rule, Severity, Source, escaped
from dgxlens.records.own import OWN_AGENTS

PromRule = dict[str, Any]

AGENT = "{{ $labels.agent }}"
ON_HOST = "{{ with $labels.host }} on {{ . }}{{ end }}"


def quoted(text: str) -> str:
    """PromQL and Go's templates both read a printable string as JSON writes it."""
    return json.dumps(text, ensure_ascii=False)


def literal(text: str) -> str:
    """Text that a template prints as it is."""
    return f"{{{{ {quoted(text)} }}}}" if "{" in text else text


def any_of(label: str, values: Collection[str]) -> str:
    if len(values) == 1:
        return f"{label}={quoted(*values)}"
    return f"{label}=~{quoted('|'.join(map(escaped, sorted(values))))}"


@dataclass(frozen=True)
class Scope:
    """A budget, and the Prometheus that it is compiled for."""

    budget: Budget
    hosts: Sequence[str] = ()
    covered: Collection[str] = ()
    page: str = ""

    def series(self, metric: str, *matchers: str) -> str:
        every = [*matchers, *([any_of("host", self.hosts)] if self.hosts else [])]
        return f"{metric}{{{', '.join(every)}}}" if every else metric

    def rules(self, *sources: Source) -> Iterator[tuple[Rule, str, str]]:
        """Each agents' rule on these sources, its detector's name, and matchers for its agents."""
        earlier: dict[Detector, list[str]] = defaultdict(list)
        for rule in self.budget.rules:
            if rule.detector and rule.detector.source in sources:
                yield rule, rule.detector.name, _agents(rule, earlier[rule.detector])
                earlier[rule.detector].append(rule.agent_pattern)

    def alert(
        self,
        name: str,
        expr: str,
        severity: Severity,
        labels: dict[str, str],
        *,
        summary: str,
        description: str,
        link: str = "/",
        hold: str | None = None,
        keep: str | None = None,
    ) -> list[PromRule]:
        """None at all if it is to be ignored."""
        annotations = {
            "summary": summary,
            "description": description,
            "runbook": f"dgxlens manual {name}",
            **({"link": self.page + link} if self.page else {}),
        }
        rule = {
            "alert": name,
            "expr": expr,
            "for": hold,
            "keep_firing_for": keep,
            "labels": {"severity": severity.value, **labels},
            "annotations": annotations,
        }
        wanted = severity is not Severity.IGNORE
        return [{key: value for key, value in rule.items() if value}] if wanted else []


def labels_of(rule: Rule) -> dict[str, str]:
    return {"detector": str(rule.detector), "budget": literal(rule.agent)}


def _agents(rule: Rule, overriding: list[str]) -> str:
    if "*" not in rule.agent:
        return f"agent={quoted(rule.agent)}"
    pattern = "(?s:.+)" if rule.agent == EVERY_AGENT else rule.agent_pattern
    return f"agent=~{quoted(pattern)}, agent!~{quoted('|'.join([*OWN_AGENTS, *overriding]))}"
