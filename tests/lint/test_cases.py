"""Deployments as people write them. The files are our own, and the verdicts are model-labelled."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgxlens.cli import main

CASES = sorted(Path(__file__).with_name("cases").iterdir())


def names_its_cause(finding, expected):
    said = " ".join(finding[field] for field in ("rule", "message", "fix")).lower()
    return any(mention in said for mention in expected["mentions"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_deployment_gets_its_verdict_and_names_its_cause(case, tmp_path, capsys):
    expected = json.loads((case / "expect.json").read_text())
    folder = shutil.copytree(case, tmp_path / "deployment", ignore=lambda *_: ["expect.json"])

    status = main(["lint", str(folder), "--format", "json", *expected["args"]])

    findings = json.loads(capsys.readouterr().out)["findings"]
    errors = [one for one in findings if one["severity"] == "error"]
    assert not [one for one in findings if one["rule"] in expected.get("never", ())]
    if expected["verdict"] == "notice":
        assert any(names_its_cause(one, expected) for one in findings), findings
    else:
        assert status == {"accept": 0, "reject": 1}[expected["verdict"]], errors
    for error in errors:
        assert names_its_cause(error, expected), error
        assert 0 < error["line"] <= len(Path(error["path"]).read_text().splitlines())


SNIPPETS = [
    "",
    "\n",
    " ",
    "'",
    '"',
    "\\",
    "$",
    "${",
    "{{",
    "}",
    "[",
    ": ",
    "- ",
    "--",
    "=",
    "\0",
    "null",
]


@settings(max_examples=300)
@given(st.sampled_from(CASES), st.data())
def test_a_damaged_deployment_gets_a_report_or_a_refusal(tmp_path_factory, case, data):
    folder = shutil.copytree(case, tmp_path_factory.mktemp("damaged"), dirs_exist_ok=True)
    (folder / "expect.json").unlink()
    path = data.draw(st.sampled_from(sorted(one for one in folder.rglob("*") if one.is_file())))
    text = path.read_text()
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        end = start + data.draw(st.sampled_from([0, 1, 8, 60]))
        text = text[:start] + data.draw(st.sampled_from(SNIPPETS)) + text[end:]
    path.write_text(text)
    assert main(["lint", str(folder), "--diff"]) in (0, 1, 2)
