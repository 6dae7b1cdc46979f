"""How a scheduled job stands, and what it sends to say so."""

from collections import Counter
from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct


class State(StrEnum):
    WAITING = "waiting"  # it is newly declared, and not yet due
    OK = "ok"  # it has run, and is not overdue
    MISSED = "missed"  # it has run before, and is overdue
    FAILED = "failed"  # its latest run failed
    OVERRUN = "overrun"  # a run is taking too long, or the latest did
    NEVER = "never"  # it is overdue, and has not run at all


class Signal(StrEnum):
    START = "start"
    SUCCESS = "success"
    FAILURE = "failure"


class Ping(Struct, frozen=True, kw_only=True):
    signal: Signal = Signal.SUCCESS
    run: str = ""  # pairs an end with its start, where runs may overlap
    exit_status: int | None = None


class Heartbeat(Struct, frozen=True, kw_only=True):
    name: str
    state: State
    summary: str  # the state, in a sentence
    schedule: str
    due_at: datetime  # it is missed once its grace has passed too
    last_beat: datetime | None = None  # any sign of life: a ping, or its agent's traffic
    last_success: datetime | None = None
    last_failure: datetime | None = None
    last_overrun: datetime | None = None
    running_since: datetime | None = None
    runs: dict[str, int] = {}  # ever, by result: success, failure, overrun
    on_each_host: bool = False  # else one sidecar that hears from it is enough

    @property
    def is_alarming(self) -> bool:
        return self.state not in (State.WAITING, State.OK)

    @property
    def is_silent(self) -> bool:
        return self.state in (State.MISSED, State.NEVER)


class Heartbeats(Struct):
    heartbeats: list[Heartbeat]


class Ending(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    OVERRUN = "overrun"


class JobHistory(Struct, kw_only=True):
    """What a job's pings have said."""

    schedule: str = ""
    declared_at: datetime | None = None  # with that schedule
    beat: datetime | None = None
    closed_at: datetime | None = None  # the latest end of a run that had said when it began
    running: dict[str, datetime] = {}  # each open run's start, by its name
    ended: list[str] = []  # the names of the latest runs, as a ping may be sent twice
    latest: Ending | None = None
    exit_status: int | None = None
    last: dict[Ending, datetime] = {}
    runs: dict[Ending, int] = {}
    days: dict[date, dict[Ending, int]] = {}

    def runs_since(self, day: date) -> Counter[Ending]:
        return sum((Counter(runs) for when, runs in self.days.items() if when >= day), Counter())
