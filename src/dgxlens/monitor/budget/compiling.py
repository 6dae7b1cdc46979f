"""`Budget` ▶ Prometheus's rule groups. A job's alerts are here, as the sidecar keeps its time."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import yaml

from dgxlens.monitor.budget.burn_alerts import burn_alerts
from dgxlens.monitor.budget.never_alerts import never_alerts, tolerances
from dgxlens.monitor.budget.promql import ON_HOST, PromRule, Scope, literal, quoted
from dgxlens.monitor.budget.reading import IN_WORDS, RUN_FAILED, RUN_OVERRUN, rules_of
from dgxlens.monitor.budget.silence_alerts import silence_alerts
from dgxlens.records.budget import Budget, Detector, Job, Source

_SEE = "See: dgxlens heartbeat list"
_LINGER_SECONDS = 120  # so that a good run just after a bad one does not hide it
_BAD_RUNS = {  # the alert, the job's state, the event, and in words
    RUN_FAILED: ("HeartbeatFailed", "failed", "failure", "failed"),
    RUN_OVERRUN: ("HeartbeatOverrun", "overrun", "overrun", "ran for too long"),
}


def rule_groups(
    budget: Budget, *, hosts: Sequence[str] = (), covered: Collection[str] = (), page: str = ""
) -> list[dict[str, Any]]:
    """With `hosts` the rules are for those alone, so that others can have another budget.

    `covered` holds kinds of finding whose first occurrence has a critical alert elsewhere. `page`
    is a template for the page's URL, to which each alert's `link` adds its path.
    """
    scope = Scope(budget, hosts, covered, page)
    groups = {
        ("dgxlens-budget", "5s"): [*tolerances(scope), *never_alerts(scope), *job_alerts(scope)],
        ("dgxlens-budget-silence", "30s"): list(silence_alerts(scope)),
        ("dgxlens-budget-burn", "1m"): list(burn_alerts(scope)),  # it reads days of samples
    }
    return [
        {"name": name, "interval": interval, "rules": rules}
        for (name, interval), rules in groups.items()
        if rules
    ]


def rule_file(budget: Budget) -> str:
    """For a Prometheus that dgxlens does not set up."""
    rules = {"groups": rule_groups(budget)}
    text = yaml.dump(rules, Dumper=_Readable, sort_keys=False, allow_unicode=True, width=1000)
    return f"# Compiled by `dgxlens budget compile`. Edit the budget, not this.\n{text}"


class _Readable(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def job_alerts(scope: Scope) -> Iterator[PromRule]:
    for job in scope.budget.jobs:
        yield from _missed(scope, job)
        for detector in _BAD_RUNS:
            yield from _bad_run(scope, job, detector)
        yield from _unknown(scope, job)


def _missed(scope: Scope, job: Job) -> list[PromRule]:
    expr = _in_state(scope, job, 'state=~"missed|never"')
    if not job.on_each_host:  # the sidecars that it does not ping must keep quiet
        alive = _in_state(scope, job, 'state!~"missed|never"')
        missed, never = (_in_state(scope, job, f'state="{each}"') for each in ("missed", "never"))
        expr = f"({missed}\nor on (name) {never})\nunless on (name) {alive}"
    how = '{{ if eq $labels.state "never" }}has never run{{ else }}did not run{{ end }}'
    return scope.alert(
        "HeartbeatMissed",
        expr,
        job.when_silent,
        {"name": job.name},
        summary=f"The job {job.name}{ON_HOST} {how}",
        description=f"It is overdue. {_watching(scope, job)}{_SEE}",
    )


def _bad_run(scope: Scope, job: Job, detector: Detector) -> list[PromRule]:
    alert, state, event, words = _BAD_RUNS[detector]
    rule = next(each for each in rules_of(job) if each.detector == detector)
    named = f"name={quoted(job.name)}"
    when = scope.series("dgxlens_heartbeat_last_timestamp_seconds", named, f'event="{event}"')
    now = _in_state(scope, job, f'state="{state}"')
    expr = f"group without (state, event) ({now}\nor time() - {when} < {_LINGER_SECONDS})"
    said = f"{literal(rule.what)}. " if rule.what != IN_WORDS[detector] else ""
    if rule.rate is not None:
        spent = scope.series("dgxlens_budget_spent_ratio", named, f'detector="{detector}"')
        alert, expr = "BudgetSpent", f"{expr}\nand ignoring (detector) {spent} > 1"
        words += f", as over {rule.rate * 100:g}% of its runs have"
    return scope.alert(
        alert,
        expr,
        rule.severity,
        {"name": job.name, "detector": str(detector)},
        summary=f"The job {job.name}{ON_HOST} {words}",
        description=f"{said}{_watching(scope, job)}{_SEE}",
    )


def _unknown(scope: Scope, job: Job) -> list[PromRule]:
    known = scope.series("dgxlens_heartbeat_state", f"name={quoted(job.name)}")
    return scope.alert(
        "BudgetUnwatched",
        f"{scope.series('dgxlens_budget_loaded')} == 1 unless ignoring (name, state) {known}",
        job.when_silent,
        {"name": job.name, "detector": "heartbeat"},
        summary=f"The sidecar{ON_HOST} does not watch the job {job.name}",
        description=f"Its budget is not Prometheus's, or the job's state is damaged. {_SEE}",
        hold="10m",
    )


def _in_state(scope: Scope, job: Job, matcher: str) -> str:
    """It looks back, so that a restart of the sidecar does not end an alert and raise it again."""
    state = scope.series("dgxlens_heartbeat_state", f"name={quoted(job.name)}", matcher)
    return f"last_over_time({state}[2m]) == 1"


def _watching(scope: Scope, job: Job) -> str:
    whats = [rule.what for rule, name, _ in scope.rules(Source.JOB) if name == job.name]
    return f"It watches for: {literal('; '.join(dict.fromkeys(whats)))}. " if whats else ""
