import pytest

from dgxlens_lint import LintError, lint

R1 = "vllm serve deepseek-ai/DeepSeek-R1 \\\n  --host 127.0.0.1\n"
RULE = "reasoning-parser-missing"
WAIVE = f"# dgxlens-lint: waive {RULE}: the client parts it\n"
SERVICE = "  {}:\n    image: vllm/vllm-openai:v0.31.0\n    command: deepseek-ai/DeepSeek-R1\n"


def test_a_comment_waives_the_command_below_and_no_other(folder):
    report = folder.lint(WAIVE + R1 + R1)
    assert [(one.finding.line, one.reason) for one in report.waived] == [(2, "the client parts it")]
    assert [one.line for one in report.findings] == [4]


def test_a_comment_waives_a_whole_service_and_no_other(folder):
    text = f"services:\n  {WAIVE}{SERVICE.format('a')}{SERVICE.format('b')}"
    assert [one.line for one in folder.lint({"compose.yaml": text}).findings] == [6]


def test_a_comment_at_the_command_covers_a_finding_in_the_file_that_it_draws_on(folder):
    script = (
        ". ./site.env\n# dgxlens-lint: waive invalid-value: our fork\nvllm serve m --port $PORT\n"
    )
    assert (
        folder.errors({"serve.sh": script, "site.env": "PORT=http\n"}, vllm_version="0.31.0") == []
    )


def test_the_settings_waive_by_path(folder):
    settings = f'[[waive]]\nrule = "{RULE}"\npath = "old"\nreason = "retired"\n'
    report = folder.lint({"old/a.sh": R1, "new/a.sh": R1, ".dgxlens-lint.toml": settings})
    assert [one.path for one in report.findings] == ["new/a.sh"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (f"# dgxlens-lint: waive {RULE}\n{R1}", "serve.sh:1: a waiver needs a rule and a reason"),
        (f"# dgxlens-lint: waive parser-mising: why\n{R1}", "Did you mean tool-parser-missing"),
        ({"serve.sh": R1, ".dgxlens-lint.toml": f'[[waive]]\nrule = "{RULE}"\n'}, 'reason = "WHY"'),
        ({"serve.sh": R1, ".dgxlens-lint.toml": "exclud = []"}, "exclud is no setting"),
        (
            {"serve.sh": R1, ".dgxlens-lint.toml": "[images]\na = 'new'"},
            "images is not in this form",
        ),
        ({"serve.sh": R1, ".dgxlens-lint.toml": "[["}, "not valid TOML"),
    ],
)
def test_a_bad_waiver_or_setting_stops_the_run(files, message, folder):
    with pytest.raises(LintError, match=message):
        folder.lint(files)


def test_the_settings_name_releases_and_models_and_exclude_files(folder):
    settings = """\
        exclude = ["old/*"]
        [images]
        "registry.example.com/vllm:prod-*" = "0.18.1"
        [models]
        "/weights" = "google/gemma-4-31B-it"
        """
    script = "docker run registry.example.com/vllm:prod-7 --model /weights"
    files = {"serve.sh": script, "old/a.sh": R1, ".dgxlens-lint.toml": settings}
    assert folder.errors(files) == ["release-breaks-model"]


OPEN = "# dgxlens-lint: waive open-port-without-key: tailnet\n"
LLAMA = "meta-llama/Llama-3.1-8B-Instruct"


def test_a_comment_covers_a_command_whose_image_is_named_elsewhere(folder):
    run = f"docker run -p 8000:8000 $IMG {LLAMA}\n"
    report = folder.lint(f"IMG=vllm/vllm-openai:v0.31.0\n{OPEN}{run}")
    assert (report.findings, len(report.waived), report.unchecked) == ((), 1, ())
    assert folder.lint(f"IMG=vllm/vllm-openai:v0.31.0\n{run}{OPEN}{run}").findings
    assert folder.lint(f"IMG=vllm/vllm-openai:v0.31.0\n{OPEN}{run}{run}").findings


def test_a_comment_at_a_key_covers_its_service_and_no_other(folder):
    ports = "    ports: [8000:8000]\n"
    text = f"services:\n{SERVICE.format('a')}    {OPEN}{ports}{SERVICE.format('b')}{ports}"
    findings = folder.lint({"compose.yaml": text}).findings
    assert [one.line for one in findings if one.rule == "open-port-without-key"] == [7]


def test_a_waiver_or_a_pair_that_matches_nothing_is_said(folder):
    settings = f'[[waive]]\nrule="{RULE}"\nreason="x"\n[[pair]]\nclient="no.json"\nserver="a.sh"'
    script = f"{OPEN}docker run vllm/vllm-openai:v0.31.0 {LLAMA}"
    report = folder.lint({"a.sh": script, ".dgxlens-lint.toml": settings})
    assert list(map(str, report.unchecked)) == [
        ".dgxlens-lint.toml: a [[pair]] joins nothing: no client was found in no.json",
        "a.sh:1: the waiver of open-port-without-key matches no finding",
        f".dgxlens-lint.toml: the waiver of {RULE} matches no finding",
    ]
    assert [one.path for one in lint("a.sh").unchecked] == ["a.sh"]
