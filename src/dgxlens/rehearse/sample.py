"""The log ▶ the cases to send, in order.

Most are drawn at random, and only those count towards a rate. A few more are chosen to cover what
the draw missed. Chosen for what they were, they would seem to get worse by chance alone.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from msgspec import structs

from dgxlens.calling import ModelEndpoint
from dgxlens.datadir import DataDir
from dgxlens.detect import DETECTORS, findings_in
from dgxlens.errors import UserError
from dgxlens.records import Entry, Exchange, Query, Request
from dgxlens.records.exchange import DEFAULT_UPSTREAM
from dgxlens.records.rehearsal import Candidates, Result, SampleRequest
from dgxlens.records.rollout import DeployResult
from dgxlens.rehearse.checks import has_reused
from dgxlens.rehearse.measures import tools_of
from dgxlens.replay.stored import NotReplayable, Readable, StoredRequest

WINDOW = timedelta(days=7)
REQUIRED, MOST_DRAWN = 24, 120
_LOOKED_AT = 1000  # for tools that the first did not call
_MOST_COVERING = 60
_MOST_BYTES = 64 * 2**20
_ON_THE_SERVER = ("previous_response_id", "conversation", "background")
_ELSEWHERE = "all its requests went to further upstreams"
_NO_CONVERSATION = "its requests are of a kind that is not rehearsed, such as embeddings"
_OF_THE_REPLY = [detector.KIND for detector in DETECTORS]


@dataclass(eq=False)
class Case:
    request: StoredRequest
    is_drawn: bool
    is_required: bool = True  # a rehearsal that has no time for it is inconclusive
    is_of_another_model: bool = False
    tries: list[Exchange] = field(default_factory=list)
    is_refused: bool = False  # the log has it served, and this server will never serve it

    @property
    def logged(self) -> Exchange:
        return self.request.original

    @property
    def agent(self) -> str:
        return self.logged.agent

    @property
    def covers(self) -> set[str]:
        return _covered_by(self.logged)


def window(data: DataDir, asked: SampleRequest) -> Query:
    """Traffic from before a deploy that was kept against a rehearsal is no longer a standard."""
    breaks = [
        deploy.finished_at
        for deploy in (() if data.is_backup else data.deploys().deploys)
        if deploy.rehearsal and deploy.rehearsal.result in (Result.WORSE, "off")
        if deploy.result in (DeployResult.PASSED, DeployResult.UNVERIFIED)
    ]
    since = asked.since or max([datetime.now(UTC) - WINDOW, *breaks])
    return Query(since=since, agent=asked.agent, upstream=DEFAULT_UPSTREAM, hide_own=True)


def candidates(data: DataDir, asked: SampleRequest) -> Candidates:
    query, server_caches = window(data, asked), False
    drawn, longest = data.log.sample(query, _LOOKED_AT, _MOST_COVERING)
    with suppress(UserError):  # a backup has no server
        server_caches = bool(has_reused(ModelEndpoint.at(data.address.read().upstream_url)))
    assert query.since
    here, anywhere = (_served(data, query.since, asked, at) for at in (DEFAULT_UPSTREAM, None))
    others = {
        agent: _NO_CONVERSATION if agent in here else _ELSEWHERE
        for agent in sorted(anywhere - {entry.agent for entry in (*drawn, *longest)})
    }
    return Candidates(
        since=query.since, drawn=drawn, longest=longest, others=others, server_caches=server_caches
    )


def _served(data: DataDir, since: datetime, asked: SampleRequest, upstream: str | None) -> set[str]:
    query = Query(agent=asked.agent, upstream=upstream, hide_own=True)
    loads = data.log.loads(query, [since, datetime.now(UTC)])
    return {load.agent for load in loads if load.prompt_tokens or load.unpriced}


class Sample:
    """With `exact`, a request keeps its secrets. That is only for the server that had them."""

    def __init__(self, log: Readable, among: Candidates, *, exact: bool, seconds: float) -> None:
        self._log, self._exact = log, exact
        self._deadline, self._room = time.monotonic() + seconds, _MOST_BYTES
        self._skipped: dict[str, str] = {}
        longest = [case for entry in among.longest for case in self._read(entry, is_drawn=False)]
        drawn, covering = self._draw(among.drawn, longest)
        first = {case.logged.id for case in drawn[:REQUIRED]}
        covering = [case for case in covering if case.logged.id not in first]
        self.cases = [*drawn[:REQUIRED], *covering, *drawn[REQUIRED:]]
        agents = {case.agent for case in self.cases}
        self.not_rehearsed = among.others | {
            entry.agent: self._skipped.get(entry.agent, "the sample had no room for it")
            for entry in (*among.longest, *among.drawn)
            if entry.agent not in agents
        }
        self.partly = {agent: why for agent, why in self._skipped.items() if agent in agents}

    def _draw(self, entries: tuple[Entry, ...], longest: list[Case]) -> tuple[list[Case], ...]:
        drawn, covering = list[Case](), list(longest)
        covered = {(case.agent, each) for case in longest for each in case.covers}
        for entry in entries:
            if len(drawn) >= REQUIRED and (time.monotonic() > self._deadline or self._room < 0):
                break
            for case in self._read(entry, is_drawn=True):
                new = {(case.agent, each) for each in case.covers} - covered
                covered |= new
                case.is_required = len(drawn) < REQUIRED
                if new and not case.is_required and len(covering) < _MOST_COVERING:
                    covering.append(Case(case.request, is_drawn=False))
                if len(drawn) < MOST_DRAWN:
                    drawn.append(case)
                    self._room -= len(case.request.body)
        return drawn, covering

    def _read(self, entry: Entry, *, is_drawn: bool) -> Iterator[Case]:
        try:
            stored = StoredRequest.read(self._log, entry.id, exact=self._exact)
            _require_it_stands_alone(stored.original.request or Request())
        except UserError as error:  # it may also have been erased a moment ago
            self._skipped[entry.agent] = str(error).split("replayed: ")[-1].partition(". ")[0]
            return
        logged = stored.original
        # Today's detectors judge the tries, and may find more than those of its day did.
        known = {each.kind for each in logged.findings}
        more = findings_in(logged, kinds=set(_OF_THE_REPLY) - known)
        logged = structs.replace(logged, findings=(*logged.findings, *more))
        yield Case(replace(stored, original=slimmed(logged)), is_drawn)


def slimmed(exchange: Exchange) -> Exchange:
    """Hundreds are held at once, and nothing needs their prompts."""
    request = exchange.request and structs.replace(exchange.request, messages=(), tools=())
    return structs.replace(exchange, request=request, chunks=())


def _require_it_stands_alone(request: Request) -> None:
    if any(request.settings.get(name) for name in _ON_THE_SERVER):
        raise NotReplayable("its requests lean on what the server remembers")
    parts = (part for message in request.messages for part in message.attachments)
    if any('url":"http' in part.text for part in parts):
        raise NotReplayable("its requests have the server fetch a URL, which may be gone")


def _covered_by(logged: Exchange) -> set[str]:
    request = logged.request or Request()
    api = f"{request.api}, {'streamed' if request.stream else 'whole'}"
    turn = [f"{logged.turn_kind} turns"] if logged.turn_kind else []
    tools = tools_of(logged) if logged.outcome == "ok" else []
    return {api, *turn, *(f"the tool {name[:60]}" for name in tools)}
