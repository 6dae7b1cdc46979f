"""Findings that a team accepts as they are today, so that only new ones fail a run.

One is known by its file, its rule, its severity, the text of its line and its basis, so it may move
within the file. Each entry covers one finding.
"""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint._settings import FILE_NAME as SETTINGS
from dgxlens_lint._settings import nearest
from dgxlens_lint.findings import Finding, LintError, Report, printable
from dgxlens_lint.readers.project import text_of
from dgxlens_lint.syntax.tree import Unreadable

FILE_NAME = ".dgxlens-lint-accepted.json"


class _Entry(NamedTuple):
    path: str
    rule: str
    severity: str
    text: str
    basis: str


class Accepted:
    def __init__(self, paths: Sequence[str]) -> None:
        """A new file goes beside the settings, else atop the repository, else in the path."""
        self._paths = [Path(os.path.abspath(path)) for path in paths]
        first = Path(paths[0])
        neighbour = nearest(SETTINGS, first) or nearest(".git", first)
        folder = neighbour.parent if neighbour else first if os.path.isdir(first) else first.parent
        self.path = nearest(FILE_NAME, first) or folder / FILE_NAME

    def apply(self, report: Report) -> Report:
        left = Counter(self._load())
        new: list[Finding] = []
        accepted: list[Finding] = []
        for finding in report.findings:
            entry = self._entry(finding)
            (accepted if left[entry] > 0 else new).append(finding)
            left[entry] -= 1
        return report._replace(findings=tuple(new), accepted=tuple(accepted))

    def write(self, report: Report) -> None:
        """Entries for files outside this run stay."""
        entries = [one for one in self._load() if not self._is_in_run(one)]
        entries += map(self._entry, (*report.findings, *report.accepted))
        lines = ",".join(f"\n{json.dumps(one._asdict())}" for one in sorted(entries))
        try:
            self.path.write_text(f"[{lines}\n]\n")
        except OSError as error:
            raise LintError(f"{self.path}: it cannot be written: {error.strerror}") from None

    def _entry(self, finding: Finding) -> _Entry:
        path = Path(os.path.relpath(finding.path or ".", self.path.parent)).as_posix()
        text = printable(finding.source_line.strip())
        return _Entry(path, finding.rule, finding.severity, text, finding.basis)

    def _is_in_run(self, entry: _Entry) -> bool:
        path = Path(os.path.abspath(self.path.parent / entry.path))
        return any(path.is_relative_to(root) for root in self._paths)

    def _load(self) -> list[_Entry]:
        try:
            entries = json.loads(text_of(str(self.path), self.path.read_bytes()))
            return [_Entry(*(str(entry[name]) for name in _Entry._fields)) for entry in entries]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError, TypeError, KeyError, RecursionError, Unreadable):
            advice = "restore it, or delete it and run with --accept"
            raise LintError(f"{self.path}: it is no list of accepted findings; {advice}") from None
