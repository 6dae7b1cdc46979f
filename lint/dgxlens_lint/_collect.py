"""Paths -> the servers and clients in them, and what could not be read."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint._settings import Settings
from dgxlens_lint.findings import LintError, Unchecked
from dgxlens_lint.readers import kinds, unread
from dgxlens_lint.readers.project import MOST_BYTES, Project, Reading, files_under, text_of
from dgxlens_lint.records import Client, Server
from dgxlens_lint.syntax.tree import Unreadable
from dgxlens_lint.text import Label

STDIN = "-"
_CONTAINER = "docker:"


class Collection(NamedTuple):
    project: Project
    servers: list[Server]
    clients: list[Client]
    unchecked: list[Unchecked]
    sources: set[Path]
    """The files that all this came of."""


class _Outcome(NamedTuple):
    reading: Reading
    records: list[Server | Client]


def collect(
    paths: Sequence[str], settings: Settings, edited: Mapping[str, str] | None = None
) -> Collection:
    unchecked: list[Unchecked] = []
    files = list(
        dict.fromkeys(file for path in paths for file in _files(path, settings, unchecked))
    )
    project = Project(files, [Path(os.path.normpath(path)) for path in paths], edited)
    outcomes = {file: _read(Reading(project, file)) for file in files if _is_wanted(file, project)}
    fruitful = [outcome for outcome in outcomes.values() if outcome.records]
    claimed = {path for reading, _ in fruitful for path in reading.claimed}
    # Two files that each use the other are both linted.
    parts = {
        part
        for reading, _ in fruitful
        for part in reading.used
        if part not in outcomes or reading.path not in outcomes[part].reading.used
    }
    drawn_on = {path for reading, _ in fruitful for path in reading.related}
    collection = Collection(project, [], [], unchecked, set(parts))
    for reading, records in outcomes.values():
        if reading.path in parts:
            continue
        if reading.failure and reading.is_named:
            raise LintError(str(reading.failure))
        if records or reading.failure or reading.related or reading.is_of_a_client:
            unchecked += reading.unchecked
        if reading.unread_start and reading.path not in drawn_on:
            unchecked.append(Unchecked.at(reading.unread_start, unread.REASON))
        collection.sources.update({reading.path, *reading.related} if records else ())
        for record in records:
            if isinstance(record, Client):
                collection.clients.append(record)
            elif claimed.isdisjoint(record.variable_files):
                collection.servers.append(record)
    return collection


def _files(path: str, settings: Settings, unchecked: list[Unchecked]) -> Iterator[Path]:
    tidy = Path(os.path.normpath(path))
    if os.path.isdir(path):
        yield from files_under(tidy, settings.excludes, unchecked)
    elif path == STDIN or path.startswith(_CONTAINER) or os.path.exists(path):
        yield tidy
    else:
        raise LintError(f"{path}: there is no such file or folder")


def _is_wanted(path: Path, project: Project) -> bool:
    return path in project.roots or kinds.may_be_config(path) or unread.may_be_launcher(path)


def _read(reading: Reading) -> _Outcome:
    name, text = str(reading.path), Label(str(reading.path)).text
    try:
        if reading.is_named and name.startswith(_CONTAINER) and not os.path.exists(name):
            from dgxlens_lint.readers import running_container  # The Docker SDK is slow to import.

            return _Outcome(reading, [*running_container.read(name[len(_CONTAINER) :], reading)])
        if reading.is_named and name == STDIN:
            text = reading.project.remember(text_of(name, sys.stdin.buffer.read(MOST_BYTES + 1)))
        else:
            text = reading.project.read(reading.path)
        return _Outcome(reading, kinds.read(text, reading))
    except (Unreadable, RecursionError) as error:
        at = error.at if isinstance(error, Unreadable) else text
        problem = str(error) if isinstance(error, Unreadable) else "it nests too deeply"
        # A file that could not even be opened may be anything, unless its kind is mostly data.
        may_matter = kinds.is_about_vllm(text) if text else not _is_mostly_other(reading.path)
        if reading.is_named or may_matter:
            reading.failure = Unchecked.at(at, f"cannot be read: {problem}", name)
            reading.unchecked.append(reading.failure)
        return _Outcome(reading, [])


def _is_mostly_other(path: Path) -> bool:
    return path.suffix in ("", ".json") or unread.may_be_launcher(path)
