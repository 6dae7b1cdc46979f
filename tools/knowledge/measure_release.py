"""Measure vLLM releases on a CPU, and rewrite the linter's tables with what is found.

    python tools/knowledge/measure_release.py 0.36.0

Afterwards `git diff` shows what is new, and the tests hold the rules against the new cells.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tables

HERE = Path(__file__).parent
FRONT_END = HERE.parent / "vllm"
CACHE = Path(os.environ.get("DGXLENS_TEST_CACHE", Path.home() / ".cache/dgxlens-test")) / "vllm"


def measure(release: str) -> None:
    environment = {**os.environ, "PYTHON": sys.executable}
    subprocess.run([FRONT_END / "setup.sh", CACHE, release], check=True, env=environment)
    flags = probe(release, "probe_flags.py")
    knows_gemma = "gemma4" in flags["parsers"]["reasoning"]
    replies = probe(release, "probe_replies.py", CACHE / "gemma") if knows_gemma else None
    tables.store_flags(release, flags)
    if replies:
        tables.store_replies(release, replies)
        tables.store_matrix(release, replies["matrix"])
    cells = len(replies["matrix"]) if replies else 0
    print(f"vLLM {release}: {len(flags['flags'])} flags, {cells} cells")


def probe(release: str, script: str, *arguments: Path) -> Any:
    environment = {**os.environ, "PYTHONPATH": f"{CACHE / 'vllm' / release}:{FRONT_END}"}
    with tempfile.NamedTemporaryFile() as result, tempfile.TemporaryFile("w+") as log:
        command = [CACHE / "env/bin/python", HERE / script, *arguments, result.name]
        if subprocess.run(command, env=environment, stdout=log, stderr=log).returncode:
            log.seek(0)
            sys.exit(
                f"{log.read()[-4000:]}\n{script} failed on vLLM {release}. Nothing was written."
            )
        return json.load(result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("releases", nargs="+", metavar="RELEASE")
    for name in parser.parse_args().releases:
        measure(name)
