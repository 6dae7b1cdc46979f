"""For programs: `"findings"` and `"unchecked"`, and `"waived"` and `"accepted"` if any is."""

import json

from dgxlens_lint.findings import Finding, Report

_FIELDS = ("rule", "severity", "message", "fix", "path", "line", "column")


def render(report: Report) -> str:
    document = {
        "findings": [_fields(finding) for finding in report.findings],
        "unchecked": [one._asdict() for one in report.unchecked],
    }
    if report.waived:
        document["waived"] = [
            _fields(one.finding) | {"reason": one.reason} for one in report.waived
        ]
    if report.accepted:
        document["accepted"] = [_fields(finding) for finding in report.accepted]
    return json.dumps(document, indent=2) + "\n"


def _fields(finding: Finding) -> dict[str, object]:
    return {name: getattr(finding, name) for name in _FIELDS}
