"""Each host's survey -> its status, with all that is wrong."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from dgxlens.errors import UserError
from dgxlens.monitor import firing
from dgxlens.records.health import Concern, Health, State
from dgxlens.records.rollout import unless_outdated
from dgxlens.records.status import HostStatus, ServerStatus, Status
from dgxlens.records.verdict import Result, Verdict

_OLDER = "Findings, lock-outs and heartbeats, as the sidecar is older than this. Deploy again."


class _Survey(HostStatus, frozen=True, kw_only=True):
    alerts: str | None = None  # the answer of the host's Alertmanager


def merged(surveys: Iterable[tuple[str, bytes]]) -> Status:
    hosts = [_decoded(name, survey) for name, survey in surveys]
    healths = [_health(server) for host in hosts for server in host.servers]
    heard = {job for health in healths if health for job in health.jobs_heard}
    told = {trouble for health in healths if health for trouble in health.troubles}
    return Status(hosts=tuple(_host(host, heard, told) for host in hosts))


def state(status: Status) -> State:
    servers = [server for host in status.hosts for server in host.servers]
    if any(host.problems for host in status.hosts) or any(one.problems for one in servers):
        return State.WRONG
    unseen = any(host.unanswered or host.unchecked for host in status.hosts)
    return State.UNSURE if unseen or any(map(_is_in_doubt, servers)) else State.FINE


def exit_status(status: Status) -> int:
    return 2 if any(host.unanswered for host in status.hosts) else int(state(status) is State.WRONG)


def current_verdict(server: ServerStatus) -> Verdict | None:
    """The last verdict, unless the server has been changed since."""
    return unless_outdated(server.traffic.verdict if server.traffic else None, server.deploys)


def _decoded(name: str, survey: bytes) -> _Survey:
    try:
        return replace(msgspec.json.decode(survey, type=_Survey), host=name)
    except msgspec.DecodeError as error:
        why = f"Its answer cannot be read ({error}). Was it deployed by a newer dgxlens?"
        return _Survey(host=name, unanswered=why)


def _host(survey: _Survey, heard: set[str], told: set[Concern]) -> HostStatus:
    """It gains the alerts that no sidecar has `told` of, as on a host that only watches."""
    problems, unchecked = list(survey.problems), []
    if survey.alerting:
        try:
            if survey.alerts is None:
                raise UserError("Alertmanager does not answer.")
            alerts = firing.alerts_in(survey.alerts)
            problems += [str(one) for one in firing.as_troubles(alerts) if one not in told]
            unchecked += [] if firing.is_fed(alerts) else [firing.UNFED]
        except UserError as error:
            unchecked.append(f"Firing alerts: {error}")
    return HostStatus(
        host=survey.host,
        unanswered=survey.unanswered,
        servers=tuple(_server(one, heard) for one in survey.servers),
        alerting=survey.alerting,
        problems=tuple(problems),
        unchecked=tuple(unchecked),
    )


def _server(server: ServerStatus, heard: set[str]) -> ServerStatus:
    is_older = server.traffic is not None and server.traffic.health is None
    unchecked = server.unchecked + (_OLDER,) * is_older
    return replace(server, problems=tuple(_problems(server, heard)), unchecked=unchecked)


def _is_in_doubt(server: ServerStatus) -> bool:
    health = _health(server)
    return not health or bool(health.doubts or server.unchecked)


def _health(server: ServerStatus) -> Health | None:
    return server.traffic.health if server.traffic else None


def _problems(server: ServerStatus, heard: set[str]) -> Iterator[str]:
    yield from server.drift
    if health := _health(server):
        yield from map(str, health.among(heard).troubles)
    if server.under_way:
        return
    if not server.answers:
        yield "vLLM does not answer."
    for rank in server.ranks:
        if rank.state == "given up":
            yield "The ranks failed again and again, and stay stopped until the next deploy."
        elif rank.state != "running":
            yield f"The rank on {rank.node} does not run: {rank.state}."
    verdict = current_verdict(server)
    if not verdict and server.standing == "failed":
        yield "Its deploy failed, and it has not passed since."
    if server.traffic and not health:
        yield from server.traffic.problems
        if verdict and verdict.result is Result.FAIL:
            yield f"The last verdict is a failure: {verdict.summary}"
