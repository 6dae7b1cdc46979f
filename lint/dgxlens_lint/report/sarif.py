"""For code scanning: SARIF 2.1.0. What is unchecked is a notification."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dgxlens_lint.findings import Finding, Report
from dgxlens_lint.rules import rules


def render(report: Report) -> str:
    descriptions = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.summary},
            "help": {"text": rule.explanation, "markdown": rule.explanation},
        }
        for rule in rules().values()
    ]
    notifications = [
        {"level": "note", "message": {"text": one.reason}, **_located(one.path, one.line)}
        for one in report.unchecked
    ]
    waived = [
        _result(one.finding) | {"suppressions": [{"kind": "inSource", "justification": one.reason}]}
        for one in report.waived
    ]
    waived += [_result(one) | {"suppressions": [{"kind": "external"}]} for one in report.accepted]
    run = {
        "tool": {"driver": {"name": "dgxlens lint", "rules": descriptions}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [*map(_result, report.findings), *waived],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(finding: Finding) -> dict[str, Any]:
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": f"{finding.message} Fix: {finding.fix}"},
        **_located(finding.path, finding.line, finding.column),
    }


def _located(path: str, line: int, column: int = 0) -> dict[str, Any]:
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="surrogateescape")
    location: dict[str, Any] = {"artifactLocation": {"uri": uri}}
    if line:
        location["region"] = {"startLine": line, "startColumn": column or 1}
    return {"locations": [{"physicalLocation": location}]}
