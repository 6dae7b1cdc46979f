import os
import signal
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    """Keep tests away from the hosts that the developer has really deployed."""
    monkeypatch.setenv("DGXLENS_STATE", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def closed_port():
    """On loopback. It is bound and never listened on, so it refuses and nothing else takes it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def closed_url(closed_port):
    return f"http://127.0.0.1:{closed_port}"


@pytest.fixture
def unreachable(closed_port):
    """A host, as `dgxlens deploy` takes one."""
    return f"ops@127.0.0.1:{closed_port}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Molecule and the pages' tests take as long as all the rest, so they get one worker."""
    tests = Path(__file__).parent
    for item in items:
        is_first = (
            item.path == tests / "test_molecule.py" or tests / "web/pages" in item.path.parents
        )
        group = "molecule" if is_first else "rest"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything is there to be had, so a skip means that a check did not run."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI. {report.longrepr[2]}"
    return report
