"""The GitHub Action and the pre-commit hook. Neither service runs here, so their commands do."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent


@pytest.mark.parametrize(("strict", "status"), [("false", 0), ("true", 1)])
def test_the_actions_step_annotates(strict, status, folder, tmp_path):
    folder.write({"my site/serve.sh": "vllm serve a/b"})
    (tmp_path / "dgxlens").symlink_to(TOOLS.parent)
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"]
    inputs = {"PATHS": "my site\n", "STRICT": strict, "VLLM_VERSION": "0.31.0", "MODEL": ""}
    environment = {**os.environ, **inputs, "RUNNER_TEMP": str(tmp_path)}
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=environment, stdout=subprocess.PIPE
    )
    assert result.returncode == status
    assert result.stdout.startswith(b"::warning file=my site/serve.sh,line=1")


def test_the_hooks_command_rejects_a_bad_config(folder):
    folder.write("vllm serve deepseek-ai/DeepSeek-R1")
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    program, *words = hook["entry"].split()
    assert subprocess.run([TOOLS / program, *words, *hook["args"]]).returncode == 1
