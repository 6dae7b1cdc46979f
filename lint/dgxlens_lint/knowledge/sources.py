"""What tools/knowledge/read_sources.py found in each vLLM release's source: sources.json."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from dgxlens_lint.knowledge.releases import Release, numbers_of

Kind = Literal["architectures", "quantizations", "behaviours", "old_flags"]


def has(release: Release, kind: Kind, name: str) -> bool | None:
    """None if some of the releases that it may be have it, and others do not."""
    holders = releases_with(kind, name)
    answers = {one in holders for one in _stand_ins(release)}
    return answers.pop() if len(answers) == 1 else None


def names_in(release: Release, kind: Kind) -> list[str]:
    return [name for name in _table()[kind] if has(release, kind, name)]


@cache
def releases_with(kind: Kind, name: str) -> list[str]:
    """Oldest first."""
    releases = _table()["releases"]
    spans = [span.split("-") for span in _table()[kind].get(name, "").split()]
    ends = [(releases.index(span[0]), releases.index(span[-1])) for span in spans]
    return [release for first, last in ends for release in releases[first : last + 1]]


def first_with(architectures: Iterable[str]) -> str | None:
    """The release that brought the first of them; None if that is not in the table."""
    firsts = [one for name in architectures for one in releases_with("architectures", name)[:1]]
    first = min(firsts, key=numbers_of, default=None)
    return None if first == _table()["releases"][0] else first


def is_hybrid(architecture: str) -> bool:
    """Whether it keeps a recurrent state beside its attention."""
    return architecture in _table()["hybrids"]


@cache
def _stand_ins(release: Release) -> list[str]:
    releases: list[str] = _table()["releases"]
    if release.name in releases:
        return [release.name]
    if release.name is None:
        return release.stand_ins("flags")
    older = [one for one in releases if not release.numbers or numbers_of(one) <= release.numbers]
    if not older or numbers_of(older[-1]) == release.numbers:  # A candidate comes before.
        return older[-2:]
    return releases[len(older) - 1 : len(older) + 1]


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(Path(__file__).with_name("sources.json").read_bytes())
    return table
