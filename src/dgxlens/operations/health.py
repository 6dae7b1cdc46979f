"""Is anything wrong? Each check reads its own source, and one that cannot is a doubt."""

import logging
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from urllib.parse import urlencode

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.incidents import book
from dgxlens.incidents.sightings import incident_of
from dgxlens.monitor import firing
from dgxlens.monitor.budget.pausing import GIVE_PRICES
from dgxlens.monitor.budget.spending import unpriced_today
from dgxlens.monitor.heartbeats import heartbeats
from dgxlens.operations.dispatch import Caller, Nothing, Right, operation
from dgxlens.recorder.lockouts import lock_outs
from dgxlens.recorder.mutes import Mutes
from dgxlens.records import Outcome, Pattern, Query, Trend, incident, report
from dgxlens.records.health import Concern, Health, Topic, Unanswered, state_of
from dgxlens.records.phrases import GAP_REASONS, counted, roughly
from dgxlens.records.rollout import DeployResult, unless_outdated
from dgxlens.records.verdict import Result

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
_MOST_COUNTED = 100  # stuck conversations, and failed checks
_MOST_NAMED = 5
_MOST_ALERTS = 20
_PATIENT_MS = 30_000  # who leaves sooner, and only once, may have changed their mind
_A_FEW = 3  # refusals; fewer are a passer-by's
_NOT_TAKEN = (DeployResult.ROLLED_BACK, DeployResult.REFUSED)


@operation("GET /health", Right.WATCH, on_backup=False)
def get_health(data: DataDir, caller: Caller, request: Nothing) -> Health:
    """Is anything wrong? What is, and what could not be checked."""
    return Checkup(data).health()


class Checkup:
    def __init__(self, data: DataDir) -> None:
        self._data, self._now = data, datetime.now(UTC)
        self._since = self._now - DAY
        self._troubles: list[Concern] = []
        self._doubts: list[Concern] = []
        self._sees_alerts = False
        self._jobs_heard: list[str] = []

    def health(self) -> Health:
        checks: dict[Topic, Callable[[], None]] = {
            Topic.ALERTS: self._alerts,
            Topic.SIDECAR: self._sidecar,
            Topic.KEYS: self._keys,
            Topic.PAUSES: self._pauses,
            Topic.AGENTS: self._agents,
            Topic.PATTERNS: self._patterns,
            Topic.STUCK: self._stuck,
            Topic.REPORTS: self._reports,
            Topic.HEARTBEATS: self._heartbeats,
            Topic.INCIDENTS: self._incidents,
            Topic.DEPLOY: self._deploy,
            Topic.LOG: self._gaps,
        }
        for topic, check in checks.items():
            try:
                check()
            except (UserError, OSError) as error:
                self._unread(topic, str(error))
            except Exception as error:
                logging.getLogger(__name__).exception("the check of %s failed", topic)
                self._unread(topic, f"a fault in dgxlens ({type(error).__name__})")
        troubles, doubts = tuple(self._troubles), tuple(self._doubts)
        return Health(
            state=state_of(troubles, doubts),
            troubles=troubles,
            doubts=doubts,
            sees_alerts=self._sees_alerts,
            jobs_heard=tuple(self._jobs_heard),
        )

    def _alerts(self) -> None:
        address = self._data.address.read()
        if address.alertmanager_url:
            self._sees_alerts = True
            alerts = firing.alerts_at(address.alertmanager_url)
            found = list(firing.as_troubles(alerts, address.host_name))
            self._troubles += found[:_MOST_ALERTS]
            if more := found[_MOST_ALERTS:]:
                self._trouble(Topic.ALERTS, counted(len(more), "more alert"))
            if not firing.is_fed(alerts):
                self._unread(Topic.ALERTS, firing.UNFED)

    def _sidecar(self) -> None:
        for problem in self._data.health().explained():
            self._trouble(Topic.SIDECAR, problem)

    def _keys(self) -> None:
        for out in lock_outs(self._data.log, self._since):
            state = "mistyped" if out.is_mistyped else "retired"
            self._trouble(
                Topic.KEYS,
                f"a {state} key of {out.client} is in use",
                f"It was refused {self._ago(out.refused_at)}. The key was last used by"
                f" {_some(out.agents)}. Give them the right one.",
                _log(outcome=Outcome.REFUSED),
            )

    def _pauses(self) -> None:
        """One that is forgotten is an outage."""
        if pauses := self._data.pauses.in_force():
            told = _some(f"{each.subject} (by {each.by})" for each in pauses)
            detail = f"Requests are refused from {told}. See `dgxlens pause`."
            self._trouble(Topic.PAUSES, counted(len(pauses), "pause"), detail, "/pauses")
        rules = self._data.reserved.read().pause_rules
        if unpriced := unpriced_today(self._data.log, rules, self._now):
            title = f"dollars_a_day leaves out {counted(sum(unpriced.values()), 'exchange')}"
            detail = f"What {_some(unpriced)} spent today is not known. {GIVE_PRICES}"
            self._doubt(Topic.PAUSES, title, detail, "/agents")

    def _agents(self) -> None:
        rows = self._data.log.agents(self._since, None, buckets=1, limit=10**6)
        unanswered = self._data.log.unanswered(self._since)
        refused = [each for each in unanswered if each.outcome is Outcome.REFUSED]
        turned_away = sum(each.count for each in refused)
        is_shut = turned_away >= max(_A_FEW, sum(row.total for row in rows))
        last = self._data.deploys().deploys[:1]
        lately = max([self._now - HOUR, *(deploy.finished_at for deploy in last)])
        if bad := [each for each in unanswered if is_shut or _is_trouble(each, lately)]:
            title = counted(sum(each.count for each in bad), "unanswered request")
            self._trouble(Topic.AGENTS, title, self._whose(bad), "/#agents")
        unknown = [it for it in refused if not it.was_served and it.last_at > self._now - HOUR]
        if not is_shut and (count := sum(each.count for each in unknown)) >= _A_FEW:
            title = f"{count:,} requests were refused, from strangers or from new agents"
            self._doubt(Topic.AGENTS, title, self._whose(unknown), _log(outcome=Outcome.REFUSED))
        if unjudged := {row.agent: row.unjudged for row in rows if row.unjudged}:
            self._doubt(
                Topic.AGENTS,
                f"{counted(sum(unjudged.values()), 'exchange')} could not be judged",
                f"The replies to {_some(unjudged)} count as neither good nor bad.",
                _log(outcome=Outcome.UNJUDGED),
            )
        if sum(row.total for row in rows) <= turned_away and not is_shut:
            self._doubt(Topic.AGENTS, "no agent has called")

    def _patterns(self) -> None:
        every = self._data.log.patterns(Query(since=self._since))
        if live := [each for each in every if self._is_live(each, every)]:
            new = sum(each.trend is Trend.NEW for each in live)
            which = "" if not new else " (new)" if new == len(live) else f" ({new:,} new)"
            seen = (f"{each.kind} for {self._heard(each)[0]}" for each in live)
            self._trouble(
                Topic.PATTERNS,
                f"{counted(len(live), 'pattern')} of findings{which}",
                f"See `dgxlens patterns`: {_some(seen)}.",
                "/#patterns",
            )

    def _stuck(self) -> None:
        entries = self._data.log.stuck(self._since, _MOST_COUNTED)
        if heard := [each for each in entries if (each.agent, "stuck") not in self._muted]:
            title = _at_least(len(heard), "stuck conversation", len(entries))
            seen = _some(f"{each.agent} ({each.id})" for each in heard)
            self._trouble(Topic.STUCK, title, f"See `dgxlens trace`: {seen}.", "/#stuck")

    def _reports(self) -> None:
        asked = report.ReportQuery(
            result=report.Result.FAIL, since=self._since, limit=_MOST_COUNTED
        )
        if failed := self._data.log.reports(asked):
            title = _at_least(len(failed), "failed check", len(failed))
            seen = _some(f"{each.check} of {each.agent}" for each in failed)
            self._trouble(Topic.REPORTS, title, f"Clients reported {seen}.", "/#reports")

    def _heartbeats(self) -> None:
        for job in heartbeats(self._data):
            if job.last_beat and not job.is_silent:
                self._jobs_heard.append(job.name)
            if job.is_alarming:
                trouble = Concern(
                    topic=Topic.HEARTBEATS,
                    title=f"a bad heartbeat of {job.name}",
                    detail=job.summary,
                    link="/#heartbeats",
                    shared_job=job.name if job.is_silent and not job.on_each_host else None,
                )
                self._troubles.append(trouble)

    def _incidents(self) -> None:
        for problem in self._listing.unread[:1]:
            self._unread(Topic.INCIDENTS, problem)
        if found := [it.id for it in self._listing.incidents if it.state is incident.State.OPEN]:
            title, detail = counted(len(found), "open incident"), f"See {_some(found)}."
            self._trouble(Topic.INCIDENTS, title, detail, "/#incidents")

    def _deploy(self) -> None:
        history, link = self._data.deploys(), "/#deploy"
        for problem in history.unread[:1]:
            self._unread(Topic.DEPLOY, problem)
        if history.under_way and history.under_way.disturbs_the_server:
            self._doubt(Topic.DEPLOY, "a deploy is under way", link=link)
            return
        verdict = unless_outdated(self._data.verdicts.read().standing, history.deploys)
        for last in history.deploys[:1]:
            said = Topic.DEPLOY, f"the last deploy: {last.result}", last.summary, link
            has_passed = verdict and verdict.result is Result.PASS
            is_unproved = last.result is DeployResult.UNVERIFIED and not verdict
            if last.result in (DeployResult.FAILED, DeployResult.INTERRUPTED) and not has_passed:
                self._trouble(*said)
            elif is_unproved or (last.result in _NOT_TAKEN and last.finished_at > self._since):
                self._doubt(*said)
        if verdict and verdict.result is Result.FAIL:
            self._trouble(Topic.DEPLOY, "verify fails", verdict.summary, link)
        elif verdict and verdict.result is not Result.PASS:
            self._doubt(Topic.DEPLOY, f"verify is {verdict.result}", verdict.summary, link)

    def _gaps(self) -> None:
        if gaps := self._data.coverage(self._since, None).gaps:
            why = GAP_REASONS.get(gaps[-1].reason, gaps[-1].reason)
            detail = f"The latest ended {self._ago(gaps[-1].until)}: {why}."
            self._doubt(Topic.LOG, f"the log has {counted(len(gaps), 'gap')}", detail, _log())

    @cached_property
    def _listing(self) -> incident.Listing:
        return book.listing(self._data)

    @cached_property
    def _muted(self) -> set[tuple[str, str]]:
        return {(mute.agent, mute.kind) for mute in Mutes(self._data.path).heeded()}

    def _heard(self, pattern: Pattern) -> list[str]:
        return [agent for agent in pattern.agents if (agent, pattern.kind) not in self._muted]

    def _is_live(self, pattern: Pattern, among: Iterable[Pattern]) -> bool:
        """A stuck conversation is counted by itself. A fixed incident reopens if it must."""
        worked = incident_of(pattern, self._listing.incidents, among)
        is_settled = worked and worked.state in (incident.State.FIXED, incident.State.DISMISSED)
        is_news = bool(self._heard(pattern)) and pattern.muted < pattern.count
        return (
            is_news and not is_settled and not (pattern.finding.circle or pattern.finding.is_advice)
        )

    def _whose(self, unanswered: list[Unanswered]) -> str:
        told = (
            f"{each.agent} ({each.count:,} {each.outcome}, last {self._ago(each.last_at)})"
            for each in unanswered
        )
        return f"From {_some(told)}."

    def _ago(self, moment: datetime) -> str:
        return f"{roughly(abs(self._now - moment))} ago"

    def _trouble(self, topic: Topic, title: str, detail: str = "", link: str = "") -> None:
        self._troubles.append(Concern(topic=topic, title=title, detail=detail, link=link))

    def _doubt(self, topic: Topic, title: str, detail: str = "", link: str = "") -> None:
        self._doubts.append(Concern(topic=topic, title=title, detail=detail, link=link))

    def _unread(self, topic: Topic, why: str) -> None:
        if not any(doubt.detail == why for doubt in self._doubts):
            self._doubt(topic, f"the {topic} could not be checked", why)


def _is_trouble(these: Unanswered, lately: datetime) -> bool:
    """Until the agent is answered again. A failure also counts for as long as it is recent."""
    if these.outcome is Outcome.REFUSED:
        return these.was_served and these.in_a_row > 0
    if these.outcome is Outcome.ABANDONED:
        return these.in_a_row > 1 or these.longest_ms >= _PATIENT_MS
    return these.in_a_row > 0 or these.last_at > lately


def _some(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    more = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _at_least(count: int, noun: str, read: int) -> str:
    return "at least " * (read == _MOST_COUNTED) + counted(count, noun)


def _log(**filters: str) -> str:
    return f"/log?{urlencode({**filters, 'since': '24h'})}"
