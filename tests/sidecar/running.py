"""A real `dgxlens proxy` on free loopback ports, for any test or benchmark.

with Sidecar(upstream_url, tmp_path / "data") as sidecar:
    httpx.post(f"{sidecar.url}/v1/chat/completions", json=...)
    [exchange] = sidecar.wait_for_log(1)
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from dgxlens.recorder.metrics import EXCHANGES
from dgxlens.sidecar.supervisor import MODULES
from dgxlens.store import Log

DGXLENS = [sys.executable, "-m", "dgxlens"]
PATIENCE = 60


def wait_until(condition, what="the condition", seconds=PATIENCE):
    """The first true value of `condition()`."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Sidecar:
    def __init__(self, upstream, data, *flags, env=None):
        self.data = Path(data)
        self._argv = [*DGXLENS, "proxy", "--upstream", upstream, "--data", data, *flags]
        self._argv += [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
        self._argv += [] if "--admin" in flags else ["--admin", "127.0.0.1:0"]
        self._env = {**os.environ, **(env or {})}

    def __enter__(self):
        self._output = tempfile.NamedTemporaryFile("ab", prefix="sidecar-")
        self.process = subprocess.Popen(
            list(map(str, self._argv)),
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env=self._env,
            start_new_session=True,
        )
        try:
            wait_until(lambda: "ready:" in self.output or self.process.poll() is not None, "start")
            assert self.process.poll() is None, self.output
        except BaseException:
            self.__exit__()
            raise
        self.url = re.search(r"^relay (\S+)", self.output, re.MULTILINE)[1]
        self.admin_url = re.search(r"^admin (\S+)", self.output, re.MULTILINE)[1]
        self.port = int(self.url.rpartition(":")[2])
        return self

    def __exit__(self, *exception):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.output, file=sys.stderr)  # pytest shows it if the test failed
        self._output.close()

    @property
    def output(self):
        return Path(self._output.name).read_text()

    @property
    def admin_token(self):
        return (self.data / "admin-token").read_text().strip()

    def stop(self):
        """Drain and record everything. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def redeploy(self):
        before = self.output.count("ready:")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.output.count("ready:") > before, "the redeploy")

    def pids(self, role):
        """Of the living children with this role: relay, recorder or admin."""
        listing = ["ps", "-A", "-ww", "-o", "pid=,ppid=,args="]
        rows = map(str.split, subprocess.check_output(listing, text=True).splitlines())
        ours = (row for row in rows if int(row[1]) == self.process.pid)
        return [int(row[0]) for row in ours if MODULES[role] in row]

    def pid(self, role):
        return wait_until(lambda: self.pids(role), f"the {role}")[-1]

    def healthy(self):
        return self._get("/healthz").status_code == 200

    def metrics(self):
        """Each series, as it is written with its labels, and its value."""
        lines = self._get("/metrics").text.splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {series: float(value) for series, _, value in samples}

    def _get(self, path):
        return httpx.get(self.admin_url + path, timeout=PATIENCE, trust_env=False)

    def recorded(self):
        """How many exchanges the store has taken. It is cheaper than `log`."""
        with Log(self.data) as log:
            return sum(n for series, n in log.counters().items() if series.metric == EXCHANGES)

    def command(self, *words):
        """Run a command that reads this sidecar's log."""
        argv = [*DGXLENS, *words, "--data", str(self.data)]
        return subprocess.run(argv, capture_output=True, timeout=PATIENCE)

    def log(self, *flags):
        done = self.command("log", "--format", "json", "--limit", "0", *flags)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def wait_for_log(self, count, *flags):
        """The log, once it has at least this many exchanges."""
        return wait_until(
            lambda: log if len(log := self.log(*flags)) >= count else None, f"{count} exchanges"
        )

    def raw(self, exchange, side):
        done = self.command("show", exchange["id"], "--raw", side)
        assert done.returncode == 0, done.stderr
        return done.stdout
