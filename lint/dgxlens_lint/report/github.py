"""For GitHub Actions: workflow commands, which become annotations on the pull request."""

from dgxlens_lint.findings import Report
from dgxlens_lint.report.text import summary

_IN_MESSAGES = "%\r\n"
_IN_PROPERTIES = "%\r\n:,"


def render(report: Report) -> str:
    lines = [
        _command(
            one.severity,
            f"{one.message}\nfix: {one.fix}",
            file=one.path,
            line=one.line,
            col=one.column,
            title=one.rule,
        )
        for one in report.findings
    ]
    lines += [
        _command("notice", one.reason, file=one.path, line=one.line, title="unchecked")
        for one in report.unchecked
    ]
    return "\n".join([*lines, summary(report)]) + "\n"


def _command(level: str, message: str, **properties: str | int) -> str:
    given = (
        f"{name}={_escaped(str(value), _IN_PROPERTIES)}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {','.join(given)}::{_escaped(message, _IN_MESSAGES)}"


def _escaped(text: str, special: str) -> str:
    return text.translate({ord(one): f"%{ord(one):02X}" for one in special})
