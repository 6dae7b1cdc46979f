"""Paths -> the servers and clients in them, and what could not be read."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint._settings import Settings
from dgxlens_lint.findings import LintError, Unchecked
from dgxlens_lint.readers import kinds, launches
from dgxlens_lint.readers.project import MOST_BYTES, Project, Reading, files_under, text_of
from dgxlens_lint.records import Client, ServerConfig
from dgxlens_lint.syntax.tree import Unreadable
from dgxlens_lint.text import Label, Text

STDIN = "-"
NOT_READ = (
    "this seems to start vLLM, in a form that is not read; pipe its command to dgxlens lint -"
)
SET_ASIDE = "this launch is among tests or in an archive; name its file or folder to have it linted"

_CONTAINER = "docker:"
_ASIDE_FOLDER = r"(?i)_*(tests?|testdata|fixtures?|archived?([-_].*)?|deprecated|attic)_*"
_TEST_FILE = r"test_.*\.py|conftest\.py|.*(_test\.(py|go)|\.(test|spec)\.\w+|\.bats)"


class Collection(NamedTuple):
    project: Project
    servers: list[ServerConfig]
    clients: list[Client]
    unchecked: list[Unchecked]
    sources: set[Path]
    """The files that all this came of."""


class _Outcome(NamedTuple):
    reading: Reading
    records: list[ServerConfig | Client]
    text: Text | None = None
    """None if it is no file, or was reported as unreadable."""


def collect(
    paths: Sequence[str], settings: Settings, edited: Mapping[str, str] | None = None
) -> Collection:
    unchecked: list[Unchecked] = []
    files = list(
        dict.fromkeys(file for path in paths for file in _files(path, settings, unchecked))
    )
    project = Project(files, [Path(os.path.normpath(path)) for path in paths], edited)
    wanted = [file for file in files if file in project.roots or kinds.may_matter(file)]
    aside = {file for file in wanted if _is_set_aside(file, project)}
    outcomes = {file: _read(Reading(project, file), file in aside) for file in wanted}
    fruitful = [outcome for outcome in outcomes.values() if outcome.records]
    claimed = {path for one in fruitful for path in one.reading.claimed}
    # Two files that each use the other are both linted.
    users = {
        part: one
        for one in fruitful
        for part in one.reading.used
        if part not in outcomes or one.reading.path not in outcomes[part].reading.used
    }
    collection = Collection(project, [], [], unchecked, set(users))
    for reading, records, _ in outcomes.values():
        if reading.path in users:
            continue
        if reading.failure and reading.is_named:
            raise LintError(str(reading.failure))
        if records or reading.failure or reading.related or reading.is_of_a_client:
            unchecked += reading.unchecked
        collection.sources.update({reading.path, *reading.related} if records else ())
        for record in records:
            if isinstance(record, Client):
                collection.clients.append(record)
            elif claimed.isdisjoint(record.variable_files):
                collection.servers.append(record)
    parts = [(outcomes[part], user) for part, user in users.items() if part in outcomes]
    collection.servers.extend(_not_reached(parts, collection.servers))
    drawn_on = {path for one in fruitful for path in one.reading.related}
    texts = [one.text for path, one in outcomes.items() if one.text and path not in drawn_on]
    for launch in launches.missed(texts, collection.servers, users):
        is_aside = launch.source and Path(launch.source.path) in aside
        unchecked.append(Unchecked.at(launch, SET_ASIDE if is_aside else NOT_READ))
    return collection


def _not_reached(
    parts: list[tuple[_Outcome, _Outcome]], servers: list[ServerConfig]
) -> Iterator[ServerConfig]:
    """A script that another file runs may start more than that file asks of it.

    Those launches are taken to run where the others do: in the same image, with the same ports.
    """
    reached = {one.at.place for one in servers} if parts else set()
    commands = {tuple(one.words) for one in servers} if parts else set()
    for part, user in parts:
        like = next((one for one in user.records if isinstance(one, ServerConfig)), None)
        for one in part.records if like and part.reading.is_script else ():
            if not (isinstance(one, ServerConfig) and like) or tuple(one.words) in commands:
                continue
            if one.is_alternative or one.at.place not in reached:
                commands.add(tuple(one.words))
                yield one._replace(is_alternative=True) if one.image else _beside(one, like)


def _beside(server: ServerConfig, like: ServerConfig) -> ServerConfig:
    return server._replace(
        is_alternative=True,
        image=like.image,
        release=like.release or (None if like.image else server.release),
        is_patched=like.is_patched,
        patch=like.patch,
        network=like.network,
        ports=like.ports,
        environment={**like.environment, **server.environment},
        environment_is_whole=like.environment_is_whole and server.environment_is_whole,
    )


def _is_set_aside(path: Path, project: Project) -> bool:
    """What lies under a folder for tests, below the path that was named."""
    if path in project.roots:
        return False
    for folder in takewhile(lambda folder: folder not in project.roots, path.parents):
        # Beside a `prod`, `test` is a place to deploy to.
        if re.fullmatch(_ASIDE_FOLDER, folder.name) and not (
            folder.name == "test" and any(folder.parent.glob("prod*"))
        ):
            return True
    return bool(re.fullmatch(_TEST_FILE, path.name))


def _files(path: str, settings: Settings, unchecked: list[Unchecked]) -> Iterator[Path]:
    tidy = Path(os.path.normpath(path))
    if os.path.isdir(path):
        yield from files_under(tidy, settings.excludes, unchecked)
    elif path == STDIN or path.startswith(_CONTAINER) or os.path.exists(path):
        yield tidy
    else:
        raise LintError(f"{path}: there is no such file or folder")


def _read(reading: Reading, is_aside: bool) -> _Outcome:
    name, text = str(reading.path), Label(str(reading.path)).text
    try:
        if reading.is_named and name.startswith(_CONTAINER) and not os.path.exists(name):
            from dgxlens_lint.readers import running_container  # The Docker SDK is slow to import.

            return _Outcome(reading, [*running_container.read(name[len(_CONTAINER) :], reading)])
        if reading.is_named and name == STDIN:
            text = reading.project.remember(text_of(name, sys.stdin.buffer.read(MOST_BYTES + 1)))
        else:
            text = reading.project.read(reading.path)
        return _Outcome(reading, [] if is_aside else kinds.read(text, reading), text)
    except (Unreadable, RecursionError) as error:
        at = error.at if isinstance(error, Unreadable) else text
        problem = str(error) if isinstance(error, Unreadable) else "it nests too deeply"
        # A file that could not even be opened may be anything, unless its kind is mostly data.
        may_matter = kinds.is_about_vllm(text) if text else kinds.is_config(reading.path)
        if reading.is_named or (may_matter and not is_aside):
            reading.failure = Unchecked.at(at, f"cannot be read: {problem}", name)
            reading.unchecked.append(reading.failure)
        return _Outcome(reading, [], None if reading.failure or "\0" in text else text)
