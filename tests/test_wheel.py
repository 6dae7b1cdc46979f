"""The deploys from a new environment are in tests/fleet/test_anywhere.py."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dgxlens import __version__
from tests import installing
from tests.installing import ROOT, SOURCES, Installation

PLACES = {
    "src/": "",
    "lint/": "",
    "docs/": "dgxlens/docs/",
    **{name: f"dgxlens/ansible/{name}" for name in ("roles/", "playbooks/", "ansible.cfg")},
}
LEAKY = """\
docker run vllm/vllm-openai:v0.19.0 google/gemma-4-E4B-it --reasoning-parser gemma4 \\
    --enable-auto-tool-choice --tool-call-parser gemma4
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    with zipfile.ZipFile(installing.wheel(tmp_path_factory.mktemp("wheel"))) as archive:
        yield archive


def test_the_wheel_carries_every_file_of_the_packages_roles_and_playbooks(wheel):
    wanted = {
        inside + path.relative_to(ROOT).as_posix().removeprefix(top)
        for top, inside in PLACES.items()
        for path in [ROOT / top, *(ROOT / top).rglob("*")]
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "dgxlens/ansible/roles/grafana/files/overview.json" in wanted
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted


def test_the_wheel_carries_the_playbook_and_its_gate(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    incident = "vllm_version=0.19.0 vllm_enable_thinking=false"
    done = subprocess.run(
        [sys.executable, "-m", "dgxlens", "deploy", "127.0.0.1:9", "--", "-e", incident, "-vv"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "error tool-calls-gated-on-reasoning" in done.stdout
    assert f"{tmp_path}/site/dgxlens/ansible/roles/vllm" in done.stdout


def test_the_wheel_prints_its_own_manual(wheel, tmp_path):
    wheel.extractall(tmp_path / "lib/site")
    printed = subprocess.check_output(
        [sys.executable, "-m", "dgxlens", "manual", "LeakOnTheWire"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "lib/site")},
    )
    assert printed.startswith(b"## LeakOnTheWire\n")


def python_3_13():
    find = [sys.executable, "-m", "uv", "python", "find", "--no-python-downloads", "3.13"]
    if found := subprocess.run(find, capture_output=True, text=True).stdout.strip():
        return found
    if not shutil.which("micromamba"):
        pytest.skip("put python3.13 on the PATH, or micromamba to fetch it")
    prefix = Path.home() / ".cache/dgxlens-test/python3.13"
    if not prefix.exists():
        wanted = ["--override-channels", "--channel", "conda-forge", "python=3.13"]
        subprocess.run(["micromamba", "create", "--yes", "--prefix", prefix, *wanted], check=True)
    return prefix / "bin/python3.13"


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("python", [lambda: sys.executable, python_3_13], ids=["ours", "3.13"])
def test_lint_and_the_demo_work_in_a_new_environment(tmp_path, source, python):
    user = Installation(tmp_path, source, python())
    assert user.run("dgxlens", "--version").stdout == f"dgxlens {__version__}\n"
    assert "complete " in user.run("dgxlens", "completion", "bash").stdout

    (user.home / "serve.sh").write_text(LEAKY)
    lint = user.run("dgxlens", "lint", "serve.sh")
    assert lint.returncode == 1, lint.stdout
    assert "error tool-calls-gated-on-reasoning" in lint.stdout

    demo = user.run("dgxlens", "demo", "--once")
    assert demo.returncode == 0, demo.stdout
    assert "tool-call-leaked" in demo.stdout
