"""Home: is anything wrong? Each source is read by itself, and one that fails is a doubt."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.client import SidecarClient
from dgxlens.incidents.sightings import covers, signal_of
from dgxlens.operations import budget, exchanges, server
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.findings import list_patterns
from dgxlens.operations.incidents import list_incidents
from dgxlens.records import Pattern, Query, Trend, report
from dgxlens.records.incident import Incident, State
from dgxlens.records.phrases import counted
from dgxlens.records.rollout import DeployResult
from dgxlens.records.verdict import KEPT_VERDICTS, Result, Verdict, VerdictHistory
from dgxlens.records.window import AgentRow
from dgxlens.web.pages.charts import Bar, stacked
from dgxlens.web.pages.rendering import Loaded, load, render
from dgxlens.web.pages.visit import Visit, sidecar_for

_MOST_COUNTED = 100  # stuck conversations, and failed checks
_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_HOURS = 24
_MOST_AGENTS = 1000
_GOOD_DEPLOYS = (DeployResult.PASSED, DeployResult.UNVERIFIED)


class Trouble(NamedTuple):
    text: str
    link: str


class Survey:
    def __init__(self, sidecar: SidecarClient, now: datetime) -> None:
        call, since = sidecar.call, now - _DAY
        stuck = exchanges.StuckRequest(since, _MOST_COUNTED)
        agents = exchanges.AgentsRequest(since, now, _HOURS, _MOST_AGENTS)
        failed = report.ReportQuery(result=report.Result.FAIL, since=since, limit=_MOST_COUNTED)
        self.coverage = load(lambda: sidecar.coverage(since, None))
        self.patterns = load(lambda: call(list_patterns, Query(since=now - _WEEK)).patterns)
        self.stuck = load(lambda: call(exchanges.list_stuck, stuck).exchanges)
        self.agents = load(
            lambda: sorted(call(exchanges.list_agents, agents).agents, key=_worst_first)
        )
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
        """The one that speaks for all of the pattern, and not for one of its agents alone."""
        signal = signal_of(pattern.finding, pattern.agents[0] if len(pattern.agents) == 1 else None)
        return next((it for it in self._incidents if it.signal and covers(it.signal, signal)), None)

    def troubles(self) -> Iterator[Trouble]:
        """What is known to be wrong."""
        if live := list(filter(self._is_live, self.patterns.value or ())):
            new = sum(each.trend is Trend.NEW for each in live)
            which = "" if not new else " (new)" if new == len(live) else f" ({new:,} new)"
            yield Trouble(f"{counted(len(live), 'pattern')} of findings{which}", "#patterns")
        for part, noun, link in (
            (self.stuck.value, "stuck conversation", "#stuck"),
            (self.reports.value, "failed check", "#reports"),
        ):
            if part:
                is_cut = len(part) == _MOST_COUNTED
                yield Trouble("at least " * is_cut + counted(len(part), noun), link)
        alarming = sum(job.is_alarming for job in self.heartbeats.value or ())
        counts = (
            (alarming, "bad heartbeat", "#heartbeats"),
            (sum(row.failed for row in self.agents.value or ()), "unanswered request", "#agents"),
            (len(self.incidents.value or ()), "open incident", "#incidents"),
        )
        yield from (Trouble(counted(count, noun), link) for count, noun, link in counts if count)
        deploys = self.deploys.value.deploys if self.deploys.value else ()
        if deploys and deploys[0].result not in _GOOD_DEPLOYS:
            yield Trouble(f"the last deploy: {deploys[0].result}", "#deploy")
        if self.verdict.value and self.verdict.value.result is Result.FAIL:
            yield Trouble("verify fails", "#deploy")

    def doubts(self) -> Iterator[str]:
        """Why a quiet page would prove nothing."""
        parts = {name: part for name, part in vars(self).items() if isinstance(part, Loaded)}
        unread = [name for name, part in parts.items() if part.problem]
        unread += ["deploys"] if self.deploys.value and self.deploys.value.unread else []
        if unread:
            yield f"could not read: {', '.join(unread)}"
        if covered := self.coverage.value:
            if covered.warnings:
                yield "the newest exchanges may be missing"
            if covered.gaps:
                yield f"the log has {counted(len(covered.gaps), 'gap')}"
        if self.agents.value == []:
            yield "no agent has called"

    def _is_live(self, pattern: Pattern) -> bool:
        """A stuck conversation is counted by itself. A fixed incident reopens if it must."""
        incident = self.incident_of(pattern)
        is_settled = incident is not None and incident.state in (State.FIXED, State.DISMISSED)
        is_heard = pattern.trend is not Trend.QUIET and pattern.muted < pattern.count
        return is_heard and not is_settled and not pattern.finding.circle


def _standing_verdict(sidecar: SidecarClient) -> Verdict | None:
    latest = sidecar.call(server.list_verdicts, server.VerdictsRequest(KEPT_VERDICTS))
    return VerdictHistory(verdicts=tuple(latest.verdicts)).standing


def _worst_first(row: AgentRow) -> tuple[int, int]:
    return -(row.wrong + row.failed), -row.total


def get_home(request: Request) -> Response:
    with sidecar_for(request) as sidecar:
        survey = Survey(sidecar, Visit(request).now)
    verdict = survey.verdict.value
    return render(
        request,
        "home.html",
        survey=survey,
        troubles=list(survey.troubles()),
        doubts=list(survey.doubts()),
        failed_probes=verdict.having(Result.FAIL) if verdict else [],
        by_day=lambda pattern: stacked([Bar(count, count) for count in pattern.days[-7:]]),
        by_hour=lambda row: stacked([Bar(it.total, it.wrong, it.failed) for it in row.buckets]),
    )


ROUTES = [Route("/", get_home)]
