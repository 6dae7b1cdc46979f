"""Is anything wrong? The one answer, which Home and `dgxlens status` both show."""

from collections.abc import Container
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from dgxlens.records.exchange import Outcome


class State(StrEnum):
    WRONG = "wrong"
    UNSURE = "unsure"  # no fault was seen, and something could not be checked
    FINE = "fine"


class Topic(StrEnum):
    ALERTS = "alerts"
    SIDECAR = "sidecar"
    KEYS = "keys"
    PAUSES = "pauses"
    AGENTS = "agents"
    PATTERNS = "patterns"
    STUCK = "stuck"
    REPORTS = "reports"
    HEARTBEATS = "heartbeats"
    INCIDENTS = "incidents"
    DEPLOY = "deploy"
    LOG = "log"


HEADLINES = {
    State.WRONG: "Something is wrong",
    State.UNSURE: "No fault seen, but that proves little",
    State.FINE: "Nothing is wrong",
}


class Concern(Struct, frozen=True, kw_only=True, omit_defaults=True):
    topic: Topic
    title: str
    detail: str = ""  # who, what, and the next step
    link: str = ""  # a path on the sidecar's page
    shared_job: str | None = None  # a silent job, which may be pinging another sidecar

    def __str__(self) -> str:
        title = self.title[0].upper() + self.title[1:]
        return f"{title}. {self.detail}".rstrip()


class Unanswered(Struct, frozen=True, kw_only=True):
    """One agent's requests to a model that ended in the same way, with no answer."""

    agent: str
    outcome: Outcome
    count: int
    in_a_row: int  # of that count, since the agent was last answered
    last_at: datetime
    longest_ms: float  # of those in a row
    was_served: bool  # the log holds an answer to this agent


class LockOut(Struct, frozen=True, kw_only=True):
    """A key that once passed, and is now refused or mistyped."""

    client: str
    agents: tuple[str, ...]  # that last used it
    refused_at: datetime
    is_mistyped: bool = False


class Health(Struct, frozen=True, kw_only=True):
    state: State
    troubles: tuple[Concern, ...] = ()  # what is known to be wrong
    doubts: tuple[Concern, ...] = ()  # why the lack of them would prove little
    sees_alerts: bool = False  # it has an Alertmanager to ask
    jobs_heard: tuple[str, ...] = ()

    def among(self, heard: Container[str | None]) -> "Health":
        """As one of several sidecars, which have `heard` from these jobs."""
        troubles = tuple(each for each in self.troubles if each.shared_job not in heard)
        return replace(self, state=state_of(troubles, self.doubts), troubles=troubles)


def state_of(troubles: tuple[Concern, ...], doubts: tuple[Concern, ...]) -> State:
    return State.WRONG if troubles else State.UNSURE if doubts else State.FINE
