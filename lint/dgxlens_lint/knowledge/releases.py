"""vLLM's releases as measured: flags, parsers, and what each does with Gemma 4's settings."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

Numbers = tuple[int, ...]
ParserKind = Literal["reasoning", "tool"]
Behaviour = Literal["server-sets-skip", "effort-sets-thinking", "interval-breaks-calls"]


class Flag(NamedTuple):
    names: list[str]
    takes: Literal["nothing", "text", "integer", "size", "number", "JSON", "text or JSON"]
    releases: str
    negations: tuple[str, ...] = ()
    values: Literal["1", "?", "+"] = "1"
    choices: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    """Words that it accepts besides those of its kind, such as "auto"."""

    @property
    def name(self) -> str:
        return next(name for name in self.names if name.startswith("--"))


class Configuration(NamedTuple):
    """One row of the measured matrix, in its own words."""

    template: str
    """One of Gemma 4's real templates, by its name in docs/testing.md."""
    reasoning_parser: str
    tool_parser: str
    thinking: str
    """unset, false, request or server."""
    skip_special_tokens: str


class Release(NamedTuple):
    """A release as a config names it: "0.31.0", "latest", "nightly", or None for not at all."""

    name: str | None = None
    oldest: str = ""
    newest: str = ""
    """For one with no name, the first and the last release that it can be."""

    def __str__(self) -> str:
        if self.name or not (self.oldest or self.newest):
            return f"vLLM {self.name}" if self.name else "vLLM"
        if self.oldest and self.newest:
            return f"vLLM {self.oldest} to {self.newest}"
        return f"vLLM {self.oldest} or later" if self.oldest else f"vLLM {self.newest} or earlier"

    @property
    def numbers(self) -> Numbers | None:
        return numbers_of(self.name) if self.name and self.name[0].isdigit() else None

    @property
    def is_measured(self) -> bool:
        """Whether its very flags and parsers are known."""
        return self.name in measured("flags")

    def is_from(self, first: str) -> bool:
        """False only if it is known to come before `first`."""
        return self.numbers is None or self.numbers >= numbers_of(first)

    def stand_ins(self, table: str) -> list[str]:
        """The measured releases that it may behave as, oldest first; none if it is older."""
        releases = measured(table)
        if self.name in releases:
            return [self.name]
        if self.name is None:
            first, last = numbers_of(self.oldest), numbers_of(self.newest or releases[-1])
            return [one for one in releases if first <= numbers_of(one) <= last]
        older = [one for one in releases if not self.numbers or numbers_of(one) <= self.numbers]
        if not older or numbers_of(older[-1]) == self.numbers:  # A candidate comes before.
            return older[-2:]
        return releases[len(older) - 1 : len(older) + 1]

    def does(self, behaviour: Behaviour) -> bool | None:
        """None if some of the releases that it may be do, and others do not."""
        answers = {
            any(row["behaviour"] == behaviour for row in _rows("behaviours", release))
            for release in self.stand_ins("behaviours")
        }
        return None if len(answers) > 1 else True in answers


def release_named(text: str) -> Release | None:
    """None for text that names no release."""
    name = text.strip().lower().removeprefix("v").partition("+")[0]
    if re.fullmatch(r"\d{1,4}\.\d{1,4}", name):
        name += ".0"
    is_release = re.fullmatch(r"latest|nightly|\d{1,4}(\.\d{1,4}){2,3}(\.?(rc|post|dev)\d+)*", name)
    return Release(name) if is_release else None


def numbers_of(release: str) -> Numbers:
    return tuple(int(part) for part in re.findall(r"\d+", release)[:3])


def measured(table: str) -> list[str]:
    """The releases that a table covers, oldest first."""
    releases: list[str] = _table(table)["releases"]
    return releases


@cache
def flags_of(release: Release) -> Mapping[str, Flag]:
    """Every spelling of every flag that the release may have; the newest meaning wins."""
    releases = release.stand_ins("flags") or measured("flags")
    flags = [Flag(**row) for row in _rows_of_any("flags", releases)]
    return {name: flag for flag in flags for name in (*flag.names, *flag.negations)}


@cache
def parsers_of(release: Release, kind: ParserKind) -> Mapping[str, str]:
    """The class behind each parser that the release may have."""
    releases = release.stand_ins("parsers") or measured("parsers")
    rows = _rows_of_any("parsers", releases)
    return {row["name"]: row["class"] for row in rows if row["kind"] == kind}


@cache
def releases_with_flag(name: str) -> list[str]:
    rows = [
        row for row in _table("flags")["rows"] if name in (*row["names"], *row.get("negations", ()))
    ]
    return _releases_with("flags", rows)


def releases_with_parser(kind: ParserKind, name: str) -> list[str]:
    rows = [row for row in _table("parsers")["rows"] if (row["kind"], row["name"]) == (kind, name)]
    return _releases_with("parsers", rows)


def in_spans(table: str, releases: list[str]) -> str:
    """Such as "0.11.1 to 0.16.0 and 0.33.0": a release between that lacks it ends a span."""
    runs = [list(run) for has, run in groupby(measured(table), releases.__contains__) if has]
    return " and ".join(f"{run[0]} to {run[-1]}" if run[1:] else run[0] for run in runs)


def failures(release: str, configuration: Configuration) -> Mapping[str, str]:
    """The scenarios that fail on a measured release, each with its faults joined by "+"."""
    return _failures_of(release).get(" ".join(configuration), {})


@cache
def _failures_of(release: str) -> dict[str, dict[str, str]]:
    return {row["configuration"]: row["fails"] for row in _rows("thinking", release)}


def _releases_with(table: str, rows: list[dict[str, Any]]) -> list[str]:
    holders = {release for row in rows for release in _expand(table, row["releases"])}
    return [release for release in measured(table) if release in holders]


def _rows(table: str, release: str) -> Iterator[dict[str, Any]]:
    return (row for row in _table(table)["rows"] if release in _expand(table, row["releases"]))


def _rows_of_any(table: str, releases: list[str]) -> list[dict[str, Any]]:
    """Those of newer releases come later."""
    rows = _table(table)["rows"]
    newest = {
        spans: max(map(releases.index, held))
        for spans in {row["releases"] for row in rows}
        if (held := _expand(table, spans).intersection(releases))
    }
    kept = (row for row in rows if row["releases"] in newest)
    return sorted(kept, key=lambda row: newest[row["releases"]])


@cache
def _expand(table: str, spans: str) -> frozenset[str]:
    releases = measured(table)
    ends = [[releases.index(end) for end in span.split("-")] for span in spans.split()]
    return frozenset(release for span in ends for release in releases[span[0] : span[-1] + 1])


@cache
def _table(name: str) -> dict[str, Any]:
    path = Path(__file__).with_name("measured") / f"{name}.json"
    table: dict[str, Any] = json.loads(path.read_bytes())
    return table
