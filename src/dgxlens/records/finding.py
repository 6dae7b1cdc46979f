"""One thing wrong on the wire, and such findings taken together."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

CACHE_MISSED = "cache-missed"


class Layer(StrEnum):
    """Where a fault lies, in the order in which to suspect them."""

    DATA = "data"  # and credentials
    TOOL = "tool"  # and cache
    HARNESS = "harness"  # and scheduler, and the serving config
    MODEL = "model"
    HUMAN = "human"


class Evidence(Struct, frozen=True, kw_only=True):
    """The text that gives a fault away, and its place."""

    text: str
    field: str = "content"  # `content`, `reasoning`, `calls`, or a field of the request
    offset: int = 0  # characters into that field, its chunks joined
    choice: int = 0


class Cause(Struct, frozen=True, kw_only=True):
    """The likely cause: a guess from the deployment and the request, not a proof."""

    summary: str
    flag: str | None = None  # the server flag or request field to blame
    rule: str | None = None  # the lint rule that would have stopped it
    fix: str | None = None


class Onset(Struct, frozen=True, kw_only=True):
    """When a finding's pattern first showed under the deployment that was live."""

    deployed_at: datetime
    first_seen: datetime


class Circle(Struct, frozen=True, kw_only=True):
    """What a stuck conversation circles around, and what that has cost."""

    theme: str
    since: datetime
    turns: int
    tokens: int
    estimated: bool = False  # the server did not count them all


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    message: str = ""  # what was seen
    evidence: Evidence | None = None
    cause: Cause | None = None
    layer: Layer | None = None  # where to look for the fault
    signature: str = ""  # what like findings have in common, beside their kind and cause
    pattern: str = ""  # the name of their group; the store sets this and `onset`
    onset: Onset | None = None  # when its pattern first showed under this deploy
    muted: str | None = None  # the reason, if its kind was muted for the agent
    circle: Circle | None = None  # only for `stuck`

    @property
    def is_advice(self) -> bool:
        """Nothing went wrong, so it raises no alert and spends no budget."""
        return self.kind == CACHE_MISSED

    @property
    def is_of_the_history(self) -> bool:
        """The request's messages show it, and so it is no fault of this reply."""
        return self.evidence is not None and self.evidence.field == "messages"


_Said = Annotated[str, Meta(pattern=r"\S", max_length=500)]


class Mute(Struct, frozen=True, kw_only=True):
    """One kind of finding raises no alert for one agent, until a set time."""

    kind: str
    agent: _Said
    reason: _Said
    until: Annotated[datetime, Meta(tz=True)]

    def holds_at(self, moment: datetime) -> bool:
        return self.until > moment


class Trend(StrEnum):
    """A pattern's last 24 hours, against the 24 before them."""

    NEW = "new"  # the log has none older
    RISING = "rising"
    STEADY = "steady"
    FALLING = "falling"
    QUIET = "quiet"  # none in the last 24 hours


class Pattern(Struct, frozen=True, kw_only=True):
    """The findings in a window that share a kind, a cause and a signature."""

    name: str  # the same on every host, and for ever
    kind: str
    count: int
    muted: int  # of that count
    agents: tuple[str, ...]
    first_seen: datetime
    last_seen: datetime
    trend: Trend
    days: tuple[int, ...]  # counts for each 24 hours up to the window's end, the latest last
    example: str  # the id of one of the latest exchanges
    finding: Finding  # as that exchange has it
    hosts: tuple[str, ...] = ()  # where it was seen, if several were asked
    lost_ms_a_day: float | None = None  # for `cache-missed`: in the 24 hours up to `last_seen`


class Rescanned(Struct, kw_only=True):
    """What a rescan changed, or in a dry run would change. The counts are by kind."""

    exchanges: int = 0
    added: dict[str, int] = {}
    removed: dict[str, int] = {}
    revised: dict[str, int] = {}  # found as before, with other words or another cause
    faults: dict[str, int] = {}  # the detector raised, and the stored finding was kept
    unreadable: int = 0  # exchanges that are damaged, or lack a body
    left_alone: tuple[str, ...] = ()  # kinds that cannot be judged from a part of the log
