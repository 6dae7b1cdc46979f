"""The gate: lint what will be installed, and let only a passing plan out."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from dgxlens.deploy.host import Host, plan_on, profiles_allowed
from dgxlens.errors import UserError
from dgxlens_lint.deployment import Plan, plan_for
from dgxlens_lint.findings import Report
from dgxlens_lint.gate import RULE_IDS, check_plan, rejects
from dgxlens_lint.report.text import render

_EXAMPLE = 'vllm_lint_waivers: [{rule: RULE, reason: "why this is safe here"}]'


class GateResult(NamedTuple):
    rejected: list[str]
    """The rules that stop the deploy."""
    report: str
    """Empty if there is nothing to say."""


def before_connecting(settings: Mapping[str, Any]) -> GateResult:
    """Rejects only if no profile could pass, as the host's is not known yet."""
    verdicts = [_check(plan_for(settings, name), settings) for name in profiles_allowed(settings)]
    return min(verdicts, key=lambda verdict: len(verdict.rejected))


def on_host(settings: Mapping[str, Any], host: Host) -> GateResult:
    return _check(plan_on(settings, host), settings)


def passing_plan(settings: Mapping[str, Any], host: Host) -> Plan:
    plan = plan_on(settings, host)
    verdict = _check(plan, settings)
    if verdict.rejected:
        raise UserError(verdict.report)
    return plan


def judge(report: Report, settings: Mapping[str, Any]) -> GateResult:
    waivers = _read_waivers(settings.get("vllm_lint_waivers") or [])
    standing = tuple(finding for finding in report.findings if finding.rule not in waivers)
    fired = {finding.rule for finding in report.findings}
    lines = []
    if standing or report.unchecked:
        lines.append(render(report._replace(findings=standing)).strip())
    for rule, reason in waivers.items():
        lines.append(f"waived {rule}: {reason}" if rule in fired else f"{rule} needs no waiver.")
    return GateResult(sorted({one.rule for one in standing if rejects(one)}), "\n".join(lines))


def misspellings(names: Iterable[str], known: list[str]) -> list[str]:
    """A misspelt variable is not an error to Ansible: the default would go live in its place."""
    return [
        f"{name} is set and has no effect. Did you mean {nearest[0]}?"
        for name in sorted(set(names) - set(known))
        if (nearest := difflib.get_close_matches(name, known, n=1, cutoff=0.85))
    ]


def _check(plan: Plan, settings: Mapping[str, Any]) -> GateResult:
    paths = settings.get("vllm_client_configs") or []
    verdict = judge(check_plan(plan, [paths] if isinstance(paths, str) else paths), settings)
    if not verdict.rejected:
        return verdict
    return verdict._replace(report=f"{verdict.report}\n{_how_to_waive(verdict.rejected)}")


def _read_waivers(entries: object) -> dict[str, str]:
    """Rule -> reason."""
    if not isinstance(entries, list) or not all(isinstance(one, Mapping) for one in entries):
        raise UserError(f"vllm_lint_waivers must be a list such as this. {_EXAMPLE}")
    waivers = {}
    for entry in entries:
        rule, reason = str(entry.get("rule") or "").strip(), entry.get("reason")
        if rule not in RULE_IDS:
            nearest = difflib.get_close_matches(rule, RULE_IDS, n=1)
            advice = f"Did you mean {nearest[0]}?" if nearest else _EXAMPLE
            raise UserError(f"vllm_lint_waivers names {rule!r}, which is no rule. {advice}")
        if not isinstance(reason, str) or not reason.strip():
            raise UserError(f"The waiver of {rule} gives no reason. {_EXAMPLE}")
        waivers[rule] = reason.strip()
    return waivers


def _how_to_waive(rules: list[str]) -> str:
    entries = [f"    - {{rule: {rule}, reason: WHY}}" for rule in rules]
    return "\n".join(["To deploy it all the same, set:", "  vllm_lint_waivers:", *entries])
