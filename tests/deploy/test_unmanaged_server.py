import pytest

from dgxlens.deploy import servers, unmanaged_server
from tests.deploy.machines import docker, host, listener, spec
from tests.deploy.test_roles import module

FLAGS = [
    "--reasoning-parser",
    "gemma4",
    "--tool-call-parser",
    "gemma4",
    "--enable-auto-tool-choice",
]
RUNNING = {
    "status": 200,
    "release": "0.19.0",
    "served_name": "gemma",
    "model": "google/gemma-4-31B-it",
    "argv": ["python3", "/opt/env/bin/vllm", "serve", "google/gemma-4-31B-it", *FLAGS],
    "config_text": None,
}
running_vllm = module("vllm/library/dgxlens_running_vllm.py")

SERVER = {"vllm_managed": True, "vllm_take_over": "mine", "vllm_port": 8000}


def test_its_flags_are_linted_and_a_way_around_the_sidecar_is_said():
    lint, around = unmanaged_server.notes(RUNNING, listener(8000), spec())
    assert "tool-calls-gated-on-reasoning" in lint
    assert "is not logged" in around
    assert len(unmanaged_server.notes(RUNNING, listener(8000, "127.0.0.1"), spec())) == 1


def test_flags_that_cannot_be_found_are_said_to_be_unchecked():
    [note] = unmanaged_server.notes({**RUNNING, "argv": None}, listener(8000, "::1"), spec())
    assert "not linted" in note


def test_the_sidecar_is_told_what_follows_vllm_serve():
    told = unmanaged_server.deployment(RUNNING, listener(8000))
    assert told["arguments"] == ["google/gemma-4-31B-it", *FLAGS]


@pytest.mark.parametrize(("status", "words"), [(401, "wirelog_upstream_key"), (None, "vllm_port")])
def test_a_server_that_cannot_be_used_is_a_problem(status, words):
    assert words in unmanaged_server.problem({**RUNNING, "status": status}, 8000)
    assert unmanaged_server.problem(RUNNING, 8000) is None


@pytest.mark.parametrize(
    "words",
    [
        ["--api-key", "sesame"],
        ["--api_key=sesame"],
        ["--api-k", "a", "sesame"],
        ["--hf-token", "sesame"],
    ],
)
def test_secrets_in_its_arguments_stay_on_the_host(words):
    masked = running_vllm.masked(["vllm", "serve", *words, "--api-server-count", "2"])
    assert "sesame" not in " ".join(masked)
    assert masked[-2:] == ["--api-server-count", "2"]


@pytest.mark.parametrize(
    "setting",
    ["api-key: sesame", "hf_token: 'sesame'", "api-key:\n- sesame", "api_key:\n  - sesame"],
)
def test_secrets_in_its_config_file_stay_on_the_host(setting, tmp_path):
    path = tmp_path / "vllm.yaml"
    path.write_text(f"{setting}\nport: 8000\n")
    text = running_vllm.config_text("self", ["vllm", "serve", "--config", str(path)])
    assert "sesame" not in text
    assert text.endswith("\nport: 8000\n")


@pytest.mark.parametrize(
    ("changes", "running", "expected"),
    [
        ({}, ["mine"], True),
        ({}, ["dgxlens-vllm"], False),
        ({"vllm_take_over": ""}, ["mine"], False),
        ({"vllm_managed": False}, ["mine"], False),
    ],
)
def test_it_happens_only_while_the_named_container_runs(changes, running, expected):
    machine = host(docker=docker(containers=running))
    assert servers.takes_over(spec(SERVER | changes), machine) is expected


@pytest.mark.parametrize("address", ["", "0.0.0.0", "127.0.0.1"])
def test_one_that_answers_on_loopback_will_do(address):
    assert (
        unmanaged_server.takeover_problem(
            {"status": 200}, listener(8000, address, "mine"), spec(SERVER)
        )
        is None
    )


@pytest.mark.parametrize(
    ("found", "status", "words"),
    [
        (None, None, "Set vllm_port"),
        (listener(8000, container="other"), 200, "Set vllm_port"),
        (listener(8000, "100.64.0.1", "mine"), 200, "listens on 100.64.0.1 alone"),
        (listener(8000, container="mine"), None, "Wait until it has started"),
        (listener(8000, container="mine"), 401, "wirelog_upstream_key"),
    ],
)
def test_any_other_is_refused_with_its_fix(found, status, words):
    assert words in unmanaged_server.takeover_problem({"status": status}, found, spec(SERVER))
