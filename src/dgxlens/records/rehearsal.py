"""A sample of the recorded traffic, sent to a server and compared with the log."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from dgxlens.records.exchange import Entry
from dgxlens.records.finding import Cause
from dgxlens.records.phrases import took
from dgxlens.records.replay import Key

SECONDS = 180
MOST_SECONDS = 3000
KEPT_REHEARSALS = 20


class Result(StrEnum):
    SAME = "same"
    BETTER = "better"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


class SampleRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which traffic. By default the last week's, or less if a deploy broke with it since."""

    since: Annotated[datetime, Meta(tz=True)] | None = None
    agent: Annotated[str, Meta(max_length=500)] | None = None


class RehearsalRequest(SampleRequest, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It names no server: the API has only its sidecar's own."""

    seconds: Annotated[int, Meta(ge=1, le=MOST_SECONDS)] = SECONDS
    model: Annotated[str, Meta(min_length=1, max_length=500)] | None = None  # another, on purpose
    deploy: Annotated[str, Meta(max_length=100)] | None = None  # the id of the one that asks
    key: Key | None = None


class Planned(SampleRequest, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is about to change in a server. None means that it stays, or is not known."""

    context: Annotated[int, Meta(ge=1)] | None = None  # tokens
    served_name: str | None = None
    calls_tools: bool | None = None
    model: str | None = None  # whose tokenizer will count


class Candidates(Struct, frozen=True, kw_only=True):
    """What a sample is chosen from."""

    since: datetime
    drawn: tuple[Entry, ...] = ()  # at random, from each agent in turn
    longest: tuple[Entry, ...] = ()  # the longest prompt of each agent, route and kind of turn
    others: dict[str, str] = {}  # agents that a model has served, and why they have no candidate
    server_caches: bool = False  # the upstream's own metrics show that it has reused prompts


class Said(Struct, frozen=True, kw_only=True):
    """One reply, cut to a length that can be read."""

    status: int | None = None
    findings: tuple[str, ...] = ()
    error: str = ""
    reasoning: str = ""
    content: str = ""
    calls: tuple[str, ...] = ()  # each as name(arguments)

    @property
    def parts(self) -> list[tuple[str, str]]:
        """Those that it has, each with a label."""
        status = " ".join([str(self.status or "none"), *self.findings])
        texts = [("error", self.error), ("thinks", self.reasoning), ("says", self.content)]
        calls = [("calls", call) for call in self.calls]
        return [part for part in [("status", status), *texts, *calls] if part[1].strip()]


class Regression(Struct, frozen=True, kw_only=True):
    """One request that did better in the log."""

    agent: str
    measure: str  # accepted, or the name of a `Comparison`
    message: str
    exchange: str
    tried: str | None = None  # the new reply's id, if it went through the sidecar's own relay
    cause: Cause | None = None
    before: Said | None = None  # None where the log no longer has it
    after: Said | None = None


class Comparison(Struct, frozen=True, kw_only=True):
    """Of so many requests, how many replies were so in the log, and how many at the first try."""

    measure: str
    of: int
    before: int
    after: int


class Medians(Struct, frozen=True, kw_only=True):
    """They are only reported, since a cold server loses to a warm log."""

    duration_ms: float | None = None
    first_token_ms: float | None = None
    characters: float | None = None  # of thought, answer and calls


class AgentResult(Struct, frozen=True, kw_only=True):
    agent: str
    result: Result
    summary: str
    requests: int = 0
    replies: int = 0
    covers: tuple[str, ...] = ()  # its APIs, kinds of turn and tools
    comparisons: tuple[Comparison, ...] = ()
    before: Medians = Medians()
    after: Medians = Medians()


FIGURES = ("Of", "Sound", "Calls", "Same tool", "Thinks", "Length", "Took")


def figures_of(agent: AgentResult, to: str) -> list[str]:
    """Under `FIGURES`, each as it was in the log and as it is now."""
    compared = {each.measure: each for each in agent.comparisons}
    counts = [compared[name] for name in ("sound", "calls", "tool", "thinks")]
    sides = agent.before, agent.after
    return [
        str(compared["sound"].of),
        *(f"{each.before}{to}{each.after}" if each.of else "-" for each in counts),
        to.join(f"{each.characters:.0f}" for each in sides if each.characters is not None) or "-",
        to.join(took(each.duration_ms) for each in sides if each.duration_ms is not None) or "-",
    ]


class Rehearsal(Struct, frozen=True, kw_only=True):
    id: str
    result: Result
    summary: str  # it quotes no prompt and no reply
    against: str
    started_at: datetime
    since: datetime
    duration_ms: float = 0
    deploy: str | None = None
    agents: tuple[AgentResult, ...] = ()
    regressions: tuple[Regression, ...] = ()
    not_rehearsed: dict[str, str] = {}  # agents, and why
    notes: tuple[str, ...] = ()


class Progress(Struct, frozen=True, kw_only=True):
    text: str
    until: datetime  # it has ended or died by then


class Rehearsals(Struct, frozen=True, kw_only=True):
    """As they are kept: without the replies, so that an erasure leaves nothing here."""

    rehearsals: tuple[Rehearsal, ...] = ()  # newest first
    under_way: Progress | None = None


class Forecast(Struct, frozen=True, kw_only=True):
    problems: tuple[str, ...] = ()  # each names an agent and an exchange that would be refused
