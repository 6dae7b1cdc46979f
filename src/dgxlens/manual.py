"""The manual that comes with dgxlens: its pages, and the topics by which messages name them."""

import difflib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dgxlens.errors import NotFound

_PACKAGE = Path(__file__).parent
# The wheel and the sidecar's bundle carry it inside the package; a checkout has it at its top.
FOLDER = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parents[1] / "docs"
_WITH_NAMED_SECTIONS = ("reference/alerts.md", "reference/findings.md")


class Topic(NamedTuple):
    page: str  # its path in the folder
    text: str  # in Markdown, beginning with its heading
    anchor: str = ""  # if it is only a section of the page

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0].lstrip("# ")


def files() -> dict[str, Path]:
    """Pages and pictures by their path in the folder, the written pages first."""
    found = sorted((*FOLDER.rglob("*.md"), *FOLDER.rglob("*.png")), key=lambda at: (at.parent, at))
    return {path.relative_to(FOLDER).as_posix(): path for path in found}


@cache
def pages() -> dict[str, Topic]:
    """By the shortest name that is free: `metrics`, but `reference/alerts` beside `alerts`."""
    named: dict[str, Topic] = {}
    for page, path in files().items():
        if path.suffix == ".md":
            short = path.parent.name if path.stem == "README" else path.stem
            name = page.removesuffix(".md") if short in named else short
            named[name] = Topic(page, path.read_text("utf-8"))
    return named


def contents() -> dict[str, Topic]:
    """The pages without those of the lint rules, which `rules` lists."""
    return {
        name: topic
        for name, topic in pages().items()
        if name == "rules" or not topic.page.startswith("rules/")
    }


def find(asked: str) -> Topic:
    """A page by its name or its path, or an alert or a finding. Capitals do not matter."""
    topics = _topics()
    name = asked.strip().lower().partition("#")[0].removesuffix(".md").strip("./")
    if name not in topics:
        near = " or ".join(difflib.get_close_matches(name[:80], topics, n=2))
        hint = f" Did you mean {near}?" if near else ""
        raise NotFound(f"the manual has no topic {asked[:80]!r}.{hint}")
    return topics[name]


def anchor_of(heading: str) -> str:
    """As GitHub makes it, so that one link works there and here."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


@cache
def _topics() -> dict[str, Topic]:
    topics = {}
    for whole in pages().values():
        topics[whole.page.removesuffix(".md").lower()] = whole
        if whole.page in _WITH_NAMED_SECTIONS:
            for section in re.split(r"^(?=## )", whole.text, flags=re.MULTILINE)[1:]:
                anchor = anchor_of(Topic(whole.page, section).title)
                topics[anchor] = Topic(whole.page, section, anchor)
    return pages() | topics
