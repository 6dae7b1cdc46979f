"""Clients and models choose most of what is printed, so none of it may drive the terminal."""

import json
import os
import re
import sys
from datetime import datetime, timedelta, tzinfo

import msgspec

# Controls, line separators, what reorders text, and halves of characters.
_UNSEEN = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_NOT_FOR_A_LINE = re.compile(f"[\x00-\x1f{_UNSEEN}]")
_NOT_FOR_A_BLOCK = re.compile(f"[\x00-\x08\x0b-\x1f{_UNSEEN}]")
_NOT_FOR_JSON = re.compile("[^\x00-\x7e]+")

BOLD, DIM, RED, YELLOW = "1", "2", "31", "33"


def line(text: str) -> str:
    return _NOT_FOR_A_LINE.sub(_spelt_out, text)


def block(text: str) -> str:
    """Keeps line feeds and tabs."""
    return _NOT_FOR_A_BLOCK.sub(_spelt_out, text)


def as_json(record: object) -> str:
    """In ASCII, so that it is the same JSON on any terminal and in any locale."""
    text = msgspec.json.encode(record).decode()
    return _NOT_FOR_JSON.sub(lambda found: json.dumps(found[0])[1:-1], text)


def paint(text: str, style: str | None) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return f"\x1b[{style}m{text}\x1b[0m" if style and sys.stdout.isatty() and not plain else text


def say(text: str) -> None:
    """Print text that is already safe, whatever the output's encoding can hold."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def note(text: str) -> None:
    sys.stdout.flush()
    print(line(text), file=sys.stderr)


def clock(moment: datetime, zone: tzinfo | None) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def span(since: datetime, until: datetime, zone: tzinfo | None) -> str:
    (day, start, name), end = clock(since, zone).split(), clock(until, zone)
    if end.endswith(name):
        return f"{day} {start} to {end.removeprefix(f'{day} ')}"
    return f"{day} {start} {name} to {end}"


def took(milliseconds: float) -> str:
    if milliseconds < 999.5:
        return f"{milliseconds:.0f}ms"
    return f"{milliseconds / 1000:.{1 if milliseconds < 99_950 else 0}f}s"


def roughly(length: timedelta) -> str:
    """In the largest unit of which it has two."""
    seconds = max(0, round(length.total_seconds()))
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(seconds, "second")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _spelt_out(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()
