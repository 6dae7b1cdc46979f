import json
import secrets
from collections import namedtuple

import pytest

from dgxlens.cli import main
from tests.cli.stage import Agent, Upstream
from tests.recorder.wirelog import wirelog  # noqa: F401
from tests.sidecar.running import Sidecar, wait_until


class Ran(namedtuple("Ran", "status raw err")):
    @property
    def out(self):
        return self.raw.decode()

    @property
    def records(self):
        return [json.loads(line) for line in self.raw.splitlines()]

    @property
    def ids(self):
        return [record["id"] for record in self.records]


@pytest.fixture
def dgxlens(capsysbinary, monkeypatch):
    """Run a command in this process."""
    for name in ("DGXLENS_DATA", "DGXLENS_TOKEN", "DGXLENS_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*words):
        status = main(list(map(str, words)))
        out, err = capsysbinary.readouterr()
        return Ran(status, out, err.decode())

    return run


@pytest.fixture
def local(dgxlens, wirelog):  # noqa: F811
    """Run a command on the test's own log, once all that was sent is recorded."""

    def run(*words):
        if wirelog.lock:
            wirelog.record()
        return dgxlens(*words, "--data", wirelog.data)

    return run


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    data = tmp_path_factory.mktemp("running") / "data"
    with Upstream() as upstream, Sidecar(upstream.url, data) as sidecar:
        wait_until(sidecar.healthy, "the recorder")
        yield upstream, sidecar


@pytest.fixture
def upstream(running):
    running[0].reset()
    return running[0]


@pytest.fixture
def sidecar(running, upstream):
    return running[1]


@pytest.fixture
def agent(sidecar):
    return Agent(f"ops-{secrets.token_hex(3)}", sidecar)


@pytest.fixture
def run(dgxlens, sidecar):
    """Run a command on the sidecar's data folder."""
    return lambda *words: dgxlens(*words, "--data", sidecar.data)


@pytest.fixture
def other_server():
    with Upstream() as server:
        yield server
