"""Which stretch of time the log can speak for."""

from datetime import datetime

from msgspec import Struct


class Gap(Struct, frozen=True, kw_only=True):
    """A stretch in which exchanges are, or may be, missing."""

    since: datetime
    until: datetime
    reason: str
    lost: int | None = None  # how many exchanges, where that is known


class Coverage(Struct, frozen=True, kw_only=True):
    """The part of a window that one log covers. `since` and `until` are None if it covers none."""

    host: str = ""
    since: datetime | None = None
    until: datetime | None = None
    gaps: tuple[Gap, ...] = ()
    warnings: tuple[str, ...] = ()  # why the newest exchanges may be missing
