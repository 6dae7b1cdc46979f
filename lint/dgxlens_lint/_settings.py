"""The user's settings for the linter: .dgxlens-lint.toml."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from dgxlens_lint.findings import LintError
from dgxlens_lint.knowledge.releases import Release, release_named
from dgxlens_lint.readers.project import text_of
from dgxlens_lint.syntax.tree import Unreadable

FILE_NAME = ".dgxlens-lint.toml"

_FORMS = {
    "exclude": 'exclude = ["old/*"]',
    "images": '[images] with lines such as "registry/vllm:prod" = "0.31.0"',
    "models": '[models] with lines such as "/mnt/model" = "google/gemma-4-31B-it"',
    "pair": '[[pair]] with client = "FILE", server = "FILE" and, if need be, name = "SERVICE"',
    "waive": '[[waive]] with rule = "RULE", reason = "WHY" and, if need be, path = "FILE"',
}


class Pair(NamedTuple):
    client: str
    server: str
    name: str = ""


class Waiver(NamedTuple):
    rule: str
    reason: str
    path: str = "*"


class Settings(NamedTuple):
    path: Path = Path(FILE_NAME)
    exclude: Sequence[str] = ()
    images: Mapping[str, Release] = MappingProxyType({})
    models: Mapping[str, str] = MappingProxyType({})
    pairs: Sequence[Pair] = ()
    waivers: Sequence[Waiver] = ()

    def matches(self, path: str | Path, glob: str) -> bool:
        """Globs are from the settings' folder. One that names a folder holds all that is in it."""
        relative, glob = os.path.relpath(path, self.path.parent), os.path.normpath(glob)
        return fnmatchcase(relative, glob) or fnmatchcase(relative, f"{glob}/*")

    def excludes(self, path: Path) -> bool:
        return any(self.matches(path, glob) for glob in self.exclude)


def nearest(name: str, path: Path) -> Path | None:
    """What has that name at or above a path, within its repository."""
    start = Path(os.path.abspath(path))
    for folder in (start, *start.parents):
        if os.path.exists(folder / name):
            return Path(os.path.relpath(folder / name))
        if os.path.exists(folder / ".git"):
            break
    return None


def settings_for(path: Path) -> Settings:
    found = nearest(FILE_NAME, path)
    return load(found) if found else Settings()


def load(path: Path) -> Settings:
    try:
        table = tomllib.loads(str(text_of(str(path), path.read_bytes())))
    except OSError as error:
        raise LintError(f"{path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, RecursionError, Unreadable) as error:
        raise LintError(f"{path}: it is not valid TOML: {error}") from None
    fields: dict[str, Any] = {}
    for key, value in table.items():
        if key not in _FORMS:
            raise LintError(f"{path}: {key} is no setting. There are: {', '.join(_FORMS)}.")
        try:
            fields |= _field(key, value)
        except (TypeError, AttributeError):
            raise LintError(f"{path}: {key} is not in this form: {_FORMS[key]}") from None
    return Settings(path, **fields)


def _field(key: str, value: Any) -> dict[str, Any]:
    if key == "exclude":
        return {
            "exclude": [_string(glob) for glob in ([value] if isinstance(value, str) else value)]
        }
    if key == "images":
        return {"images": {image: _release(release) for image, release in value.items()}}
    if key == "models":
        return {"models": {name: _string(model) for name, model in value.items()}}
    entries = [{name: _string(one) for name, one in entry.items()} for entry in value]
    if key == "pair":
        return {"pairs": [Pair(**entry) for entry in entries]}
    return {"waivers": [Waiver(**entry) for entry in entries]}


def _string(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise TypeError
    return value.strip()


def _release(value: object) -> Release:
    if release := release_named(_string(value)):
        return release
    raise TypeError
