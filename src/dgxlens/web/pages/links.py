"""The page's URLs, and the part of a long list that one shows. A `Link` leads to such a part."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote, urlencode

from starlette.requests import Request

from dgxlens.errors import UserError

Link = Callable[[int], str]

_SOUGHT_LENGTH = 60


def url(*segments: object, **parameters: object) -> str:
    """A path on this site. No segment can leave its place, and empty parameters are left out."""
    path = "/".join(quote(str(each), safe="", errors="replace") for each in segments)
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    return f"/{path}?{urlencode(given, safe=':', errors='replace')}".removesuffix("?")


def numbered(parameter: str, *segments: object, **parameters: object) -> Link:
    return lambda number: url(*segments, **parameters, **{parameter: number})


def fixed(address: str) -> Link:
    return lambda _: address


def turn(conversation: str, number: int) -> str:
    return f"{url('conversations', conversation, turn=number)}#turn-{number}"


def place(exchange_id: str, name: str) -> Link:
    return numbered("at", "exchanges", exchange_id, "text", name)


def passage(exchange_id: str, text: str) -> Link:
    """To wherever in an exchange this text stands."""
    opening = text.lstrip()[:_SOUGHT_LENGTH].partition("\n")[0]
    return fixed(url("exchanges", exchange_id, find=opening))


class Part(NamedTuple):
    """Items `start` to `stop` of `total`, counted from 0 as in a slice."""

    start: int
    stop: int
    total: int

    @property
    def earlier(self) -> int | None:
        """The number, from 1, of an item in the part before."""
        return self.start or None

    @property
    def later(self) -> int | None:
        return self.stop + 1 if self.stop < self.total else None


def part_with(number: int, total: int, size: int) -> Part:
    """The part that holds an item, counted from 1. Past either end it is the nearest."""
    start = max(0, min(number, total) - 1) // size * size
    return Part(start, min(start + size, total), total)


def part_from_the_end(number: int, total: int, size: int) -> Part:
    """The same, where it is the last part that must be full."""
    stop = total - (total - max(1, min(number, total))) // size * size if total else 0
    return Part(max(0, stop - size), stop, total)


def asked_for(request: Request, parameter: str) -> int | None:
    typed = request.query_params.get(parameter)
    if typed and not re.fullmatch("[0-9]{1,12}", typed):
        raise UserError(f"`{parameter}` in this address must be a whole number.")
    return int(typed) if typed else None
