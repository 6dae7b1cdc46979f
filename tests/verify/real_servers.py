"""vLLM's own front end, with the scripted model and the habits that a prompt asks of it."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from tests import real_vllm


@contextlib.contextmanager
def in_turn(release):
    """Starts one server after another, each a fork of a process that has imported vLLM."""
    python, environment = real_vllm.python_command(release)
    environment["PYTHONPATH"] += f":{real_vllm.TOOLS.parent}"
    ours, theirs = os.pipe()
    script = Path(__file__).with_name("servers_in_turn.py")
    command = [*python, script, real_vllm.MODEL, str(theirs)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "pass_fds": [theirs]}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as lab, open(ours) as ports:
        os.close(theirs)

        @contextlib.contextmanager
        def serve(*flags):
            print(json.dumps([*flags, "--trust-request-chat-template"]), file=lab.stdin, flush=True)
            try:
                yield f"http://127.0.0.1:{int(ports.readline())}"
            finally:
                print(file=lab.stdin, flush=True)

        yield serve
