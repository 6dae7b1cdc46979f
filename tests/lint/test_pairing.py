import json

import pytest

from dgxlens_lint import LintError, gate
from dgxlens_lint.deployment import plan_for

THINK = {"chat_template_kwargs": {"enable_thinking": True}}
LEAK = ["reasoning-parser-missing"]


def servers(**commands):
    services = {
        name: {"image": "vllm/vllm-openai:v0.31.0", "command": command, "ports": [f"{port}:8000"]}
        for port, (name, command) in enumerate(commands.items(), 9001)
    }
    return json.dumps({"services": services})


def litellm(url, model="chat", body=THINK):
    params = {"model": f"hosted_vllm/{model}", "api_base": url, "extra_body": body}
    return json.dumps({"model_list": [{"model_name": "x", "litellm_params": params}]})


BARE = "google/gemma-4-31B-it --served-model-name chat"
PARSING = f"{BARE} --reasoning-parser gemma4"
TWO = {"compose.yaml": servers(bare=BARE, parsing=PARSING)}


@pytest.mark.parametrize(
    ("url", "errors"),
    [
        ("http://bare:8000/v1", LEAK),
        ("http://parsing:8000/v1", []),
        ("http://bare.team.svc/v1", LEAK),
        ("http://gpu.example.com:9001/v1", LEAK),
        ("http://127.0.0.1:9002/v1", []),
        ("https://openrouter.ai/api/v1", []),
    ],
)
def test_the_address_tells_servers_of_one_model_name_apart(url, errors, folder):
    assert folder.errors(TWO | {"litellm.yaml": litellm(url)}) == errors


def test_a_client_that_fits_two_different_servers_is_joined_to_neither_and_that_is_said(folder):
    report = folder.lint(TWO | {"litellm.yaml": litellm("os.environ/URL")})
    assert report.passes()
    assert "several servers fit" in report.unchecked[0].reason


def test_the_settings_can_declare_the_pair(folder):
    pair = '[[pair]]\nclient = "litellm.yaml"\nserver = "compose.yaml"\nname = "bare"\n'
    files = TWO | {"litellm.yaml": litellm("os.environ/URL"), ".dgxlens-lint.toml": pair}
    assert folder.errors(files) == LEAK


@pytest.mark.parametrize(("stage", "errors"), [("staging", LEAK), ("prod", [])])
@pytest.mark.parametrize("path", ["{}/litellm.yaml", "clients/litellm.{}.yaml"])
def test_a_client_goes_with_the_server_of_its_stage(path, stage, errors, folder):
    files = {
        "staging/compose.yaml": servers(llm=BARE),
        "production/compose.yaml": servers(llm=PARSING),
    }
    assert folder.errors(files | {path.format(stage): litellm("http://llm:8000/v1")}) == errors


def test_a_client_of_another_model_elsewhere_is_not_joined(folder):
    files = {
        "compose.yaml": servers(llm=BARE),
        "litellm.yaml": litellm("http://other:9001", "qwen"),
    }
    assert folder.errors(files) == []


def openclaw(agents):
    provider = {"baseUrl": "http://llm:8000/v1", "models": [{"id": "chat"}]}
    return json.dumps({"models": {"providers": {"own": provider}}, "agents": agents})


OFF = {"chat_template_kwargs": {"enable_thinking": False}}
WITH_TOOLS = servers(llm=f"{BARE} --enable-auto-tool-choice --tool-call-parser gemma4")
CLIENTS = {
    "continue in JSON": (
        json.dumps(
            {
                "models": [
                    {
                        "provider": "vllm",
                        "model": "chat",
                        "requestOptions": {"extraBodyProperties": THINK},
                    }
                ]
            }
        ),
        LEAK,
    ),
    "a request body": (json.dumps({"model": "chat", "messages": []} | THINK), LEAK),
}


@pytest.mark.parametrize(("client", "errors"), CLIENTS.values(), ids=CLIENTS)
def test_each_client_is_read_as_it_builds_its_requests(client, errors, folder):
    assert folder.errors({"compose.yaml": WITH_TOOLS, "client.json": client}) == errors


def test_an_agent_that_offers_tools_needs_a_tool_parser(folder):
    files = {"compose.yaml": servers(llm=BARE), "openclaw.json": openclaw({})}
    assert folder.errors(files) == ["tool-parser-missing"]


def test_a_client_by_itself_is_checked_against_the_named_release_and_model(folder):
    files = {"litellm.yaml": litellm("http://llm:8000/v1")}
    assert folder.errors(files) == []
    options = {"vllm_version": "0.19.0", "model": "google/gemma-4-31B-it"}
    assert folder.errors(files, **options) == ["special-tokens-stripped"]


def test_the_gate_holds_the_users_client_against_the_plan(folder):
    folder.write(
        {"litellm.yaml": litellm("http://gpu:8001/v1", "default", OFF), "notes.txt": "Hello"}
    )
    plan = plan_for({"vllm_version": "0.22.0"}, "dgx")
    assert gate.check_plan(plan).passes()
    assert not gate.check_plan(plan, ["litellm.yaml"]).passes()
    with pytest.raises(LintError, match="no client"):
        gate.check_plan(plan, ["notes.txt"])
