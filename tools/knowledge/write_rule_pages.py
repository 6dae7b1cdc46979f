"""Write docs/rules/ from the rules' source."""

from pathlib import Path

from dgxlens_lint.report.rule_page import pages

folder = Path(__file__).parents[2] / "docs/rules"
folder.mkdir(exist_ok=True)
for old in folder.iterdir():
    old.unlink()
for name, page in pages().items():
    (folder / name).write_text(page)
