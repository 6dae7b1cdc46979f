import os
from pathlib import Path

import pytest
import yaml
from jinja2 import Template

from dgxlens.cli import main
from dgxlens_lint.deployment import DEFAULTS, PROFILES, plan_for


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.chdir(tmp_path / "site")


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Give this machine one that runs a script."""

    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return install


def hosts():
    return yaml.safe_load(Path("inventory/hosts.yml").read_text())["gpu_hosts"]["hosts"]


def variables_of(host):
    shared = yaml.safe_load(Path("inventory/group_vars/gpu_hosts.yml").read_text())
    variables = {**shared, **(hosts()[host] or {})}
    return {**variables, "vllm_image": Template(variables["vllm_image"]).render(variables)}


@pytest.mark.parametrize("profile", PROFILES)
def test_the_inventory_passes_strict_lint_and_serves_what_a_bare_deploy_would(profile):
    assert main(["init", "ops@a.example:2222", "b.example", "--profile", profile]) == 0
    assert main(["lint", "--strict", "inventory"]) == 0
    pinned, bare = plan_for(variables_of("b.example"), profile), plan_for({}, profile)
    assert pinned._replace(origins={}) == bare._replace(origins={})
    assert (hosts()["a.example"]["ansible_user"], hosts()["a.example"]["ansible_port"]) == (
        "ops",
        2222,
    )


def test_new_defaults_in_dgxlens_change_neither_image_nor_model(monkeypatch):
    main(["init", "spark", "--profile", "spark"])
    before = plan_for(variables_of("spark"), "spark")
    monkeypatch.setitem(DEFAULTS, "vllm_version", "0.35.0")
    monkeypatch.setitem(
        PROFILES, "spark", PROFILES["spark"]._replace(repository="a/b", model="c/d")
    )
    after = plan_for(variables_of("spark"), "spark")
    assert plan_for({}, "spark").image == "a/b:v0.35.0"
    assert (after.image, after.model) == (before.image, before.model)


def test_the_host_is_asked_what_it_is(nvidia_smi):
    nvidia_smi("echo 'NVIDIA GB10'")
    assert main(["init", "localhost"]) == 0
    assert hosts()["localhost"] == {"ansible_connection": "local", "vllm_profile": "spark"}
    assert variables_of("localhost")["vllm_model"] == PROFILES["spark"].model


def test_a_broken_driver_is_no_reason_to_pin_a_guess(nvidia_smi, capsys):
    nvidia_smi("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18")
    assert main(["init", "localhost"]) == 2
    assert "nvidia-smi names no GPU" in capsys.readouterr().err
    assert list(Path().iterdir()) == []


def test_a_host_that_cannot_be_reached_stops_it_unless_its_profile_is_given(
    nvidia_smi, unreachable, capsys
):
    nvidia_smi("echo 'NVIDIA GB10'")
    assert main(["init", "localhost", unreachable]) == 2
    said = capsys.readouterr().err
    assert f"`ssh -l ops -p {unreachable.rpartition(':')[2]} 127.0.0.1` must log in" in said
    assert ("localhost" in said, list(Path().iterdir())) == (False, [])
    assert main(["init", unreachable, "--profile", "spark"]) == 0


def test_names_that_yaml_would_take_for_something_else_stay_names():
    assert main(["init", "no", "1.10", "007", "no", "--profile=dgx", "--model=/srv/a: #b"]) == 0
    assert list(hosts()) == ["no", "1.10", "007"]
    assert variables_of("no")["vllm_model"] == "/srv/a: #b"


@pytest.mark.parametrize("present", ["inventory", "inventory/hosts.yml", "inventory/theirs.ini"])
def test_nothing_is_overwritten_or_added_to(present, capsys):
    Path(present).parent.mkdir(exist_ok=True)
    Path(present).write_text("theirs")
    assert main(["init", "spark", "--profile", "spark"]) == 2
    assert "already there" in capsys.readouterr().err
    assert {str(p): p.read_text() for p in Path().rglob("*") if p.is_file()} == {present: "theirs"}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["two words"], "is not [USER@]HOST[:PORT]"),
        (["spark:70000"], "from 1 to 65535"),
        (["a@spark", "b@spark"], "given twice"),
        (["spark", "--vllm-version", "latest"], "a whole release"),
        (["spark", "--vllm-version", "0.27.0"], "release-breaks-model"),
        (["spark", "--model", "{{ 1 }}"], "not a model's name"),
        (["spark", "--model", ""], "needs a value"),
    ],
)
def test_what_a_deploy_could_not_use_is_refused_with_nothing_written(words, complaint, capsys):
    assert main(["init", *words, "--profile", "spark"]) == 2
    assert complaint in capsys.readouterr().err
    assert list(Path().iterdir()) == []


def test_a_cluster_keeps_its_head_first_and_needs_two_hosts(capsys):
    assert main(["init", "--cluster", "b.example", "--profile", "spark"]) == 2
    assert "needs two hosts" in capsys.readouterr().err
    assert main(["init", "--cluster", "b.example", "a.example", "--profile", "spark"]) == 0
    assert main(["lint", "--strict", "inventory"]) == 0
    named = [(name, own["vllm_cluster"]) for name, own in hosts().items()]
    assert named == [("b.example", "b.example"), ("a.example", "b.example")]
