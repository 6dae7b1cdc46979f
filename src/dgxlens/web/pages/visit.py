"""Who is looking at a page, and how they like it."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from urllib.parse import quote, unquote

from anyio import from_thread
from starlette.requests import Request

from dgxlens.client import LocalClient, SidecarClient
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Right
from dgxlens.records import phrases
from dgxlens.records.times import zone_named

THEMES = ("system", "light", "dark")
THEME_COOKIE, ZONE_COOKIE = "dgxlens-theme", "dgxlens-zone"


class Visit:
    def __init__(self, request: Request) -> None:
        caller = getattr(request.state, "caller", None)
        self.name: str = caller.name if caller and caller.may(Right.READ) else ""
        self.may_operate: bool = bool(caller and caller.may(Right.OPERATE))
        self.csrf: str = getattr(request.state, "csrf", "")
        self.here = _address(request) if request.method == "GET" else "/"
        theme = request.cookies.get(THEME_COOKIE)
        self.theme = theme if theme in THEMES else THEMES[0]
        self.chosen_zone = unquote(request.cookies.get(ZONE_COOKIE, ""))
        self.zone = _first_zone(request.query_params.get("tz", ""), self.chosen_zone)
        self.now = datetime.now(UTC)

    def clock(self, moment: datetime) -> str:
        return phrases.clock(moment, self.zone)

    def span(self, since: datetime, until: datetime) -> str:
        return phrases.span(since, until, self.zone)

    def brief(self, moment: datetime) -> str:
        """Without the date if that is today's."""
        there = moment.astimezone(self.zone)
        is_today = there.date() == self.now.astimezone(self.zone).date()
        return f"{there:%H:%M:%S %Z}" if is_today else self.clock(moment)

    def ago(self, moment: datetime) -> str:
        length = phrases.roughly(abs(self.now - moment))
        return f"in {length}" if moment > self.now else f"{length} ago"


def _address(request: Request) -> str:
    query = request.scope["query_string"].decode("latin-1")
    return quote(request.scope["path"], errors="replace") + (f"?{query}" if query else "")


def _first_zone(*names: str) -> tzinfo:
    for name in filter(None, map(str.strip, names)):
        with suppress(UserError):
            return zone_named(name)
    return UTC


def sidecar_for(request: Request) -> SidecarClient:
    """It calls the operations with the visitor's rights, and in their name."""
    caller = replace(
        request.state.caller, is_waiting=lambda: not from_thread.run(request.is_disconnected)
    )
    return LocalClient(request.app.state.data, caller)
