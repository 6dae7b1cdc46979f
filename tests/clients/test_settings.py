"""The files that a deploy writes for clients. The slow tests give them to the real programs."""

import ast
import json
import tomllib

import pytest
import yaml

from tests.clients import json_server
from tests.clients.settings import REQUEST, TEMPLATES, generated, rendered

URL = "https://[fd00::7]:8001"
ODD = "a\"b'c\\d#e:{{f}}é🦓"
CLIENT = {
    "key": "a\"b'c\\d#e:{{f}}`id`",
    "model": ODD,
    "title": ODD,
    "request": REQUEST,
    "context": 40000,
    "output": 10000,
    "images": True,
    "seconds": 3600,
}


def openclaw(text):
    config = json.loads(text)
    provider = config["models"]["providers"]["dgxlens"]
    [model] = provider["models"]
    defaults = config["agents"]["defaults"]
    return {
        "url": provider["baseUrl"],
        "key": provider["apiKey"],
        "model": model["id"],
        "request": defaults["models"][defaults["model"]["primary"]]["params"]["extra_body"],
        "context": model["contextWindow"],
        "images": "image" in model["input"],
        "seconds": provider["timeoutSeconds"],
    }


def opencode(text):
    provider = json.loads(text)["provider"]["dgxlens"]
    [(name, model)] = provider["models"].items()
    return {
        "url": provider["options"]["baseURL"],
        "key": provider["options"]["apiKey"],
        "model": name,
        "request": model["options"],
        "context": model["limit"]["context"],
        "images": "image" in model["modalities"]["input"],
        "seconds": provider["options"]["chunkTimeout"] / 1000,
    }


def codex(text):
    config = tomllib.loads(text)
    provider = config["model_providers"][config["model_provider"]]
    return {
        "url": provider["base_url"],
        "key": provider["experimental_bearer_token"],
        "model": config["model"],
        "context": config["model_context_window"],
        "seconds": provider["stream_idle_timeout_ms"] / 1000,
    }


def claude_code(text):
    variables = json.loads(text)["env"]
    return {
        "url": variables["ANTHROPIC_BASE_URL"] + "/v1",
        "key": variables["ANTHROPIC_AUTH_TOKEN"],
        "model": variables["ANTHROPIC_MODEL"],
        "request": json.loads(variables["CLAUDE_CODE_EXTRA_BODY"]),
        "context": int(variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"]),
        "seconds": int(variables["API_TIMEOUT_MS"]) / 1000,
    }


def hermes(text):
    config = yaml.safe_load(text)
    model, provider = config["model"], config["providers"]["custom"]
    return {
        "url": model["base_url"],
        "key": model["api_key"],
        "model": model["default"],
        "request": provider["extra_body"],
        "context": model["context_length"],
        "images": model["supports_vision"],
        "seconds": provider["request_timeout_seconds"],
    }


READERS = {
    "openclaw.json": openclaw,
    "opencode.json": opencode,
    "codex.toml": codex,
    "claude-code.json": claude_code,
    "hermes.yaml": hermes,
}


@pytest.mark.parametrize("images", [True, False])
@pytest.mark.parametrize("name", READERS)
def test_a_file_holds_the_servers_values_whatever_their_characters(name, images):
    client = CLIENT | {"images": images}
    found = READERS[name](rendered(URL, client)[name])
    assert found.pop("url") == f"{URL}/v1"
    assert found == {field: client[field] for field in found}


def test_a_server_that_tokenizes_an_image_is_offered_images():
    def answer(asked):
        return {"tokens": [1]} if asked else {"data": [{"id": "small", "max_model_len": 8000}]}

    with json_server.serve(answer) as url:
        found = openclaw(generated(url, "key", url)["openclaw.json"])
    assert (found["model"], found["context"], found["images"]) == ("small", 8000, True)
    assert found["seconds"] == 1800 + 3600  # the hold, and then the reply


def test_the_python_file_holds_them_as_literals():
    tree = ast.parse(rendered(URL, CLIENT)["openai_sdk.py"])
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert {CLIENT["key"], CLIENT["model"], f"{URL}/v1"} <= texts


def test_a_key_is_not_taken_for_a_reference_to_the_environment():
    files = rendered(URL, CLIENT | {"key": "${HOME}{env:HOME}"})
    assert openclaw(files["openclaw.json"])["key"] == "$${HOME}{env:HOME}"
    assert opencode(files["opencode.json"])["key"] == "${HOME}{env:HOME}"
    assert "{env:" not in files["opencode.json"]


def test_every_template_is_written_by_the_role_and_named_in_the_manual():
    tasks = (TEMPLATES.parents[1] / "tasks/client_settings.yml").read_text()
    manual = (TEMPLATES.parents[3] / "docs/agents.md").read_text()
    for path in TEMPLATES.iterdir():
        assert f"clients/{path.name}" in tasks
        assert f"`{path.stem}`" in manual
