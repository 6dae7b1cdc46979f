import pytest

from tests.cli.conftest import dgxlens, local  # noqa: F401
from tests.recorder.wirelog import wirelog  # noqa: F401
from tests.rehearse.dice import DiceServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("DGXLENS_API_KEY", raising=False)
    with DiceServer() as running:
        yield running
