"""Making the edits that have one right answer.

An edit is only a guess at the file's quoting, so each is tried in memory first. It is kept if its
finding is then gone, and the arguments are no worse formed than they were.
"""

import difflib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint._run import Run
from dgxlens_lint.findings import Edit, Finding, LintError, Report, without_secrets
from dgxlens_lint.readers.project import Project, decoded
from dgxlens_lint.text import legible

_MOST_ROUNDS = 50
# Mending one mistake may uncover another, but must not cause these.
_SIGNS_OF_A_BAD_EDIT = (
    "broken-json",
    "flags-cut-off",
    "invalid-value",
    "malformed-argument",
    "parser-unknown",
    "parser-wrong-for-model",
    "unknown-flag",
)


class Fixes(NamedTuple):
    contents: Mapping[str, bytes]
    """The new content of each file that changes."""
    edits: int
    report: Report
    """What is left once they are made."""
    secrets: frozenset[str] = frozenset()

    def diff(self) -> str:
        """With keys and tokens starred out, since it ends up in CI's logs."""
        lines: list[str] = []
        for path, content in self.contents.items():
            old, new = (
                legible(decoded(one)[0]).splitlines(keepends=True)
                for one in (Path(path).read_bytes(), content)
            )
            diff = list(difflib.unified_diff(old, new, path, path, n=1))
            lines += diff[:2]
            lines += (one[0] + without_secrets(one[1:], self.secrets) for one in diff[2:])
        return "".join(
            one if one.endswith("\n") else f"{one}\n\\ No newline at end of file\n" for one in lines
        )

    def write(self) -> None:
        for path, content in self.contents.items():
            try:
                _replace(Path(os.path.realpath(path)), content)
            except OSError as error:
                raise LintError(f"{path}: it cannot be written: {error.strerror}") from None


def plan(run: Run) -> Fixes:
    report, originals = run.report(), Project([], [])
    edited: dict[str, str] = {}
    made: dict[str, list[Edit]] = {}
    refused: set[Edit] = set()
    for _ in range(_MOST_ROUNDS):
        # One edit to a file in each round, so that a failure has one suspect.
        chosen = {
            one.edit.path: (one, one.edit)
            for one in reversed(report.findings)
            if one.edit and one.edit not in refused and os.path.isfile(one.edit.path)
        }
        if not chosen:
            break
        trial = edited | {
            path: _applied(edit, edited.get(path) or originals.read(Path(path)))
            for path, (_, edit) in chosen.items()
        }
        after = _report_of(run, trial)
        failed = _failed(chosen, report, after)
        refused |= failed
        if after and not failed:
            edited, report = trial, after
            for path, (_, edit) in chosen.items():
                made.setdefault(path, []).append(edit)
    contents = {path: _saved(Path(path).read_bytes(), edits) for path, edits in made.items()}
    return Fixes(contents, sum(map(len, made.values())), report, frozenset(run.secrets))


def _report_of(run: Run, edited: Mapping[str, str]) -> Report | None:
    try:
        return run.report(edited)
    except LintError:
        return None


def _failed(
    chosen: dict[str, tuple[Finding, Edit]], before: Report, after: Report | None
) -> set[Edit]:
    if after is None or (after.servers, after.clients) != (before.servers, before.clients):
        return {edit for _, edit in chosen.values()}
    was, now = (
        Counter((one.path, one.rule) for one in report.findings) for report in (before, after)
    )
    return {
        edit
        for finding, edit in chosen.values()
        if now[finding.path, finding.rule] >= was[finding.path, finding.rule]
        or any(now[finding.path, rule] > was[finding.path, rule] for rule in _SIGNS_OF_A_BAD_EDIT)
    }


def _applied(edit: Edit, text: str) -> str:
    return str(text)[: edit.start] + edit.replacement + str(text)[edit.end :]


def _saved(original: bytes, edits: list[Edit]) -> bytes:
    """The edits made to the file as it was saved: its encoding and its line ends stay."""
    text, save = decoded(original)
    line_end = "\r\n" if "\r\n" in text else "\n"
    for edit in edits:
        start, end = (_offset_with_returns(text, one) for one in (edit.start, edit.end))
        text = text[:start] + edit.replacement.replace("\n", line_end) + text[end:]
    return save(text)


def _offset_with_returns(text: str, offset: int) -> int:
    position = 0
    while 0 <= (found := text.find("\r\n", position)) < offset:
        offset, position = offset + 1, found + 2
    return offset


def _replace(path: Path, content: bytes) -> None:
    """All at once, so that a full disk leaves the old file."""
    handle, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        shutil.copymode(path, name)
        if os.geteuid() == 0:
            os.chown(name, path.stat().st_uid, path.stat().st_gid)
        os.replace(name, path)
    except OSError:
        os.unlink(name)
        raise
