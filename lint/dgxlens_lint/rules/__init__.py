"""Servers and clients -> findings.

A *setup* is one server with one of its clients, or with none. A *rule* is one module here, named
as its id is. Its docstring is its page in the manual, `FAILS` and `PASSES` are the examples there,
and `check(setup)` yields *faults*, and what it could not check.
"""

import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint.findings import (
    Finding,
    LintError,
    Report,
    Unchecked,
    Waived,
    printable,
    without_secrets,
)
from dgxlens_lint.rules._blind_spots import blind_spots
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.rules._slips import nearest
from dgxlens_lint.text import Place

# What these find is a fault of one release's code, and not of the settings as such.
_OF_THE_RELEASE = (
    "parser-unknown",
    "quantization-unknown",
    "release-breaks-model",
    "thinking-switch-unset",
    "tool-calls-gated-on-reasoning",
    "unknown-flag",
)
# The others judge how requests are answered, which a headless node leaves to its head.
_OF_A_WORKER = (
    "broken-json",
    "config-file-ignored",
    "flags-cut-off",
    "invalid-value",
    "malformed-argument",
    "parser-unknown",
    "quantization-unknown",
    "rank-cannot-join",
    "ranks-disagree",
    "release-unpinned",
    "script-saved-for-windows",
    "secret-on-command-line",
    "serve-command-doubled",
    "serve-command-missing",
    "spark-memory-share",
    "unknown-flag",
)


class Rule(NamedTuple):
    id: str
    summary: str
    explanation: str
    fails: Mapping[str, str]
    """An example, as file names and their content."""
    passes: Mapping[str, str]
    check: Callable[[Setup], Iterable[Fault | Unchecked]]


@cache
def rules() -> Mapping[str, Rule]:
    names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    return {rule.id: rule for rule in map(_rule, names)}


def rule_named(rule_id: str) -> Rule:
    if rule_id not in rules():
        raise LintError(f"there is no rule {rule_id}. Did you mean {nearest(rule_id, rules(), 0)}?")
    return rules()[rule_id]


def _rules_for(setup: Setup) -> list[Rule]:
    return [one for one in rules().values() if one.id in _OF_A_WORKER or not setup.is_worker]


def _check(setup: Setup) -> tuple[list[Finding], list[Unchecked]]:
    findings, unchecked = [], list(blind_spots(setup))
    for rule in _rules_for(setup):
        for result in rule.check(setup):
            if isinstance(result, Unchecked):
                unchecked.append(result)
            else:
                findings.append(_finding(rule, _unless_patched(rule, result, setup), setup))
    return [*findings, *_if_unset(setup, findings)], unchecked


def _unless_patched(rule: Rule, fault: Fault, setup: Setup) -> Fault:
    if not (setup.server.patch and fault.severity == "error" and rule.id in _OF_THE_RELEASE):
        return fault
    message = (
        f"{fault.message} But vLLM is patched here ({setup.server.patch}), which may mend that."
    )
    return Fault("warning", fault.at, message, fault.fix)


def _if_unset(setup: Setup, certain: list[Finding]) -> Iterator[Finding]:
    """The errors that only a variable from outside can avert, as warnings."""
    if not (left_out := setup.with_unset_left_out()):
        return
    bare, names = left_out
    found = {finding.rule for finding in certain}
    for rule in _rules_for(setup):
        for fault in rule.check(bare) if rule.id not in found else ():
            if isinstance(fault, Fault) and fault.severity == "error":
                condition = f"What follows holds if nothing sets {' or '.join(names)}."
                message = f"{condition} {fault.message}"
                doubted = fault._replace(severity="warning", message=message, edit=None)
                yield _finding(rule, doubted, bare)


def _rule(name: str) -> Rule:
    module = importlib.import_module(f"{__name__}.{name}")
    summary, _, explanation = (module.__doc__ or "").strip().partition("\n\n")
    fails, passes = (
        {"serve.sh": example} if isinstance(example, str) else example
        for example in (module.FAILS, module.PASSES)
    )
    return Rule(name.replace("_", "-"), summary, explanation, fails, passes, module.check)


def _finding(rule: Rule, fault: Fault, setup: Setup) -> Finding:
    declared = [setup.server.at, *([setup.client.at] if setup.client else [])]
    declared += setup.server.declared_at
    related = tuple(place for text in declared if (place := text.place))
    place = fault.at.place or next(iter(related), Place(""))
    variable = fault.at.source and fault.at.source.variable
    names_one = any(name in fault.fix for name in setup.server.variables.values())
    fix = f"{fault.fix} (edit {variable})" if variable and not names_one else fault.fix
    return Finding(
        rule=rule.id,
        severity=fault.severity,
        message=printable(fault.message),
        fix=printable(fix),
        path=place.path,
        line=place.line,
        column=place.column,
        source_line=without_secrets(place.source_line, setup.secrets),
        edit=fault.edit,
        related=related,
        basis=printable(fault.basis),
    )


def judge(setups: Iterable[Setup], unchecked: Iterable[Unchecked] = ()) -> Report:
    """Hosts and clients often share a fault. It is reported once, at its worst."""
    findings: dict[tuple[object, ...], Finding] = {}
    waived: dict[tuple[object, ...], Waived] = {}
    blind_spots = list(unchecked)
    for setup in setups:
        found, unseen = _check(setup)
        blind_spots += unseen
        for finding in found:
            key = (finding.path, finding.line, finding.column, finding.rule, finding.fix)
            if reason := setup.server.waivers.get(finding.rule):
                waived[key] = Waived(finding, reason)
            elif key not in findings or finding.severity == "error" != findings[key].severity:
                findings[key] = finding
    return Report(
        findings=tuple(findings[key] for key in sorted(findings)),
        unchecked=tuple(sorted(set(blind_spots), key=lambda one: (one.path, one.line, one.reason))),
        waived=tuple(waived.values()),
    )
