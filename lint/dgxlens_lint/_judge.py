"""Servers and clients -> one report."""

from collections.abc import Iterable

from dgxlens_lint import rules
from dgxlens_lint.findings import Finding, Report, Unchecked, Waived
from dgxlens_lint.rules._setup import Setup


def judge(setups: Iterable[Setup], unchecked: Iterable[Unchecked] = ()) -> Report:
    """Hosts and clients often share a fault. It is reported once, at its worst."""
    findings: dict[tuple[object, ...], Finding] = {}
    waived: dict[tuple[object, ...], Waived] = {}
    blind_spots = list(unchecked)
    for setup in setups:
        found, unseen = rules.check(setup)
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
