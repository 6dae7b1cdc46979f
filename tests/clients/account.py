"""A home folder in which an installed client runs, with none of this machine's environment."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.clients import network

INSTALL = Path(__file__).parents[2] / "tools/clients/install.sh"
INSTALLED = Path.home() / ".cache/dgxlens-test/clients"
RUN_LIMIT_SECONDS = 600


def install(*names):
    """Call it before entering a namespace."""
    subprocess.run(
        [INSTALL, INSTALLED, *names], check=True, env={**os.environ, "PYTHON": sys.executable}
    )


class Account:
    def __init__(self, home):
        self.home = home
        self.work = home / "work"
        for folder in (self.work, home / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        self.environment = {
            "PATH": f"{INSTALLED}/node/bin:/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "NO_COLOR": "1",
            "DO_NOT_TRACK": "1",
        }

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    @contextlib.contextmanager
    def running(self, *words, output):
        """On leaving, the program is killed with all that it started."""
        assert not network.is_outside(), "a client runs only in a namespace with no way out"
        with subprocess.Popen(
            words,
            cwd=self.work,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as program:
            try:
                yield program
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(program.pid, signal.SIGKILL)

    def run(self, *words, check=True):
        """What the program printed."""
        log = self.home / "last-run.log"
        with log.open("w") as output, self.running(*words, output=output) as program:
            status = program.wait(RUN_LIMIT_SECONDS)
        printed = log.read_text(errors="replace")
        assert not (check and status), printed[-4000:]
        return printed
