from tests.cli.conftest import dgxlens, local  # noqa: F401
from tests.recorder.wirelog import wirelog  # noqa: F401
