import json
from collections import namedtuple

import pytest

from dgxlens.cli import main
from tests.recorder.wirelog import wirelog  # noqa: F401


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
    monkeypatch.delenv("DGXLENS_DATA", raising=False)
    monkeypatch.delenv("DGXLENS_TOKEN", raising=False)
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
