"""Bad settings against a host that is serving."""

import pytest
from stage import INCIDENT, NAME, RULE, deploy, playbook, vllm_as_it_stands

AROUND_THE_GATE = ["--tags vllm --skip-tags always,preflight"]
MORE_WAYS = [
    "--skip-tags always",
    "--start-at-task=Roll*",
    f"--tags run --limit {NAME}",
    "--tags configure,install --skip-tags always",
    "--tags untagged",
    "--skip-tags preflight,vllm",
    "--start-at-task=Provision*each*server",
]


@pytest.mark.parametrize(
    "arguments",
    [*AROUND_THE_GATE, *(pytest.param(way, marks=pytest.mark.slow) for way in MORE_WAYS)],
)
def test_no_selection_of_tasks_gets_the_incident_onto_the_host(arguments):
    before = vllm_as_it_stands()
    deploy(*arguments.split(), expect=None, **INCIDENT)
    assert vllm_as_it_stands() == before


@pytest.mark.slow
def test_the_unit_cannot_be_rendered_from_bad_settings_even_with_the_facts_in_hand():
    before = vllm_as_it_stands()
    tasks = [
        {"import_role": {"name": "_common", "tasks_from": "inspect"}, "tags": ["run"]},
        {"import_role": {"name": "vllm"}},
    ]
    play = {"hosts": "gpu_hosts", "become": True, "vars": INCIDENT, "tasks": tasks}
    output = playbook(play, "--tags", "run")
    assert RULE in output
    assert vllm_as_it_stands() == before


@pytest.mark.slow
def test_settings_made_from_facts_meet_the_second_gate():
    before = vllm_as_it_stands()
    off = """{{ '{"enable_thinking": false}' if ansible_facts['system'] == 'Linux' else '{}' }}"""
    output = deploy(
        expect=1, vllm_version="0.19.0", vllm_extra_args=["--default-chat-template-kwargs", off]
    )
    assert "Check every host" in output
    assert RULE in output
    assert vllm_as_it_stands() == before
