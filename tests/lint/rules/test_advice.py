"""What a finding tells the user to do must be right too."""

import json

import pytest

RUN = "docker run vllm/vllm-openai:v0.31.0"
QWEN = f"{RUN} Qwen/Qwen3-32B --reasoning-parser qwen3"


@pytest.mark.parametrize(
    ("flag", "fix", "edit"),
    [
        ("--enable-log-reqests", "did you mean --enable-log-requests?", "--enable-log-requests"),
        ("--no-enforce-eagre", "did you mean --no-enforce-eager?", "--no-enforce-eager"),
        ("--disable-log-request", "did you mean --no-enable-log-requests?", None),
        ("--disable-prefix-caching", "use --no-enable-prefix-caching", None),
        ("--sync-scheduling", "did you mean --async-scheduling?", None),
        ("--min-model-len 9", "did you mean --max-model-len?", None),
        ("--max-tokens 9", "remove --max-tokens", None),
        ("--gpus all", "give it to Docker: in docker run, before the image", None),
    ],
)
def test_only_a_slip_of_spelling_is_edited_and_no_advice_inverts(flag, fix, edit, folder):
    [finding] = folder.lint(f"{QWEN} {flag}").findings
    assert (finding.fix, finding.edit and finding.edit.replacement) == (fix, edit)


@pytest.mark.parametrize(
    ("flag", "spans"),
    [
        ("--disable-log-requests", "0.11.1 to 0.16.0 and 0.33.0 to 0.35.0"),
        ("--disable-prefix-caching", "0.33.0 to 0.35.0"),
    ],
)
def test_the_releases_that_have_a_flag_are_given_with_their_gaps(flag, spans, folder):
    assert folder.lint(f"{QWEN} {flag}").findings[0].message.endswith(f"in vLLM {spans}.")


@pytest.mark.parametrize(
    ("key", "errors"),
    [
        ("enable_thinkng", ["switch-misnamed"]),
        ("enabel_thinking", ["switch-misnamed"]),
        ("preserve_thinking", []),
        ("enable_linking", []),
        ("disable_thinking", []),
    ],
)
def test_a_misspelt_switch_is_told_from_another_key(key, errors, folder):
    assert folder.errors(f"{QWEN} --default-chat-template-kwargs.{key}=false") == errors


def test_flags_after_sh_c_are_to_go_into_its_string(folder):
    [finding] = folder.lint("sh -c 'vllm serve a/b' --port 80").findings
    assert "follows -c" in finding.fix


@pytest.mark.parametrize(("model", "is_said"), [("gemma", True), ("google/gemma-4-31B-it", False)])
def test_a_given_model_of_no_family_is_said(model, is_said, folder):
    unchecked = folder.lint(f"{RUN} /weights", model=model).unchecked
    assert any(f"--model {model}" in one.reason for one in unchecked) is is_said


@pytest.mark.parametrize(
    ("url", "rules"),
    [("https://llm.example.com/v1", []), ("http://10.0.0.7:9000/v1", ["setting-misplaced"])],
)
def test_a_client_of_what_may_be_a_hosted_service_is_only_unchecked(url, rules, folder):
    params = {"model": "openai/plus", "api_base": url, "extra_body": {"enable_thinking": False}}
    client = json.dumps({"model_list": [{"model_name": "x", "litellm_params": params}]})
    report = folder.lint({"serve.sh": QWEN, "litellm.yaml": client})
    assert [one.rule for one in report.findings] == rules
    assert [one.path for one in report.unchecked] == ["litellm.yaml"]


@pytest.mark.parametrize(
    ("name", "rules"), [("AUTODETECT", []), ("*", []), ("auto", ["model-not-served"])]
)
def test_a_client_that_takes_any_model_asks_for_no_wrong_one(name, rules, folder):
    url = "http://localhost:8000/v1"
    model = {"name": "x", "provider": "openai", "model": name, "apiBase": url}
    report = folder.lint({"serve.sh": QWEN, "config.json": json.dumps({"models": [model]})})
    assert [one.rule for one in report.findings] == rules
