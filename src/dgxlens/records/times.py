"""Times as people type them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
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
_ONE_DIGIT_HOUR = re.compile(r"(?:^|(?<=[ T]))(?=[0-9]:)")
_END_OF_DAY = re.compile(r"(?:^|(?<=[ T]))24(?=:00(?::00)?(?:$|[Z+-]))")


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


def is_relative(typed: str) -> bool:
    """Whether it counts from now, and so means the same in every zone."""
    phrase = " ".join(typed.split()).lower()
    return phrase == "now" or bool(_AGO.fullmatch(phrase))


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
        *words, name = words
        here = _on_the_calendar(words, now, zone)
        for moment in (here, here.replace(fold=1)):  # as we print it: JST, or CET after CEST
            if moment.astimezone(zone).tzname() == name.upper():
                return moment
        zone = zone_named(name)
    return _on_the_calendar(words, now, zone)


def _on_the_calendar(words: list[str], now: datetime, zone: tzinfo | None) -> datetime:
    if _CLOCK.fullmatch(words[0]):
        words = ["today", *words]
    if (back := _DAYS_BACK.get(words[0].lower())) is not None:
        words = [str(now.astimezone(zone).date() - timedelta(days=back)), *words[1:]]
    written = _ONE_DIGIT_HOUR.sub("0", (" ".join(words[:2]) + "".join(words[2:])).upper())
    written, days = _END_OF_DAY.subn("00", written)
    moment = datetime.fromisoformat(written) + timedelta(days=days)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
