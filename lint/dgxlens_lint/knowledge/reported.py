"""Facts about releases and images that were read, not measured: reported.toml."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class Image(NamedTuple):
    """What is known of an image from its name alone."""

    repository: str
    tag: str
    """Empty for an image that is named only by its digest."""
    starts_vllm: bool | None = None
    """Whether its entrypoint is `vllm serve`; None if that is not known."""
    release: str | None = None


class Breakage(NamedTuple):
    what: str
    reported: str
    until: str
    since: str = ""
    family: str | None = None
    of_the_image: bool = False


class EagerParser(NamedTuple):
    """A reasoning parser that takes all text for reasoning until it sees that end."""

    name: str
    reported: str
    switch: str = ""
    since: str = "0"


def image_named(name: str) -> Image:
    reference, _, digest = name.partition("@")
    repository, colon, tag = reference.rpartition(":")
    if not colon or "/" in tag:
        repository, tag = reference, "" if digest else "latest"
    for known in _table()["image"]:
        if re.search(known["match"], repository):
            named = _release_in(tag) if known.get("tags_name_releases") else None
            release = known.get("tags", {}).get(re.split(r"-|\.post", tag)[0], named)
            return Image(repository, tag, known["entrypoint"] == "vllm serve", release)
    return Image(repository, tag)


def _release_in(tag: str) -> str | None:
    found = re.search(r"^v?\d+\.\d+\.\d+(rc\d+|\.post\d+)?(?=$|-)|^latest|nightly", tag)
    return found[0].removeprefix("v") if found else None


def breakages() -> list[Breakage]:
    return [Breakage(**entry) for entry in _table()["breakage"]]


def mistaken_flags() -> dict[str, str]:
    """Flags that people expect and vLLM has never had, each with what to use instead."""
    return {entry["name"]: entry["instead"] for entry in _table()["mistaken_flag"]}


def retired_flags() -> dict[str, str | None]:
    """Each with what to use instead, or None where it is enough to remove it."""
    return {entry["name"]: entry.get("instead") for entry in _table()["retired_flag"]}


def eager_parsers() -> dict[str, EagerParser]:
    return {entry["name"]: EagerParser(**entry) for entry in _table()["eager_parser"]}


def recommended_release() -> str:
    return str(_table()["recommended"]["release"])


def most_memory_share_on_spark() -> float:
    return float(_table()["spark"]["most_memory_share"])


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("reported.toml").read_text("utf-8"))
