"""`dgxlens lint`: its formats, and bad input."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dgxlens.cli import main
from dgxlens_lint.rules import rule_named

ROOT = Path(__file__).parents[2]
CLEAN = "vllm serve meta-llama/Llama-3.1-8B-Instruct --host 127.0.0.1\n"
INCIDENT = """\
services:
  llm:
    image: vllm/vllm-openai:v0.19.0
    command: >
      google/gemma-4-31B-it --enable-auto-tool-choice --tool-call-parser gemma4
      --reasoning-parser gemma4 --chat-template own.jinja
"""


@pytest.fixture
def run(folder, capsys):
    def run(files, *arguments):
        folder.write(files)
        return main(["lint", *arguments]), *capsys.readouterr()

    return run


def test_text_gives_the_place_the_line_the_harm_and_the_fix(run):
    status, out, _ = run({"compose.yaml": INCIDENT}, ".")
    lines = out.splitlines()
    assert status == 1
    assert lines[:3] == [
        "compose.yaml:6:7 error tool-calls-gated-on-reasoning",
        "    --reasoning-parser gemma4 --chat-template own.jinja",
        "    ^",
    ]
    assert lines[5].startswith("  fix: remove --reasoning-parser gemma4")
    assert "unchecked: compose.yaml:6: the chat template own.jinja is not in sight" in lines


def test_json_has_the_promised_fields(run):
    report = json.loads(run({"compose.yaml": INCIDENT}, ".", "--format", "json")[1])
    assert list(report) == ["findings", "unchecked"]
    assert list(report["findings"][0]) == [
        "rule",
        "severity",
        "message",
        "fix",
        "path",
        "line",
        "column",
    ]
    assert list(report["unchecked"][0]) == ["reason", "path", "line"]


def test_sarif_places_each_result_and_describes_its_rule(run):
    [sarif] = json.loads(run({"my site/compose.yaml": INCIDENT}, ".", "--format", "sarif")[1])[
        "runs"
    ]
    [result] = sarif["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20site/compose.yaml"},
        "region": {"startLine": 6, "startColumn": 7},
    }
    assert result["ruleId"] in [rule["id"] for rule in sarif["tool"]["driver"]["rules"]]
    assert len(sarif["invocations"][0]["toolExecutionNotifications"]) == 1


def test_github_annotations_are_one_escaped_line_each(run):
    error, notice, _ = run({"a,b\n::c/compose.yaml": INCIDENT}, ".", "--format", "github")[
        1
    ].splitlines()
    assert error.startswith(
        "::error file=a%2Cb%0A%3A%3Ac/compose.yaml,line=6,col=7,title=tool-calls"
    )
    assert notice.startswith("::notice ")


def test_strict_fails_on_a_warning(run):
    assert [run("vllm serve a/b", ".", *strict)[0] for strict in ([], ["--strict"])] == [0, 1]


@pytest.mark.parametrize("view", ["text", "json", "sarif", "github"])
@pytest.mark.parametrize(
    "script",
    [
        "vllm serve a/b --api-key s3cret --port x",
        "vllm serve a/b --api-key=one s3cret --port x",
        "vllm serve a/b --api-key one s3cret --port x",
        "docker run -e HF_TOKEN=s3cret vllm/vllm-openai a/b",
    ],
)
def test_a_secret_is_never_printed(script, view, run):
    assert "s3cret" not in run(script.replace("=one s3cret", "=s3cret"), ".", "--format", view)[1]


def test_control_characters_in_a_file_do_not_reach_the_terminal(run):
    assert "\x1b" not in run("vllm serve a/b '\x1b[2J'", ".")[1]


@pytest.mark.parametrize("text", [INCIDENT, "vllm serve deepseek-ai/DeepSeek-R1"])
def test_standard_input_is_told_by_its_content(text):
    command = [sys.executable, "-m", "dgxlens", "lint", "-"]
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.startswith("-:")


def test_explain_prints_the_rules_page(run):
    assert (
        run({}, "--explain", "broken-json")[1] == (ROOT / "docs/rules/broken-json.md").read_text()
    )
    assert "Did you mean broken-json?" in run({}, "--explain", "brokenjson")[2]


def test_unrelated_files_are_no_error(run):
    os.mkfifo("pipe.sh")
    os.symlink(".", "loop")
    files = {
        "serve.sh": CLEAN,
        "vllm": b"\x7fELF\0vllm serve",
        "tokenizer.json": b" " * 3_000_000,
        "chart/templates/service.yaml": "{{- if .Values.vllm }}\nkind: Service\n{{- end }}\n",
        "node_modules/x/serve.sh": "vllm serve deepseek-ai/DeepSeek-R1",
        "package.json": '{"name": "vllm-ui", "models": 3}',
        ".github/workflows/ci.yml": "jobs:\n  a:\n    services:\n      vllm: {image: redis}\n",
    }
    status, out, _ = run(files, ".", "--strict", "--vllm-version", "0.31.0")
    assert (status, out) == (0, "0 errors, 0 warnings in 1 server and 0 clients.\n")


def test_a_broken_config_in_a_folder_is_said(run):
    status, out, _ = run({"serve.sh": CLEAN, "compose.yaml": INCIDENT + " x: ["}, ".")
    assert status == 0
    assert "unchecked: compose.yaml:7: cannot be read: it is not valid YAML" in out


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
REFUSALS = {
    "no such file": ({}, "gone.yaml", "gone.yaml: there is no such file"),
    "no config": ({"notes/a.sh": "echo"}, "notes", "notes: no vLLM server or client config"),
    "empty": ({"a.yaml": ""}, "a.yaml", "no vLLM server or client config"),
    "YAML": (
        {"a.yaml": "a: 1\n b: 2\n"},
        "a.yaml",
        "a.yaml:2: cannot be read: it is not valid YAML",
    ),
    "no-break space": ({"a.yaml": "a:\xa01\nb: 2\n"}, "a.yaml", "no-break space"),
    "JSON": (
        {"a.json": '{"a": 1\n "b"}'},
        "a.json",
        "a.json:2: cannot be read: it is not valid JSON",
    ),
    "shell": ({"a.sh": "\nvllm serve 'm\n"}, "a.sh", "a.sh:2: cannot be read"),
    "binary": ({"a.sh": b"\0\1"}, "a.sh", "it is not text"),
    "size": ({"a.sh": b"#" * 3_000_000}, "a.sh", "larger than 2 MiB"),
    "aliases": ({"a.yaml": BOMB}, "a.yaml", "aliases expand to over 100,000"),
    "YAML nesting": ({"a.yaml": "[" * 5000}, "a.yaml", "nests deeper than 100"),
    "JSON nesting": ({"a.json": "[" * 5000}, "a.json", "nests deeper than 100"),
    "shell nesting": (
        {"a.sh": "( " * 5000 + "vllm serve m" + " )" * 5000},
        "a.sh",
        "nests too deeply",
    ),
    "doubling": ({"a.sh": "A=12345678\n" + "A=$A$A\n" * 60}, "a.sh", "a value expands to over"),
}


@pytest.mark.parametrize(("files", "path", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_cannot_be_linted_is_exit_2_with_the_place(files, path, message, run):
    status, out, err = run(files, path)
    assert (status, out) == (2, "")
    assert message in err


def test_a_bad_release_is_refused(run):
    assert "Write it as in 0.31.0" in run(CLEAN, ".", "--vllm-version", "newest")[2]


OPEN = "vllm serve meta-llama/Llama-3.1-8B-Instruct\n"


def test_errors_lead_and_what_repeats_is_given_once_with_its_places(run):
    files = {f"a{number:02}.sh": OPEN for number in range(30)} | {"z/compose.yaml": INCIDENT}
    out = run(files, ".")[1]
    assert out.startswith("z/compose.yaml:6:7 error")
    assert out.count("warning open-port-without-key") == 1
    assert "also at a01.sh:1, a02.sh:1" in out
    assert "unchecked, in 30 places: the vLLM release is not known" in out
    assert len(out.splitlines()) < 25
    whole = run(files, ".", "--verbose")[1]
    assert whole.count("warning open-port-without-key") == whole.count("is not known") == 30
    assert len(json.loads(run(files, ".", "--format", "json")[1])["findings"]) == 31


def test_accepted_findings_may_move_and_only_new_ones_fail(run):
    assert run({"a/compose.yaml": INCIDENT, "b/up.sh": OPEN}, ".", "--accept")[0] == 0
    status, out, _ = run({"a/compose.yaml": f"# Moved.\n{INCIDENT}"}, ".", "--strict")
    assert status == 0
    assert "0 errors, 0 warnings, 2 accepted" in out
    assert run({}, "a")[0] == 0
    assert run({"b/up.sh": OPEN * 2}, ".", "--strict")[0] == 1
    assert run({"c/compose.yaml": INCIDENT}, ".")[0] == 1


def test_an_accepted_finding_is_new_again_when_the_server_behind_it_changes(run):
    files = rule_named("context-above-server").fails
    run(files, ".", "--accept")
    assert run({"serve.sh": f"# Moved.\n{files['serve.sh']} "}, ".", "--strict")[0] == 0
    status, out, _ = run({"serve.sh": files["serve.sh"].replace("32768", "8192")}, ".", "--strict")
    assert (status, "warning context-above-server" in out) == (1, True)


def test_accepting_one_folder_keeps_the_others_and_drops_what_is_mended(run):
    run({"a/compose.yaml": INCIDENT, "b/up.sh": OPEN}, ".", "--accept")
    run({"b/up.sh": CLEAN}, "b", "--accept")
    entries = json.loads(Path(".dgxlens-lint-accepted.json").read_text())
    assert [one["path"] for one in entries] == ["a/compose.yaml"]


def test_a_damaged_list_of_accepted_findings_is_refused(run):
    status, _, err = run({"up.sh": OPEN, ".dgxlens-lint-accepted.json": "<<<<<<<"}, ".")
    assert (status, "restore it" in err) == (2, True)
