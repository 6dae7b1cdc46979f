import pytest

from dgxlens_lint import LintError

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
