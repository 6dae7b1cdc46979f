"""How fast the linter is, beside a bare Python and vLLM's own argument parser.

    python bench/lint.py

Every figure is the best wall time of several whole processes, started in turn.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.real_vllm import python_command  # noqa: E402

CASES = ROOT / "tests/lint/cases"
LINT = [Path(sys.executable).with_name("dgxlens"), "lint"]
RELEASE = "0.31.0"
BAD_ARGUMENTS = ["Qwen/Qwen3-8B", "--enable-reasoning"]
VLLM_PARSES = "import probe_flags, sys; probe_flags.vllm_parser().parse_args(sys.argv[1:])"
SIZES = (500, 1000, 2000, 5000)


def seconds(command: list, status: int, environment: dict[str, str] | None = None) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, env=environment, capture_output=True)
    elapsed = time.perf_counter() - start
    if result.returncode != status:
        sys.exit(f"{command} ended with {result.returncode}:\n{result.stderr.decode()[-2000:]}")
    return elapsed


def one_file(scratch: Path) -> None:
    script = scratch / "serve.sh"
    script.write_text(f"vllm serve {' '.join(BAD_ARGUMENTS)}\n")
    commands = {
        "bare Python": ([sys.executable, "-c", "pass"], 0),
        "shell script": ([*LINT, script, "--vllm-version", RELEASE], 1),
        "Compose file": ([*LINT, CASES / "compose-folded-helpdesk/docker-compose.yml"], 1),
        "Compose file with a script": ([*LINT, CASES / "compose-bash-tutor/docker-compose.yml"], 1),
        "Ansible play with Jinja": ([*LINT, CASES / "ansible-play-sparks/playbook.yml"], 0),
    }
    rounds = [{name: seconds(*one) for name, one in commands.items()} for _ in range(30)]
    best = {name: min(one[name] for one in rounds) for name in commands}
    python, environment = python_command(RELEASE)
    environment["PYTHONPATH"] += f"{os.pathsep}{ROOT / 'tools/knowledge'}"
    rejects = [*python, "-c", VLLM_PARSES, "serve", *BAD_ARGUMENTS]
    vllm = min(seconds(rejects, 2, environment) for _ in range(3))
    print("| One file | ms | Times a bare Python | Times faster than vLLM |\n|---|---:|---:|---:|")
    for name, elapsed in (best | {f"vLLM {RELEASE} rejects the script's flags": vllm}).items():
        ratios = f"{elapsed / best['bare Python']:.1f} | {vllm / elapsed:.0f}"
        print(f"| {name} | {elapsed * 1000:.0f} | {ratios} |")


def many_files(scratch: Path) -> None:
    """The test cases over and over, each in a folder of its own, so that every file is a config."""
    cases = sorted(CASES.iterdir())
    files = copies = 0
    print("\n| Files | Seconds | ms for each |\n|---:|---:|---:|")
    for size in SIZES:
        while files < size:
            case, copies = cases[copies % len(cases)], copies + 1
            target = scratch / "many" / f"{copies}-{case.name}"
            shutil.copytree(case, target, ignore=shutil.ignore_patterns("expect.json"))
            files += len(os.listdir(target))
        elapsed = min(seconds([*LINT, scratch / "many"], 1) for _ in range(3))
        print(f"| {files} | {elapsed:.2f} | {elapsed / files * 1000:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # Bytecode is cached for every contestant, as it is once a package is installed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"
        one_file(Path(folder))
        many_files(Path(folder))
