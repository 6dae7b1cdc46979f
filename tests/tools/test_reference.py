"""docs/reference/ says what the code says."""

import re
from datetime import timedelta

import pytest

from tools import reference
from tools.reference import api, commands, limits, metrics


def test_each_page_is_current_and_none_is_written_by_hand():
    wanted = reference.pages()
    assert set(reference.FOLDER.iterdir()) == set(wanted), "run `make generated`"
    stale = [path.name for path, text in wanted.items() if path.read_text() != text]
    assert stale == [], "run `make generated`"


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (1_000_000, None, "1,000,000"),
        (0.95, None, "0.95"),
        (64 << 20, "bytes", "64 MiB"),
        (20 * 10**9, "bytes", "20 GB"),
        ((1 << 20) + 1, "bytes", "1,048,577 bytes"),
        (0.5, "seconds", "0.5 seconds"),
        (3600, "seconds", "1 hour"),
        (110 * 60, "seconds", "110 minutes"),
        (timedelta(days=7), None, "7 days"),
    ],
)
def test_a_limit_is_spelt_in_its_largest_whole_unit(value, kind, text):
    assert limits.spelt(value, kind) == text


def test_every_limit_is_filled_in():
    assert "{" not in limits.text()


def test_the_api_page_has_each_error_that_the_admin_port_gives_and_no_other():
    source = "".join(path.read_text() for path in (reference.ROOT / "src/dgxlens/web").glob("*.py"))
    given = set(re.findall(r'\(\s*(\d{3}),\s+"([a-z-]+)"', source)) | {("404", "no-such-route")}
    assert set(re.findall(r"^\| (\d{3}) \| `(.+?)`", api.text(), re.MULTILINE)) == given


def test_the_metrics_that_the_host_writes_by_hand_are_those_on_the_page():
    writers = ("src/dgxlens/deploy/rollout/ranks.py", "roles/wirelog/templates/backup.service.j2")
    source = "".join((reference.ROOT / path).read_text() for path in writers)
    listed = re.findall(r"`(dgxlens_(?:rank|backup)_\w+)`", metrics.text())
    assert set(listed) == set(re.findall(r"(dgxlens_\w+){", source))


def test_the_commands_page_is_the_same_in_any_terminal(monkeypatch):
    usual = commands.text()
    for name, value in {
        "COLUMNS": "30",
        "FORCE_COLOR": "1",
        "DGXLENS_MEMORY_PATTERNS": "x",
    }.items():
        monkeypatch.setenv(name, value)
    assert commands.text() == usual
