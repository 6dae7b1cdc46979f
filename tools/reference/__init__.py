"""The pages of docs/reference/, written from the code: python -m tools.reference

Each module here writes the page of its name with `text() -> str`, and the first line of its
docstring stands beside that page in the index. A module whose name begins with `_` is no page.
"""

import importlib
import pkgutil
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "docs/reference"
_OPENING = """\
# Reference

These pages are for looking things up. `make generated` writes them from the code, so change the
code and not the page. [The lint rules](../rules/README.md) have a page each.

| Page | What it lists |
|---|---|
"""


def names() -> list[str]:
    return [one.name for one in pkgutil.iter_modules(__path__) if not one.name.startswith("_")]


def pages() -> dict[Path, str]:
    written = {FOLDER / f"{name}.md": _module(name).text() for name in names()}
    return {FOLDER / "README.md": _index()} | written


def _index() -> str:
    subjects = {name: (_module(name).__doc__ or "").splitlines()[0] for name in names()}
    return _OPENING + "".join(f"| [{name}]({name}.md) | {on} |\n" for name, on in subjects.items())


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
