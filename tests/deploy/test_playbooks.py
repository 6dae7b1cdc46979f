"""The real playbook, against a host that cannot be reached."""

import subprocess
import sys

import pytest

from dgxlens.deploy import playbooks

INCIDENT = "vllm_version=0.19.0 vllm_reasoning_parser=gemma4 vllm_enable_thinking=false"


@pytest.fixture
def deploy(tmp_path):
    def run(*words):
        done = subprocess.run(
            [sys.executable, "-m", "dgxlens", "deploy", *words],
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stdout + done.stderr
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    "selection", [[], ["--tags", "grafana"], ["--skip-tags", "vllm,preflight"]]
)
def test_the_incident_is_refused_with_rule_and_fix_before_any_connection(
    deploy, unreachable, selection
):
    status, output = deploy(unreachable, "--", "-e", INCIDENT, *selection)
    assert status == 1
    assert "error tool-calls-gated-on-reasoning" in output
    assert "vllm_enable_thinking: true" in output
    assert "UNREACHABLE" not in output


def test_good_settings_get_as_far_as_the_connection(deploy, unreachable):
    from_facts = (
        """{"vllm_extra_args": ["--max-num-seqs", "{{ ansible_facts.processor_nproc }}"]}"""
    )
    status, output = deploy(unreachable, "--", "-e", from_facts)
    assert (status, "UNREACHABLE" in output) == (2, True)


def test_a_misspelt_variable_is_pointed_out(deploy, unreachable):
    _, output = deploy(unreachable, "--", "-e", "wirelog_listen_adress=127.0.0.1")
    assert "Did you mean wirelog_listen_address?" in output


def test_one_bad_host_in_the_inventory_stops_all(deploy, unreachable, tmp_path):
    connection = f"ansible_host=127.0.0.1 ansible_port={unreachable.rpartition(':')[2]}"
    (tmp_path / "inventory").mkdir()
    (tmp_path / "inventory/hosts").write_text(
        f"[gpu_hosts]\ngood {connection}\nbad {connection} {INCIDENT}\n"
    )
    status, output = deploy()
    assert (status, "UNREACHABLE" in output) == (1, False)


def test_naming_a_host_that_only_watches_does_not_make_it_a_gpu_host(deploy, tmp_path):
    (tmp_path / "inventory").mkdir()
    (tmp_path / "inventory/hosts").write_text(
        "[gpu_hosts]\nboth\n[office]\nwatch\nboth\n[monitoring_hosts:children]\noffice\n"
    )
    _, output = deploy("watch", "both", "new", "--", "--list-hosts")
    rollout = output.partition("one at a time")[2].partition("play #")[0].split()
    assert {"watch", "both", "new"}.intersection(rollout) == {"both", "new"}


@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [([], 1, "gpu_hosts is empty"), (["spark", "--check"], 2, "arguments go after --")],
)
def test_a_command_that_cannot_work_says_what_would(deploy, words, status, advice):
    seen, output = deploy(*words)
    assert (seen, advice in output) == (status, True)


@pytest.mark.parametrize(
    ("script", "status"), [("exit 2", 1), ('touch "$DGXLENS_UNVERIFIED_FILE"; exit 2', 2)]
)
def test_a_play_that_fails_for_an_unverified_server_has_its_own_exit_status(script, status):
    assert playbooks._exit_status(["sh", "-c", script], None) == status


def test_receivers_that_a_folder_hides_from_ansible_stop_the_deploy(deploy, unreachable, tmp_path):
    (tmp_path / "inventory/group_vars/all").mkdir(parents=True)
    (tmp_path / "inventory/group_vars/all.yml").write_text("alertmanager_email_to: a@b.example\n")
    status, output = deploy(unreachable)
    assert (status, "all.yml is never read" in " ".join(output.split())) == (1, True)
