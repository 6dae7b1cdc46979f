"""A stored request, sent again."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from msgspec import Meta, Struct

from dgxlens.records.finding import Finding

TRIES = 5
MOST_TRIES = 1000
BUDGET = 150
LARGEST_BUDGET = 10_000
LONGEST_TIMEOUT = 3600

# For a server that checks keys itself, behind a sidecar that was not given one. It is never kept.
Key = Annotated[str, Meta(pattern="^[ -~]+$", max_length=8192)]


class Presence(StrEnum):
    """What one reply says of the finding that is sought, or what all of them say together."""

    PRESENT = "present"
    REPLACED = "replaced"  # it is not there, and another fault is
    ABSENT = "absent"
    UNJUDGED = "unjudged"  # a sound reply, and a kind of finding that no single reply can show
    ERROR = "error"  # no good reply, which says nothing


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One field of a request, set or removed."""

    field: str  # with dots for what lies deeper: chat_template_kwargs.enable_thinking
    value: Any = None
    remove: bool = False


class ReplayRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What to replay, and how. It names no server: the API has only its sidecar's own."""

    exchange: str
    tries: Annotated[int, Meta(ge=1, le=MOST_TRIES)] = TRIES
    finding: str | None = None  # the kind to look for, if not the exchange's own
    changes: tuple[Change, ...] = ()
    minimize: bool = False
    budget: Annotated[int, Meta(ge=1, le=LARGEST_BUDGET)] = BUDGET  # calls in all, to minimize
    timeout: Annotated[int, Meta(ge=1, le=LONGEST_TIMEOUT)] | None = None  # seconds for one reply
    key: Key | None = None


class Notice(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Of a replay that the caller will send itself. It goes in the action log, and no further."""

    exchange: str
    sent_to: str


class Try(Struct, frozen=True, kw_only=True):
    result: Presence
    status: int | None = None
    duration_ms: float = 0
    findings: tuple[Finding, ...] = ()
    error: str | None = None
    called_a_tool: bool = False
    exchange: str | None = None  # its id in the log, if it went through the sidecar's own relay


class Tally(Struct, frozen=True, kw_only=True):
    """Tries, counted. It holds no text of theirs, so it may outlive an erasure."""

    result: Presence  # one sighting outweighs any number of clean replies
    summary: str  # "present in 5 of 5"
    tries: int = 0
    present: int = 0
    replaced: int = 0
    absent: int = 0
    unjudged: int = 0
    errors: int = 0
    other_kinds: tuple[str, ...] = ()  # faults of the replies, beside those sought


class Rate(Struct, frozen=True, kw_only=True):
    """How often a fault showed while it lasted."""

    seen: int
    of: int
    among: str  # what was counted


class Odds(Struct, frozen=True, kw_only=True):
    """What a run of clean replies can prove."""

    summary: str
    rate: Rate
    by_luck: float  # the chance of such a run, if nothing had been mended
    tries_needed: int  # to bring that chance under 5%
    rules_out: float  # rates above this one, with 95% confidence


class Size(Struct, frozen=True, kw_only=True):
    messages: int
    tools: int
    fields: int
    bytes: int


class Least(Struct, frozen=True, kw_only=True):
    """The least request that was found to show the finding."""

    request: dict[str, Any]
    dropped: tuple[str, ...]  # parts of the original: messages[3], tools[0], temperature
    before: Size
    after: Size
    calls: int  # in all, with the replay's own
    complete: bool  # no part is left to try; otherwise the budget ran out, or the server failed
    tally: Tally  # of this request
    curl: str
    versions: dict[str, str]


class Replay(Struct, frozen=True, kw_only=True):
    """One exchange's request, sent to one server."""

    exchange: str
    against: str
    result: Presence
    summary: str
    kinds: tuple[str, ...]  # those that were sought
    unjudged_kinds: tuple[str, ...] = ()  # the original's, which these replies cannot speak for
    changes: tuple[Change, ...] = ()
    tally: Tally
    tries: tuple[Try, ...]
    odds: Odds | None = None  # where the finding is absent
    notes: tuple[str, ...] = ()
    least: Least | None = None


class PinRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A pin as a recipe over the log. It holds none of the request, so erasure reaches it."""

    name: str
    exchange: str
    kinds: tuple[str, ...] = ()  # that must be absent; by default the exchange's own
    changes: tuple[Change, ...] = ()
    dropped: tuple[str, ...] = ()  # as in `Least`


class PinEntry(PinRequest, frozen=True, kw_only=True, forbid_unknown_fields=False):
    pinned_at: datetime
    pinned_by: str = ""
    problem: str | None = None  # why it can no longer be run


class PinList(Struct, frozen=True, kw_only=True):
    pins: tuple[PinEntry, ...] = ()
    unread: tuple[str, ...] = ()  # files that could not be read, and why
