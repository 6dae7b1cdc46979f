"""Times as people type them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from dgxlens.errors import UserError

EXAMPLES = "2h, 1d12h, yesterday, 14:30, 2026-12-24, or '2026-12-24 14:30 Europe/Berlin'"

_UNITS = {
    "seconds": "s sec secs second",
    "minutes": "m min mins minute",
    "hours": "h hr hrs hour",
    "days": "d day",
    "weeks": "w week",
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in (unit, *words.split())}
_AMOUNT = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+) ?")
_AGO = re.compile(rf"-?((?:{_AMOUNT.pattern})+?)(?: ago)?")
_MONTHS = re.compile(r"[0-9] ?M\b")  # as systemd reads 3M, so it must not pass for minutes
_DAYS_BACK = {"today": 0, "yesterday": 1, "tomorrow": -1}
_CLOCK = re.compile(r"[0-9]{1,2}:[0-9]{2}.*")


def zone_named(name: str) -> tzinfo:
    try:
        return UTC if name.upper() in ("UTC", "Z") else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UserError(f"{name!r} is not a time zone. Try UTC or Europe/Berlin.") from None


def moment_of(typed: str, now: datetime, zone: tzinfo | None, *, ahead: bool = False) -> datetime:
    """A day means its start. With no zone typed or given, this machine's counts.

    A length of time counts back from now, or with `ahead` forward.
    """
    try:
        return _read(typed.split(), now, zone, ahead).astimezone(UTC)
    except (ValueError, OverflowError, KeyError, IndexError, OSError):
        raise UserError(f"cannot read {typed!r} as a time. Try {EXAMPLES}.") from None


def _read(words: list[str], now: datetime, zone: tzinfo | None, ahead: bool) -> datetime:
    phrase = " ".join(words).lower()
    if phrase == "now":
        return now
    if (ago := _AGO.fullmatch(phrase)) and not _MONTHS.search(" ".join(words)):
        amounts = _AMOUNT.findall(ago[1])
        if all(unit in _UNIT_OF for _, unit in amounts):
            spans = (timedelta(**{_UNIT_OF[unit]: float(number)}) for number, unit in amounts)
            forward = ahead and phrase == ago[1]
            return now + sum(spans, timedelta()) * (1 if forward else -1)
    if len(words) > 1 and words[-1][0].isalpha():
        words, zone = words[:-1], zone_named(words[-1])
    moment = _on_the_calendar(words, now.astimezone(zone).date())
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _on_the_calendar(words: list[str], today: date) -> datetime:
    if _CLOCK.fullmatch(words[0]):
        words = ["today", *words]
    if words[0].lower() not in _DAYS_BACK:
        return datetime.fromisoformat((" ".join(words[:2]) + "".join(words[2:])).upper())
    clock = "".join(words[1:]).upper() or "00:00"
    day = today - timedelta(days=_DAYS_BACK[words[0].lower()])
    return datetime.combine(day, time.fromisoformat(f"0{clock}" if clock[1:2] == ":" else clock))
