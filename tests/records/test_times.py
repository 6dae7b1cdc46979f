from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgxlens.errors import UserError
from dgxlens.records.times import moment_of

NOW = datetime(
    2026, 10, 25, 23, 30, tzinfo=UTC
)  # past midnight in Berlin, after its clocks changed
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("typed", "in_utc"),
    [
        ("now", "2026-10-25 23:30"),
        ("2h", "2026-10-25 21:30"),
        (" 2 Hours ago ", "2026-10-25 21:30"),
        ("1.5h", "2026-10-25 22:00"),
        ("1d12h", "2026-10-24 11:30"),
        ("1h 30min", "2026-10-25 22:00"),
        ("today", "2026-10-25 23:00"),
        ("Yesterday", "2026-10-24 22:00"),
        ("yesterday 9:15", "2026-10-25 08:15"),
        ("yesterday UTC", "2026-10-24 00:00"),
        ("00:10", "2026-10-25 23:10"),
        ("2026-07-01", "2026-06-30 22:00"),
        ("2026-12-24 14:30", "2026-12-24 13:30"),
        ("2026-12-24 9:00", "2026-12-24 08:00"),
        ("2026-12-24 24:00", "2026-12-24 23:00"),
        ("24:00", "2026-10-26 23:00"),
        ("2026-10-25 02:30:00 CEST", "2026-10-25 00:30"),
        ("2026-10-25 02:30:00 CET", "2026-10-25 01:30"),
        ("2026-12-24t14:30:00z", "2026-12-24 14:30"),
        ("2026-12-24T14:30+05:30", "2026-12-24 09:00"),
        ("2026-12-24 14:30 -0800", "2026-12-24 22:30"),
        ("2026-12-24 14:30 Asia/Tokyo", "2026-12-24 05:30"),
    ],
)
def test_a_time_is_read_as_it_was_meant(typed, in_utc):
    assert f"{moment_of(typed, NOW, BERLIN):%Y-%m-%d %H:%M}" == in_utc


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "2",
        "2 parsecs",
        "3M",
        "24/12/2026",
        "2026-13-01",
        "24:30",
        "99999999999d",
        "9:00 Mars/Base",
    ],
)
def test_what_is_no_time_gets_examples(typed):
    with pytest.raises(UserError, match="Try "):
        moment_of(typed, NOW, BERLIN)


@given(st.text("0129:-+ .TZhd/é\0") | st.text())
def test_any_text_is_a_moment_or_a_clear_error(typed):
    with suppress(UserError):
        assert moment_of(typed, NOW, None).tzinfo is UTC
