"""Servers and clients -> one report."""

from collections.abc import Iterable

from dgxlens_lint import rules
from dgxlens_lint.findings import Finding, Report, Unchecked
from dgxlens_lint.rules._setup import Setup


def judge(setups: Iterable[Setup], unchecked: Iterable[Unchecked] = ()) -> Report:
    """Hosts and clients often share a fault. It is reported once, at its worst."""
    findings: dict[tuple[object, ...], Finding] = {}
    blind_spots = list(unchecked)
    for setup in setups:
        found, unseen = rules.check(setup)
        blind_spots += unseen
        for finding in found:
            key = (finding.path, finding.line, finding.column, finding.rule, finding.fix)
            if key not in findings or (findings[key].severity, finding.severity) == _WORSE:
                findings[key] = finding
    return Report(
        findings=tuple(findings[key] for key in sorted(findings)),
        unchecked=tuple(sorted(set(blind_spots), key=lambda one: (one.path, one.line, one.reason))),
    )


_WORSE = ("warning", "error")
