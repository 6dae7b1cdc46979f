"""Deploys from outside the checkout, with dgxlens newly installed."""

import re

import pytest

from tests.fleet.site import ROOT, WORK, eventually
from tests.installing import SOURCES, Installation
from tools.collection.__main__ import build

pytestmark = pytest.mark.slow

SERVICES = ["alertmanager", "gpu-exporter", "grafana", "node-exporter", "prometheus"]
SERVICES += ["vllm", "wirelog"]


@pytest.fixture(scope="module")
def booted(boot):
    return boot(5)


@pytest.fixture
def box(booted):
    """With nothing of an earlier deploy but the images, which are slow to pull."""
    booted.run(
        "systemctl stop 'dgxlens-*'; cd /etc/systemd/system; rm -rf dgxlens-* */dgxlens-*;"
        " systemctl daemon-reload; rm -rf /etc/dgxlens /opt/dgxlens /var/lib/dgxlens"
    )
    return booted


def succeed(user, *words):
    done = user.run(*words, DGXLENS_STATE=str(user.home / "state"), HF_TOKEN="")
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def assert_it_serves_and_records(user, box):
    running = box.run("docker ps --format '{{.Names}}'").replace("dgxlens-", "").split()
    assert set(SERVICES) <= set(running)
    key = (user.home / "state/hosts" / box.name / "api-key").read_text().strip()
    assert box.calls_a_tool(key, "newcomer")
    eventually(lambda: "newcomer" in succeed(user, "dgxlens", "log"))
    eventually(lambda: box.query("dgxlens_exchanges_total{agent='newcomer'} > 0"))


@pytest.mark.parametrize("source", SOURCES)
def test_init_and_deploy_work_in_a_new_environment(tmp_path, source, box):
    user = Installation(tmp_path, source)
    ssh = user.programs / "ssh"  # in place of an entry in ~/.ssh/config
    ssh.write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {WORK}/state-5/ssh_config "$@"\n')
    ssh.chmod(0o755)

    assert "Could not tell" not in succeed(user, "dgxlens", "init", box.name)
    python = f"ansible_python_interpreter: {WORK}/state-5/python"  # its requests go there too
    (user.home / "inventory/host_vars").mkdir(exist_ok=True)
    (user.home / "inventory/host_vars/localhost.yml").write_text(python)
    succeed(user, "dgxlens", "lint", "--strict", "inventory")
    output = succeed(user, "dgxlens", "deploy", "--", "-vv")

    assert "site-packages/dgxlens/ansible/roles/vllm" in output
    assert str(ROOT / "roles") not in output
    assert_it_serves_and_records(user, box)


def test_the_collection_works_in_the_playbooks_that_the_manual_shows(tmp_path, box):
    user = Installation(tmp_path, "wheel")
    succeed(user, "ansible-galaxy", "collection", "install", "-p", "collections", build(tmp_path))
    shown = re.findall(
        r"```yaml\n(- name: .*?)```", (ROOT / "docs/monitoring.md").read_text(), re.S
    )
    for name, text in zip(("whole.yml", "roles.yml"), shown, strict=True):
        (user.home / name).write_text(text)
    play = "ansible-playbook", "-i", WORK / "inventory-5.yml"

    succeed(user, *play, "roles.yml")
    assert_it_serves_and_records(user, box)

    before = box.starts()
    succeed(user, *play, "whole.yml")
    assert box.starts() == before
