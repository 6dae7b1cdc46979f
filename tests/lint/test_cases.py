"""Deployments as people write them. The files are our own, and the verdicts are model-labelled."""

import json
import shutil
from pathlib import Path

import pytest

from dgxlens.cli import main

CASES = sorted(Path(__file__).with_name("cases").iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_deployment_gets_its_verdict_and_names_its_cause(case, tmp_path, capsys):
    expected = json.loads((case / "expect.json").read_text())
    folder = shutil.copytree(case, tmp_path / "deployment", ignore=lambda *_: ["expect.json"])

    status = main(["lint", str(folder), "--format", "json", *expected["args"]])

    findings = json.loads(capsys.readouterr().out)["findings"]
    errors = [one for one in findings if one["severity"] == "error"]
    assert status == {"accept": 0, "reject": 1}[expected["verdict"]], errors
    for error in errors:
        said = " ".join(error[field] for field in ("rule", "message", "fix")).lower()
        assert any(mention in said for mention in expected["mentions"]), error
        assert 0 < error["line"] <= len(Path(error["path"]).read_text().splitlines())
