"""What a run of the linter gives back."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from dgxlens_lint.text import UNKNOWN, Place, Text

Severity = Literal["error", "warning"]

_SECRETS = re.compile(
    r"""(?ix) (?: (?:api[-_]?key|token|secret|password)(?![\w-]) ["']? (?:\s*[=:]\s*|[\s,]+) ["']?
                | \b(?=hf_[a-z0-9]{8}|sk-) )
        (?P<secret> [^\s"',$\\{-][^\s"',]* )"""
)


class LintError(Exception):
    """The linter could not do its job. The message names the place and the cause."""


class Edit(NamedTuple):
    """Replace the characters from `start` to `end` of a file whose lines end in "\\n"."""

    path: str
    start: int
    end: int
    replacement: str


class Finding(NamedTuple):
    rule: str
    severity: Severity
    message: str
    fix: str
    path: str
    line: int
    """From 1; 0 where the setting is in no file, such as a running container's."""
    column: int = 0
    source_line: str = ""
    edit: Edit | None = None
    """The fix, where it has one right answer."""
    related: tuple[Place, ...] = ()
    """Where the server, and the client if one matters, are declared."""
    basis: str = ""
    """What it rests on beyond its own line. With another basis, it is another finding."""

    @property
    def place(self) -> Place:
        return Place(self.path, self.line, self.column)


class Unchecked(NamedTuple):
    """Something that could not be checked, and why."""

    reason: str
    path: str
    line: int = 0

    @classmethod
    def at(cls, text: Text, reason: str, otherwise: str = "") -> "Unchecked":
        place = text.place or Place(otherwise)
        return cls(printable(reason), place.path, place.line)

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.reason}"


class Waived(NamedTuple):
    finding: Finding
    reason: str


class Report(NamedTuple):
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    waived: tuple[Waived, ...] = ()
    servers: int = 0
    clients: int = 0
    accepted: tuple[Finding, ...] = ()
    """Those that `--accept` recorded earlier. They fail no run."""

    def passes(self, *, strict: bool = False) -> bool:
        return not any(strict or finding.severity == "error" for finding in self.findings)


def printable(text: str) -> str:
    """Users' text with nothing in it that a terminal or a CI log would act on."""
    characters = text.replace(UNKNOWN, "…").replace("\t", " ")
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in characters)


def without_secrets(line: str, known: Iterable[str] = ()) -> str:
    """A source line with keys and tokens starred out, column for column."""
    for secret in known:
        line = line.replace(secret, "*" * len(secret)) if len(secret) > 3 else line
    return _SECRETS.sub(
        lambda found: found[0].removesuffix(found["secret"]) + "*" * len(found["secret"]), line
    )
