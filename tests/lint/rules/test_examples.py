from pathlib import Path

import pytest

from dgxlens_lint.report import rule_page
from dgxlens_lint.rules import rules

PAGES = Path(__file__).parents[3] / "docs/rules"

each_rule = pytest.mark.parametrize("rule", rules().values(), ids=rules())


@each_rule
def test_the_failing_example_fails(rule, folder):
    assert rule.id in [finding.rule for finding in folder.lint(rule.fails).findings]


@each_rule
def test_the_passing_example_passes_and_has_no_other_error(rule, folder):
    report = folder.lint(rule.passes)
    assert rule.id not in [finding.rule for finding in report.findings]
    assert report.passes()


def test_the_manual_has_each_rule_as_its_source_describes_it():
    written = {path.name: path.read_text() for path in PAGES.iterdir()}
    assert written == rule_page.pages(), "run tools/knowledge/write_rule_pages.py"
