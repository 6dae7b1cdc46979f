"""What is never allowed ▶ an alert on its first occurrence."""

from collections.abc import Iterator

from dgxlens.monitor.budget.promql import (
    AGENT,
    ON_HOST,
    PromRule,
    Scope,
    any_of,
    labels_of,
    literal,
    quoted,
)
from dgxlens.records.budget import Rule, Severity, Source

FRESH_MINUTES = 15  # for which one occurrence keeps the alert firing

_FINDINGS = "dgxlens_last_finding_timestamp_seconds"
_OUTCOMES = "dgxlens_last_outcome_timestamp_seconds"
_TOKENS, _BRING_TOKENS = "control-token-leaked", ("tool-call-leaked", "reasoning-leaked")
_LOG_OF_AGENT = "/log?agent={{ $labels.agent | urlquery }}"


def never_alerts(scope: Scope) -> Iterator[PromRule]:
    for rule, kind, agents in scope.rules(Source.FINDING):
        if rule.rate is None and not _is_covered(scope, rule, kind):
            yield from _finding(scope, rule, kind, agents)
    for rule, check, agents in scope.rules(Source.REPORT):
        if rule.rate is None:
            yield from _report(scope, rule, check, agents)
    for rule, outcome, agents in scope.rules(Source.OUTCOME):
        if rule.rate is None:
            yield from _outcome(scope, rule, outcome, agents)


def tolerances(scope: Scope) -> Iterator[PromRule]:
    """Tells the alerts that cover a kind for which agents they must keep quiet."""
    for kind in sorted(scope.covered):
        tolerant = [
            scope.series("dgxlens_exchanges_total", agents)
            for rule, watched, agents in scope.rules(Source.FINDING)
            if watched == kind and not _is_covered(scope, rule, kind)
        ]
        if tolerant:
            expr = f"group without (model, outcome) ({' or '.join(tolerant)})"
            yield {"record": "dgxlens:budget_tolerates", "expr": expr, "labels": {"kind": kind}}


def _is_covered(scope: Scope, rule: Rule, kind: str) -> bool:
    return kind in scope.covered and rule.rate is None and rule.severity is Severity.CRITICAL


def _finding(scope: Scope, rule: Rule, kind: str, agents: str) -> list[PromRule]:
    latest = scope.series(_FINDINGS, f"kind={quoted(kind)}", agents)
    expr = _is_fresh(latest)
    if kind == _TOKENS:  # such a leak has its own alert
        leaks = scope.series(_FINDINGS, any_of("kind", _BRING_TOKENS))
        expr += (
            f"\nunless {_remembered(latest)} <= ignoring (kind) group_left ()"
            f" max without (kind) ({_remembered(leaks)})"
        )
    said = "Likely cause: {{ .Labels.cause }} "
    return _naming_the_exchange(scope, rule, expr, "dgxlens_last_finding_info", "kind", said)


def _report(scope: Scope, rule: Rule, check: str, agents: str) -> list[PromRule]:
    info = "dgxlens_last_failed_report_info"
    latest = scope.series(info, f"check={quoted(check)}", agents)
    expr = f"time() - max without (name, exchange) ({_remembered(latest)}) < {FRESH_MINUTES * 60}"
    said = f"A client reported that {check} failed. "
    return _naming_the_exchange(scope, rule, expr, info, "check", said)


def _outcome(scope: Scope, rule: Rule, outcome: str, agents: str) -> list[PromRule]:
    latest = scope.series(_OUTCOMES, f"outcome={quoted(outcome)}", agents)
    return scope.alert(
        "BudgetNeverBroken",
        _is_fresh(latest),
        rule.severity,
        labels_of(rule),
        summary=_summary(rule),
        description=f"See them: dgxlens log --since 1h --outcome {outcome}",
        link=f"{_LOG_OF_AGENT}&outcome={outcome}",
    )


def _naming_the_exchange(
    scope: Scope, rule: Rule, expr: str, info: str, label: str, said: str
) -> list[PromRule]:
    """The exchange is looked up by the annotations. As a label, each would be a new alert."""
    keys = ("instance", "host", "server", "agent", label)
    series = f"{info}{{{','.join(f'{key}=%q' for key in keys)}}}"
    selector = f"topk(1, {_remembered(series)})"
    values = " ".join(f"$labels.{key}" for key in keys)
    latest = f"{{{{ with printf {quoted(selector)} {values} | query }}}}{{{{ with first . }}}}"
    return scope.alert(
        "BudgetNeverBroken",
        expr,
        rule.severity,
        labels_of(rule),
        summary=_summary(rule),
        description=latest + said + "Latest exchange, from {{ .Labels.name }}:"
        " dgxlens show {{ .Labels.exchange }} (or dgxlens open {{ .Labels.exchange }})"
        "{{ end }}{{ else }}See: dgxlens budget{{ end }}",
        link=latest + "/exchanges/{{ .Labels.exchange | urlquery }}{{ end }}"
        "{{ else }}" + _LOG_OF_AGENT + "{{ end }}",
    )


def _is_fresh(times: str) -> str:
    """Times, because `increase()` cannot see the first step of a counter that is new."""
    return f"time() - {_remembered(times)} < {FRESH_MINUTES * 60}"


def _remembered(series: str) -> str:
    """So that a restart of the sidecar does not end an alert, and then raise it again."""
    return f"last_over_time({series}[2m])"


def _summary(rule: Rule) -> str:
    return f"Never allowed, and seen for {AGENT}{ON_HOST}: {literal(rule.what)}"
