"""One signal, worked to its end.

An incident names exchanges and counts replies. It holds no text of either, so an erasure in the
log leaves only agents' names behind here.
"""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from dgxlens.records.finding import Layer
from dgxlens.records.replay import MOST_TRIES, TRIES, Change, Key, Odds, Rate, Tally

LONGEST_TEXT = 4000
LONGEST_DIFF = 40_000

Text = Annotated[str, Meta(min_length=1, max_length=LONGEST_TEXT)]
Diff = Annotated[str, Meta(min_length=1, max_length=LONGEST_DIFF)]
Moment = Annotated[datetime, Meta(tz=True)]


class Step(StrEnum):
    """In their order. Each has a field of its name in `Round`."""

    QUERY = "query"
    CORRELATE = "correlate"
    REASON = "reason"
    IMPLEMENT = "implement"
    RESTART = "restart"
    RERUN = "rerun"
    VERIFY = "verify"


class State(StrEnum):
    OPEN = "open"  # it is being worked on
    FIXED = "fixed"  # a rerun proved the fix; nothing else closes it as fixed
    UNPROVEN = "unproven"  # it is believed to be over, and reopens as a fixed one does
    DISMISSED = "dismissed"  # it is no fault, or one to live with, and stays closed


class Signal(Struct, frozen=True, kw_only=True):
    """What is hunted. A pattern's name also hangs on its cause, which a deploy may change."""

    kind: str
    pattern: str | None = None  # as it was named at first; None for the whole kind
    likeness: str | None = None  # a digest of the pattern's signature
    agent: str | None = None  # None for all agents


class Process(Struct, frozen=True, kw_only=True):
    """The server as it showed itself at one moment. None means that it did not say."""

    seen_at: datetime
    started_at: datetime | None = None
    release: str | None = None
    upstream: str | None = None  # its URL, as the sidecar has it
    deployed_at: datetime | None = None


class Artefact(Struct, frozen=True, kw_only=True):
    """What a step leaves."""

    at: datetime
    summary: str


class Sightings(Artefact, frozen=True, kw_only=True):
    count: int
    agents: tuple[str, ...]
    first_seen: datetime
    last_seen: datetime
    originals: tuple[str, ...]  # the exchanges to rerun
    rate: Rate
    reproduced: Tally | None = None  # the first original, replayed before any fix


class Correlation(Artefact, frozen=True, kw_only=True):
    layer: Layer | None = None
    cause: str | None = None  # the likely one, as the detector has it
    fix: str | None = None
    changes_before: tuple[str, ...] = ()
    process: Process


class Hypothesis(Artefact, frozen=True, kw_only=True):
    layer: Layer | None = None
    falsified_by: str
    by: str  # dgxlens, if nobody gave one


class Implementation(Artefact, frozen=True, kw_only=True):
    diff: str = ""  # as the program saw it
    noted: str = ""  # as people gave it


class Restart(Artefact, frozen=True, kw_only=True):
    proven: bool
    took_effect_at: datetime | None = None
    process: Process


class Rerun(Artefact, frozen=True, kw_only=True):
    originals: tuple[str, ...]
    changes: tuple[Change, ...] = ()
    tally: Tally
    replies: tuple[str, ...] = ()  # a few of them, as exchanges; first those that were not clean


class Verification(Artefact, frozen=True, kw_only=True):
    proven: bool
    falsified: bool = False  # the fix is live, and the signal or another fault is there
    unknown: bool = False  # the proof could not be tried
    odds: Odds | None = None
    notes: tuple[str, ...] = ()


class Round(Struct, frozen=True, kw_only=True):
    """One pass through the seven steps. A refused proof, or the signal's return, starts another."""

    query: Sightings | None = None
    correlate: Correlation | None = None
    reason: Hypothesis | None = None
    implement: Implementation | None = None
    restart: Restart | None = None
    rerun: Rerun | None = None
    verify: Verification | None = None


class Event(Struct, frozen=True, kw_only=True):
    at: datetime
    by: str
    what: str  # `opened`, `entered`, `noted`, `refused`, `closed` or `reopened`
    text: str = ""


class Incident(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    state: State = State.OPEN
    step: Step | None = None  # the next to take; None if it is closed, or from outside the wire
    host: str = ""
    signal: Signal | None = None  # None if it was entered by hand
    layer: Layer | None = None  # where the fault lies, as now believed
    first_suspect: Layer | None = None
    first_suspect_wrong: bool | None = None  # known once it is closed
    caught_by: str  # what or who noticed it
    began_at: datetime
    detected_at: datetime
    ended_at: datetime | None = None  # when the fix took effect
    watched_from: datetime | None = None  # a sighting from then on reopens it
    reopened: int = 0  # how many times
    verdict: Verification | None = None  # on the last try to close it as fixed
    rounds: tuple[Round, ...] = ()
    events: tuple[Event, ...] = ()  # its timeline
    warning: str | None = None  # what could not be checked as it was read


class Listing(Struct, frozen=True, kw_only=True):
    incidents: tuple[Incident, ...] = ()  # the latest detected first
    unread: tuple[str, ...] = ()  # files that could not be read, and why


class Opening(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    subject: Text  # an exchange's id, a pattern's name or a kind of finding
    finding: Text | None = None  # which of an exchange's findings, if not the first
    agent: Text | None = None  # only this agent's sightings are the signal
    title: Text | None = None
    suspect: Layer | None = None
    caught_by: Text | None = None
    tries: Annotated[int, Meta(ge=0, le=MOST_TRIES)] = TRIES  # replays, to see that it reproduces
    key: Key | None = None


class Note(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    text: Text | None = None  # a remark for the timeline
    hypothesis: Text | None = None
    falsified_by: Text | None = None
    layer: Layer | None = None
    diff: Diff | None = None  # a change that the sidecar cannot see


class Closing(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    state: State = State.FIXED
    reason: Text | None = None  # needed to close without proof
    changes: tuple[Change, ...] = ()  # a fix on the client's side
    diff: Diff | None = None
    layer: Layer | None = None
    tries: Annotated[int, Meta(ge=1, le=MOST_TRIES)] | None = None  # at least, of each original
    key: Key | None = None


class Outside(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An incident that the wire did not show, entered by hand."""

    title: Text
    began_at: Moment
    caught_by: Text
    detected_at: Moment | None = None  # now
    ended_at: Moment | None = None  # it stays open without one
    layer: Layer | None = None
    first_suspect: Layer | None = None
    text: Text | None = None


class Spread(Struct, frozen=True, kw_only=True):
    """Lengths of time, in seconds."""

    count: int
    median: float
    longest: float


class Figures(Struct, frozen=True, kw_only=True):
    name: str
    incidents: int
    time_to_detection: Spread | None = None
    time_alive: Spread | None = None  # of those that have ended
    first_suspect_known: int = 0  # closed, with a first suspect and a layer
    first_suspect_wrong: int = 0


class Registry(Struct, frozen=True, kw_only=True):
    """Dismissed incidents are counted in `states`, and are in none of the figures."""

    states: dict[State, int]
    reopened: int
    overall: Figures
    by_layer: tuple[Figures, ...]
    by_catcher: tuple[Figures, ...]
