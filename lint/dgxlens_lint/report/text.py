"""For people: the place, the source line, what will go wrong, and the edit that mends it."""

from collections.abc import Iterator

from dgxlens_lint.findings import Finding, Report, printable

_WIDTH = 100


def render(report: Report) -> str:
    blocks = ["\n".join(_lines(finding)) for finding in report.findings]
    notes = [f"unchecked: {one}" for one in report.unchecked]
    notes += [
        f"waived: {one.finding.place} {one.finding.rule}: {one.reason}" for one in report.waived
    ]
    if notes:
        blocks.append("\n".join(map(printable, notes)))
    return "\n\n".join([*blocks, summary(report)]) + "\n"


def summary(report: Report) -> str:
    errors = sum(finding.severity == "error" for finding in report.findings)
    counts = f"{_count(errors, 'error')}, {_count(len(report.findings) - errors, 'warning')}"
    if report.unchecked:
        counts += f", {len(report.unchecked)} unchecked"
    if report.servers or report.clients:
        counts += f" in {_count(report.servers, 'server')} and {_count(report.clients, 'client')}"
    return f"{counts}."


def _lines(finding: Finding) -> Iterator[str]:
    yield printable(f"{finding.place} {finding.severity} {finding.rule}")
    if line := finding.source_line:
        indent = len(line) - len(line.lstrip())
        start = min(max(indent, finding.column - _WIDTH // 2), finding.column - 1)
        start = indent if len(line) - indent <= _WIDTH and indent < finding.column else start
        yield f"    {printable(line[start : start + _WIDTH])}"
        yield f"    {' ' * len(printable(line[start : finding.column - 1]))}^"
    for sentence in finding.message.replace(". ", ".\n").splitlines():
        yield f"  {sentence}"
    yield f"  fix: {finding.fix}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
