"""What a message names can be opened by someone who has only the wheel."""

import re
from pathlib import Path

import pytest

from dgxlens import manual
from dgxlens.cli import main
from dgxlens.detect import KINDS
from dgxlens_lint.rules import rules

ROOT = Path(__file__).parents[1]


def shipped():
    for folder in ("src", "lint", "roles", "playbooks", "inventory", "tools/collection/skeleton"):
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield path, path.read_text(errors="replace")


def test_each_topic_that_is_named_exists():
    texts = [*(text for _, text in shipped()), *(page.text for page in manual.pages().values())]
    named = {name for text in texts for name in re.findall(r"dgxlens manual (\w[\w/-]*)", text)}
    assert "monitoring" in named
    for name in named - {"NAME", "KIND", "TOPIC", "RULE"}:
        assert manual.find(name).text


def test_no_message_or_file_for_users_names_a_page_by_its_path():
    for path, text in shipped():
        said = re.sub(r'(?s)""".*?"""|# [^\n]*', "", text) if path.suffix == ".py" else text
        assert not re.search(r"(?<![\w/])docs/[\w/-]+\.md", said), path


def test_each_finding_and_lint_rule_is_a_topic():
    for name in (*KINDS, *rules()):
        assert manual.find(name).title == name


@pytest.mark.parametrize(
    ("asked", "page"),
    [
        ("security", "security.md"),
        ("../Security.md#rotating", "security.md"),
        ("alerts", "alerts.md"),
        ("reference/alerts", "reference/alerts.md"),
        ("reference", "reference/README.md"),
        ("rules/", "rules/README.md"),
    ],
)
def test_a_page_is_printed_by_its_name_or_by_a_link_to_it(capsys, asked, page):
    assert main(["manual", asked]) == 0
    assert capsys.readouterr().out == (ROOT / "docs" / page).read_text()


def test_of_an_alert_only_its_section_is_printed(capsys):
    assert main(["manual", "vllmdown"]) == 0
    assert re.findall(r"^#.*", capsys.readouterr().out, re.MULTILINE) == ["## VllmDown"]


def test_no_topic_lists_the_pages_and_so_does_a_mistyped_one(capsys):
    assert main(["manual"]) == 0
    listing = capsys.readouterr().out
    assert re.search(r"^security +Security", listing, re.MULTILINE)

    assert main(["manual", "securty"]) == 2
    error = capsys.readouterr().err
    assert "Did you mean security" in error
    assert listing in error
