import os
import subprocess
import sys
import zipfile
from pathlib import Path


def test_the_wheel_carries_the_playbook_and_its_gate(tmp_path):
    build = [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")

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
