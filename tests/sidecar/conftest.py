import pytest

from tests.sidecar.running import Sidecar
from tests.sidecar.traffic import Model


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def sidecar(model, tmp_path):
    with Sidecar(model.url, tmp_path / "data") as sidecar:
        yield sidecar
