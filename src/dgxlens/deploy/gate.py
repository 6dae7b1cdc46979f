"""The gate: lint what will be installed, and let only a passing plan out."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dgxlens.deploy.host import Host, cached_size_gb, plan_on
from dgxlens.deploy.servers import docker_options, spec_of, specs_of
from dgxlens.errors import UserError
from dgxlens_lint.deployment import INSTANCES, PROFILES, Plan, ServerSpec, VariableError, plan_of
from dgxlens_lint.findings import LintError, Report
from dgxlens_lint.gate import RULE_IDS, check_plan, rejects
from dgxlens_lint.readers import inventory
from dgxlens_lint.report.text import render

REFUSALS = (UserError, VariableError, LintError)

_EXAMPLE = 'vllm_lint_waivers: [{rule: RULE, reason: "why this is safe here"}]'


class GateResult(NamedTuple):
    rejected: list[str]
    """The rules that stop the deploy."""
    report: str
    """Empty if there is nothing to say."""


def lint_servers(variables: Mapping[str, Any], host: Host | None = None) -> dict[str, Any]:
    """The result for all of a host's servers that are ours to start, for a play to show."""
    try:
        specs = specs_of(variables)
    except REFUSALS as error:
        return {"passed": False, "report": str(error)}
    passed, reports = True, []
    for spec in (spec for spec in specs if spec.managed):
        try:
            rejected, report = on_host(spec, host) if host else before_connecting(spec)
            passed &= not rejected
        except REFUSALS as error:
            passed, report = False, str(error)
        if report:
            reports.append(f"Server {spec.name}:\n{report}" if variables.get(INSTANCES) else report)
    return {"passed": passed, "report": "\n".join(reports)}


def before_connecting(spec: ServerSpec) -> GateResult:
    """Rejects only if no profile could pass, as the host's is not known yet."""
    profiles = PROFILES if spec.profile == "auto" else [spec.profile]
    results = [_check(plan_of(spec, name), spec) for name in profiles]
    return min(results, key=lambda result: len(result.rejected))


def on_host(spec: ServerSpec, host: Host) -> GateResult:
    return _check(plan_on(spec, host), spec)


def passing_plan(server: Mapping[str, Any], host: Host) -> dict[str, Any]:
    """The only way from the role's variables to vLLM's arguments. Fails unless the gate passes."""
    spec = spec_of(server)
    plan = plan_on(spec, host)
    if (result := _check(plan, spec)).rejected:
        raise UserError(result.report)
    return {
        **plan._asdict(),
        "docker_options": docker_options(plan, host),
        "is_cached": cached_size_gb(host, plan.model) is not None,
    }


def judge(report: Report, spec: ServerSpec) -> GateResult:
    waivers = _read_waivers(spec.lint_waivers)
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


def _check(plan: Plan, spec: ServerSpec) -> GateResult:
    result = judge(check_plan(plan, spec.client_configs), spec)
    if not result.rejected:
        return result
    return result._replace(report=f"{result.report}\n{_how_to_waive(result.rejected)}")


def _read_waivers(entries: Sequence[object]) -> dict[str, str]:
    """Rule -> reason."""
    waivers = {}
    for entry in entries:
        if not isinstance(entry, Mapping):
            raise UserError(f"vllm_lint_waivers must be a list such as this. {_EXAMPLE}")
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


def hidden_files(sources: Sequence[str], host: str, groups: Sequence[str]) -> list[str]:
    """Why some of the host's variables, in Ansible's inventory `sources`, would have no effect."""
    paths = [path for path in map(Path, sources) if os.path.exists(path)]
    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
    return [why for one in folders for _, why in inventory.hidden_files(one, host, groups)]
