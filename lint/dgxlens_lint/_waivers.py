"""Findings that the user accepts, each with a reason: in a comment, or in the settings."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint._collect import Collection
from dgxlens_lint._settings import Settings, Waiver
from dgxlens_lint.findings import Finding, LintError, Report, Unchecked, Waived
from dgxlens_lint.readers.project import Project
from dgxlens_lint.rules import rule_named
from dgxlens_lint.syntax.tree import Unreadable

_COMMENT = re.compile(r"(?:#|//|;)\s*dgxlens-lint:(.*)", re.IGNORECASE)
_WAIVER = re.compile(r"\s*waive\s+([\w-]+(?:\s*,\s*[\w-]+)*)\s*:\s*(\w.*?)[\s`\\]*", re.IGNORECASE)
_FORM = "# dgxlens-lint: waive RULE: why this is safe here"
_IDLE = "the waiver of {} matches no finding"


class _Inline(NamedTuple):
    rule: str
    reason: str
    lines: range
    path: str
    line: int


def apply(report: Report, found: Collection, settings: Settings, covers_settings: bool) -> Report:
    for waiver in settings.waivers:
        _require_rule(waiver.rule, str(settings.path))
    standing, waived = [], list(report.waived)
    used = {one for old in waived for one in _waivers_of(old.finding, found.project, settings)}
    for finding in report.findings:
        if waivers := list(_waivers_of(finding, found.project, settings)):
            used.update(waivers)
            waived.append(Waived(finding, waivers[0].reason))
        else:
            standing.append(finding)
    idle = [
        Unchecked(_IDLE.format(inline.rule), inline.path, inline.line)
        for path in sorted(found.sources)
        for inline in found.project.once(_comments_in, str(path))
        if inline not in used
    ]
    idle += [
        Unchecked(_IDLE.format(waiver.rule), str(settings.path))
        for waiver in settings.waivers
        if covers_settings and waiver not in used
    ]
    return report._replace(
        findings=tuple(standing), waived=tuple(waived), unchecked=(*report.unchecked, *idle)
    )


def _waivers_of(
    finding: Finding, project: Project, settings: Settings
) -> Iterator[Waiver | _Inline]:
    for place in (finding.place, *finding.related):
        for waiver in settings.waivers:
            if waiver.rule == finding.rule and settings.matches(place.path, waiver.path):
                yield waiver
        for inline in project.once(_comments_in, place.path):
            if inline.rule == finding.rule and place.line in inline.lines:
                yield inline


def _comments_in(project: Project, path: str) -> list[_Inline]:
    lines: list[str] = []
    with contextlib.suppress(Unreadable):
        lines = project.read(Path(path)).split("\n")
    found = []
    for index, line in enumerate(lines):
        if comment := _COMMENT.search(line):
            where = f"{path}:{index + 1}"
            if not (waiver := _WAIVER.fullmatch(comment[1])):
                raise LintError(f"{where}: a waiver needs a rule and a reason: {_FORM}")
            is_alone = not line[: comment.start()].strip()
            covered = _statement_after(lines, index) if is_alone else range(index + 1, index + 2)
            for rule in re.split(r"\s*,\s*", waiver[1].lower()):
                found.append(
                    _Inline(_require_rule(rule, where), waiver[2], covered, path, index + 1)
                )
    return found


def _statement_after(lines: list[str], comment: int) -> range:
    """The next line of code, and those that continue it or are indented under it."""
    code = [n for n in range(comment + 1, len(lines)) if not re.match(r"\s*(#|//|;|$)", lines[n])]
    if not code:
        return range(0)
    last, depth = code[0], _indent(lines[code[0]])
    for index in code[1:]:
        is_item_of_key = lines[code[0]].rstrip().endswith(":") and lines[index][depth:].startswith(
            "- "
        )
        if not (lines[last].endswith("\\") or _indent(lines[index]) > depth or is_item_of_key):
            break
        last = index
    return range(code[0] + 1, last + 2)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _require_rule(rule: str, where: str) -> str:
    try:
        return rule_named(rule).id
    except LintError as error:
        raise LintError(f"{where}: {error}") from None
