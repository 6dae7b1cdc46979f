"""Real vLLM with a scripted model and Gemma 4's templates (tools/vllm), set up on first use."""

import contextlib
import functools
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

TOOLS = Path(__file__).parents[1] / "tools/vllm"
CACHE = Path.home() / ".cache/dgxlens-test/vllm"
MODEL = CACHE / "gemma"
SERVED_NAME = "gemma-4-standin"
START_LIMIT_SECONDS = 600


@functools.cache
def _set_up(*releases):
    environment = {**os.environ, "PYTHON": sys.executable}
    subprocess.run([TOOLS / "setup.sh", CACHE, *releases], check=True, env=environment)


def template(name):
    """The path of a real chat template, by its name in build_model.py. The default is `spring`."""
    _set_up()
    return MODEL / f"templates/{name}.jinja"


def python_command(release):
    """The argv and environment of a Python that imports this release and scripted_vllm."""
    _set_up(release)
    environment = {**os.environ, "PYTHONPATH": f"{CACHE / 'vllm' / release}:{TOOLS}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling vLLM is half of a start
    return [str(CACHE / "env/bin/python")], environment


@contextlib.contextmanager
def serve(release, *flags, port=0, **variables):
    """Run `vllm serve` with these flags and SCRIPTED_ variables on loopback, and yield its URL."""
    python, environment = python_command(release)
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    command = [*python, "-m", "scripted_vllm", MODEL, f"--port={port}"]
    command += ["--served-model-name", SERVED_NAME, *flags]
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, env=environment | variables, stdout=log, stderr=log, process_group=0
        ) as server,
    ):
        try:
            if not _becomes_healthy(server, url):
                log.seek(0)
                raise RuntimeError(f"vLLM {release} did not start:\n{log.read()[-4000:]}")
            yield url
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # the engine core too


def _becomes_healthy(server, url):
    deadline = time.monotonic() + START_LIMIT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if httpx.get(f"{url}/health", trust_env=False).is_success:
                return True
        time.sleep(0.5)
    return False
