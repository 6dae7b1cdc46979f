import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgxlens_lint
from dgxlens_lint import gate
from dgxlens_lint.deployment import plan_for
from tests.clients import settings
from tests.lint.readers.clients.configs import (
    CODEX_MAIN,
    CONFIGS,
    HOST,
    OLD_CODEX,
    hermes,
    openclaw,
    said_by_lint,
)

DEPLOYED = {
    "openclaw": "openclaw.json",
    "opencode": "opencode.json",
    "codex": "codex.toml",
    "hermes": "hermes.yaml",
    "claude-code": "claude-code.json",
}
FOR_CLIENTS = {"key": "key", "model": "default", "title": "Gemma", "request": settings.REQUEST}
FOR_CLIENTS |= {"context": 131072, "output": 16384, "images": True, "seconds": 600}
GATED = "tool-calls-gated-on-reasoning"
THINK = "--default-chat-template-kwargs.enable_thinking=true"


def server(release="0.19.0", flags=""):
    return {
        "serve.sh": f"pip install vllm=={release}\nvllm serve google/gemma-4-31B-it"
        " --host 127.0.0.1 --served-model-name chat --reasoning-parser gemma4"
        f" --enable-auto-tool-choice --tool-call-parser gemma4 {flags}"
    }


def found(report):
    rules = {one.rule + "?" * (one.severity == "warning") for one in report.findings}
    return " ".join(sorted(rules - {"reasoning-leaks-after-tool-result?"}))  # True of any client.


@pytest.mark.parametrize("name", CONFIGS | OLD_CODEX)
def test_a_config_is_read_as_its_program_reads_it(name, folder):
    config = (CONFIGS | OLD_CODEX)[name]
    folder.write(config.files)
    assert said_by_lint(".") == set(config.sends)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openclaw: an agent turns thinking off", GATED),
        ("openclaw: an agent's entry for the model does", GATED),
        ("openclaw: an agent's extra_body replaces the model's", f"setting-not-sent? {GATED}"),
        ("openclaw: an agent's other params leave it alone", ""),
        (
            "openclaw: params at the provider are ignored",
            f"setting-not-sent {GATED}",
        ),
        ("openclaw: only some flat params are sent", "setting-not-sent? special-tokens-stripped"),
        (
            "hermes: extra_body at the model is ignored",
            f"setting-not-sent {GATED}",
        ),
        ("hermes: a provider at the same address lends its extra_body", ""),
        ("codex: it adds no fields", f"setting-not-sent {GATED}"),
    ],
)
def test_a_client_that_sends_no_thinking_fails_beside_the_founding_server(name, expected, folder):
    assert found(folder.lint(server() | CONFIGS[name].files)) == expected


@pytest.mark.parametrize(
    ("release", "flags", "effort", "errors"),
    [
        ("0.19.0", THINK, "", [GATED]),
        ("0.19.0", "", "high", [GATED]),
        ("0.22.0", THINK, "", []),
        ("0.22.0", "", "high", []),
        ("0.22.0", THINK, "none", [GATED]),
    ],
)
def test_the_responses_api_heeds_the_switch_only_from_0_22(release, flags, effort, errors, folder):
    codex = CODEX_MAIN % (effort and f'model_reasoning_effort = "{effort}"')
    assert folder.errors(server(release, flags) | {"config.toml": codex}) == errors


@pytest.mark.parametrize(
    ("release", "errors"), [("0.22.0", []), ("0.23.0", ["reasoning-parser-missing"])]
)
def test_claude_codes_effort_turns_thinking_on_from_0_23(release, errors, folder):
    script = server(release)["serve.sh"].replace("--reasoning-parser gemma4", "")
    claude = json.dumps({"env": {"ANTHROPIC_BASE_URL": HOST, "ANTHROPIC_MODEL": "chat"}})
    assert folder.errors({"serve.sh": script, "settings.json": claude}) == errors


@pytest.mark.parametrize("name", DEPLOYED.values())
def test_the_settings_that_a_deploy_writes_are_clean(name, folder):
    folder.write({name: settings.rendered("http://dgx:8001", FOR_CLIENTS)[name]})
    report = gate.check_plan(plan_for({"vllm_max_model_len": 131072}, "dgx"), [name])
    assert not report.findings
    assert not dgxlens_lint.lint(name).findings


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (OLD_CODEX["the chat API"].files, 'refuses wire_api = "chat"'),
        (OLD_CODEX["a profile in the main file"].files, "refuses the key profile"),
        ({"config.toml": CODEX_MAIN % "= 3"}, "not valid TOML"),
        ({"openclaw.json": '{models: {providers: {a: {api: "openai-completions"'}, "valid JSON"),
        ({"openclaw.json": "{agents: {$include: 'gone.json'}}"}, "gone.json, which it includes"),
        ({"openclaw.json": "{agents: {$include: 'openclaw.json'}}"}, "a circle"),
        ({"openclaw.json": json.dumps(openclaw({}, api="pi-messages"))}, "api pi-messages"),
        ({"config.yaml": hermes({"api_mode": "anthropic_messages"})}, "mode anthropic_messages"),
        ({"config.yaml": hermes(delegation={"base_url": HOST})}, "only the main one"),
        ({".qwen/.env": f"OPENAI_BASE_URL={HOST}/v1\nOPENAI_MODEL=chat\n"}, "seems to set up"),
        ({".aider.conf.yml": f"openai-api-base: {HOST}/v1\n"}, "seems to set up"),
        (
            {"models.json": f'{{"providers": {{"llm": {{"baseUrl": "{HOST}/v1"}}}}}}'},
            "seems to set",
        ),
    ],
)
def test_a_client_that_cannot_be_read_is_unchecked(files, reason, folder):
    report = folder.lint(server("0.31.0", THINK) | files)
    assert [one.path for one in report.unchecked if reason in one.reason] == [*files]


@pytest.mark.parametrize(
    "files",
    [
        {".env": "OPENAI_BASE_URL=https://api.openai.com/v1\n"},
        {".env": f"# OPENAI_BASE_URL={HOST}/v1\n"},
        {".env": "MODEL=x\nAPI_BASE_URL=http://localhost:3000/api/v1\n"},
        {".aider.conf.yml": "openai-api-base: http://localhost:11434/v1\n"},
        {"config.yaml": "model: {default: big, provider: openrouter}\nllm: vllm\n"},
        {"theme.json": '{"$include": "gone.json"}'},
        {"pyproject.toml": '[project]\ndependencies = ["vllm"]\n'},
    ],
)
def test_a_file_that_sets_up_no_client_of_ours_is_passed_over(files, folder):
    report = folder.lint(server("0.31.0", THINK) | files)
    assert (report.clients, report.unchecked) == (0, ())


def test_a_finding_points_into_the_included_file(folder):
    files = CONFIGS["openclaw: includes are merged at every depth"].files
    files[".openclaw/more/models.json"] = json.dumps(
        {"dgx/chat": {"params": {"extra_body": {"enable_thinking": False}}}}
    )
    report = folder.lint(server("0.31.0") | files)
    assert [one.path for one in report.findings] == [".openclaw/more/models.json"]


def test_a_finding_points_at_the_line_of_a_toml_value(folder):
    report = folder.lint(
        server("0.31.0", THINK) | {"config.toml": (CODEX_MAIN % "").replace("/v1", "")}
    )
    assert [(one.rule, one.line, one.column) for one in report.findings] == [
        ("base-url-wrong", 6, 13)
    ]


def test_an_include_that_has_no_part_in_requests_need_not_be_in_sight(folder):
    config = openclaw({}) | {"channels": {"$include": "secrets.json5"}}
    report = folder.lint(server("0.31.0", THINK) | {"openclaw.json": json.dumps(config)})
    assert (report.clients, report.unchecked) == (1, ())


@given(st.sampled_from(sorted(CONFIGS)), st.data())
def test_a_value_of_the_wrong_kind_gets_a_report_or_a_refusal(tmp_path_factory, name, data):
    files = server() | CONFIGS[name].files
    path = data.draw(st.sampled_from(sorted(CONFIGS[name].files)))
    values = re.finditer(r'"[^"]*"|true|false|\{[^{}]*\}|\[[^][]*\]', files[path])
    start, end = data.draw(st.sampled_from([(0, 0), *(one.span() for one in values)]))
    odd = data.draw(st.sampled_from(["null", "[]", "{}", '""', "7", '["a"]', '{"a": []}', '"/"']))
    files[path] = files[path][:start] + odd + files[path][end:]
    home = tmp_path_factory.mktemp("odd")
    for file, text in files.items():
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).write_text(text)
    with contextlib.suppress(dgxlens_lint.LintError):
        assert dgxlens_lint.lint(home).servers == 1
