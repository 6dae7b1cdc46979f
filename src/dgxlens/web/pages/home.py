"""Home: the answer to "is anything wrong?", over a panel for each thing that it rests on."""

from collections import defaultdict
from datetime import datetime, timedelta

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.client import SidecarClient
from dgxlens.datadir import DataDir
from dgxlens.incidents.sightings import incident_of
from dgxlens.operations import budget, exchanges, server
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.findings import list_patterns
from dgxlens.operations.health import get_health
from dgxlens.operations.incidents import list_incidents
from dgxlens.records import Pattern, Query, report
from dgxlens.records.health import HEADLINES, Unanswered
from dgxlens.records.incident import Incident, State
from dgxlens.records.verdict import KEPT_VERDICTS, Result, Verdict, VerdictHistory
from dgxlens.records.window import AgentRow
from dgxlens.web.pages.charts import Bar, stacked
from dgxlens.web.pages.rendering import Loaded, load, render
from dgxlens.web.pages.visit import Visit, sidecar_for

_MOST_COUNTED = 100  # stuck conversations, and failed checks
_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_HOURS = 24
_MOST_AGENTS = 1000


class Survey:
    def __init__(self, sidecar: SidecarClient, now: datetime) -> None:
        call, since = sidecar.call, now - _DAY
        stuck = exchanges.StuckRequest(since, _MOST_COUNTED)
        agents = exchanges.AgentsRequest(since, None, _HOURS, _MOST_AGENTS)
        failed = report.ReportQuery(result=report.Result.FAIL, since=since, limit=_MOST_COUNTED)
        self.coverage = load(lambda: sidecar.coverage(since, None))
        self.patterns = load(lambda: call(list_patterns, Query(since=now - _WEEK)).patterns)
        self.stuck = load(lambda: call(exchanges.list_stuck, stuck).exchanges)
        listed_agents = load(lambda: call(exchanges.list_agents, agents))
        self.unanswered: dict[str, list[Unanswered]] = defaultdict(list)
        for each in listed_agents.value.unanswered if listed_agents.value else ():
            self.unanswered[each.agent].append(each)
        rows = listed_agents.value.agents if listed_agents.value else []
        self.agents = Loaded(sorted(rows, key=self._worst_first), listed_agents.problem)
        self.reports = load(lambda: call(budget.list_reports, failed).reports)
        self.heartbeats = load(
            lambda: sorted(
                call(budget.list_heartbeats, Nothing()).heartbeats,
                key=lambda job: not job.is_alarming,
            )
        )
        self.deploys = load(lambda: call(server.list_deploys, server.DeploysRequest(1)))
        self.verdict = load(lambda: _standing_verdict(sidecar))
        listed = load(lambda: call(list_incidents, Nothing()))
        self._incidents = listed.value.incidents if listed.value else ()
        self.incidents = Loaded(
            [each for each in self._incidents if each.state is State.OPEN],
            next(iter(listed.value.unread), None) if listed.value else listed.problem,
        )

    def incident_of(self, pattern: Pattern) -> Incident | None:
        return incident_of(pattern, self._incidents, self.patterns.value or ())

    def _worst_first(self, row: AgentRow) -> tuple[int, int]:
        return -row.wrong - sum(each.count for each in self.unanswered[row.agent]), -row.total


def _standing_verdict(sidecar: SidecarClient) -> Verdict | None:
    latest = sidecar.call(server.list_verdicts, server.VerdictsRequest(KEPT_VERDICTS))
    return VerdictHistory(verdicts=tuple(latest.verdicts)).standing


def _relay_url(request: Request) -> str | None:
    address = load(DataDir(request.app.state.data).address.read).value
    return (address.agents_url or address.relay_url) if address else None


def get_home(request: Request) -> Response:
    with sidecar_for(request) as sidecar:
        health = sidecar.call(get_health, Nothing())
        survey = Survey(sidecar, Visit(request).now)
    verdict = survey.verdict.value
    return render(
        request,
        "home.html",
        survey=survey,
        health=health,
        headlines=HEADLINES,
        relay_url=_relay_url(request),
        failed_probes=verdict.having(Result.FAIL) if verdict else [],
        by_day=lambda pattern: stacked(
            [Bar(n, n * (not pattern.finding.is_advice)) for n in pattern.days[-7:]]
        ),
        by_hour=lambda row: stacked([Bar(it.total, it.wrong, it.failed) for it in row.buckets]),
    )


ROUTES = [Route("/", get_home)]
