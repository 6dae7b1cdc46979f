"""The manual holds together, stays short, and names only what exists."""

import contextlib
import importlib.util
import io
import re
import subprocess

import pytest

from dgxlens import manual
from dgxlens.cli import COMMANDS, main
from tests.docs.reader import PAGES, README, ROOT

WRITTEN = [README, *PAGES]
REFERENCE = sorted((ROOT / "docs/reference").glob("*.md"))
each_page = pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    return set(map(manual.anchor_of, re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)))


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name if name else page).resolve(), anchor


def quoted(page, start):
    return re.findall(rf"`{start}([^`]*)`", " ".join(prose(page).split()))


@pytest.mark.parametrize(
    "page", [*WRITTEN, *REFERENCE, ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_the_written_pages_stay_short():
    assert len(WRITTEN) <= 16
    assert sum(len(page.read_text().split()) for page in WRITTEN) <= 18_000


@each_page
def test_a_command_in_a_sentence_exists_with_its_flags(page):
    for command in quoted(page, "dgxlens "):
        words = command.partition(" -- ")[0].split()
        assert words[0] in COMMANDS or words == ["--help"], command
        named = [word for word in words[:2] if word.isalpha() and word.islower()]
        with contextlib.redirect_stdout(said := io.StringIO()), contextlib.suppress(SystemExit):
            main([*named, "--help"])
        assert [w for w in words if w.startswith("--") and w not in said.getvalue()] == [], command


@each_page
def test_a_variable_exists(page):
    roles = "|".join(role.name for role in (ROOT / "roles").iterdir())
    named = set(re.findall(rf"(?<![\w./-])(?:{roles})_[a-z_]+[a-z]", page.read_text()))
    known = re.findall(r"`(\w+)`", (ROOT / "docs/reference/variables.md").read_text())
    assert named - {*known} == set()


@each_page
def test_a_make_target_and_a_benchmark_exist(page):
    for target in quoted(page, "make "):
        subprocess.run(["make", "--dry-run", target.split()[0]], cwd=ROOT, check=True)
    for module in quoted(page, "python -m "):
        assert importlib.util.find_spec(module.split()[0]), module
