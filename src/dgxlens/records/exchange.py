"""One request and its response."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from dgxlens.records.deployment import Deployment
from dgxlens.records.dialogue import Reply, Request, Usage
from dgxlens.records.finding import Finding
from dgxlens.records.report import Report
from dgxlens.records.speed import Cache, Timing

Headers = tuple[tuple[str, str], ...]
DEFAULT_UPSTREAM = "default"


class Outcome(StrEnum):
    OK = "ok"  # the server answered, and nothing was wrong with the reply
    WRONG = "wrong"  # the status is 2xx, and the reply has a fault
    UNJUDGED = "unjudged"  # the status is 2xx, and the reply could not be read or checked
    FAILED = "failed"  # the status is an error, or there was no server to ask
    ABANDONED = "abandoned"  # the client left before the end
    INTERRUPTED = "interrupted"  # the stream or the sidecar died
    REFUSED = "refused"  # the sidecar turned it away


class AgentRule(StrEnum):
    """What named an agent, in the order in which they are tried."""

    HEADER = "header"
    PATH = "path"
    KNOWN_CLIENT = "known-client"
    USER = "user"
    KEY = "key"
    SYSTEM_PROMPT = "system-prompt"
    CLIENT = "client"


class TurnKind(StrEnum):
    """What a request is for, where the program that sent it shows that."""

    CHAT = "chat"
    HEARTBEAT = "heartbeat"
    COMPACTION = "compaction"  # it asks for a summary, to take the history's place
    TITLE = "title"
    SUBAGENT = "subagent"
    MEMORY = "memory"  # it asks what to remember


class Body(Struct, frozen=True, kw_only=True):
    """What the log holds of a body. The bytes themselves are fetched apart."""

    size: int = 0  # bytes stored
    sha256: str = ""
    omitted: str | None = None  # why these are not all the bytes that passed
    undecoded: str | None = None  # why they could not be understood
    masked: int = 0  # secrets in them, which a reader gets as [masked]


class Entry(Struct, kw_only=True):
    """An exchange as `dgxlens log` lists it."""

    id: str = ""
    started_at: datetime = datetime.fromtimestamp(0, UTC)
    host: str = ""
    server: str = ""  # the upstream's URL
    upstream: str = DEFAULT_UPSTREAM  # the upstream's name
    client: str = ""  # the name of its API key, or else its address
    agent: str = ""
    agent_rule: AgentRule = AgentRule.CLIENT  # what named the agent
    conversation: str | None = None  # None for a request with no messages
    turn_kind: TurnKind | None = None  # what it is for, where a known client shows that
    probe: bool = False  # it asks nothing of a model, as a look at the routes or a count of tokens
    method: str = "POST"
    path: str = ""
    model: str | None = None
    status: int | None = None  # None if no response began
    outcome: Outcome = Outcome.OK
    duration_ms: float = 0
    first_token_ms: float | None = None  # only for streams
    usage: Usage | None = None
    timing: Timing | None = None
    cache: Cache | None = None  # what became of the prefix cache
    cost_usd: float | None = None  # only for a model with a price
    unpriced: bool = False  # someone may bill for it, and its cost is not known
    findings: tuple[Finding, ...] = ()
    open: bool = False  # listed before its end, for a flood or a stall
    reports: tuple[Report, ...] = ()  # what clients said of it afterwards

    @property
    def ended_at(self) -> datetime:
        """The duration leaves out the time for which it was held."""
        held_ms = self.timing.held_ms if self.timing else 0
        return self.started_at + timedelta(milliseconds=held_ms + self.duration_ms)


class Exchange(Entry, kw_only=True):
    """An entry with all that was said. `request` and `reply` are None where not decoded."""

    request: Request | None = None
    reply: Reply | None = None
    deployment: Deployment | None = None  # the release and the flags that were live
    parent: str | None = None  # the exchange whose history this one continues
    note: str | None = None  # the sidecar's own word on how it ended
    query: str = ""  # of the URL
    request_headers: Headers = ()
    response_headers: Headers = ()
    request_body: Body = Body()
    response_body: Body = Body()
    chunks: tuple[tuple[int, int], ...] = ()  # of the response: (ms since the start, bytes)
