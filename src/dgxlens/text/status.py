"""A status as lines for a terminal."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from dgxlens.deploy.status.merge import current_verdict, state
from dgxlens.records.health import HEADLINES
from dgxlens.records.phrases import counted, roughly
from dgxlens.records.rollout import Deploy
from dgxlens.records.status import (
    HostStatus,
    RankStatus,
    SentSettings,
    ServerStatus,
    Status,
    Traffic,
)
from dgxlens.records.verdict import Verdict
from dgxlens.text.terminal import BOLD, DIM, RED, YELLOW, line, paint

_MOST_CHANGES = 8
_THINKS = {True: "thinks", False: "does not think", None: "thinking not known"}


def of_hosts(status: Status) -> Iterator[str]:
    yield from (paint(f"{HEADLINES[state(status)]}.", BOLD), "")
    for host in status.hosts:
        if host.unanswered or host.problems or host.unchecked:
            yield paint(line(host.host), BOLD)
            yield from _rows("No answer", (host.unanswered or "").splitlines(), RED)
            yield from _rows("Wrong", host.problems, RED)
            yield from _rows("Not seen", host.unchecked, YELLOW)
            yield ""
        for server in host.servers:
            name = host.host if server.server == "default" else f"{host.host}/{server.server}"
            yield paint(line(name), BOLD)
            yield from _of_server(server)
            yield ""
    yield from _of_alerts(status.hosts)
    if silent := [host.host for host in status.hosts if host.unanswered]:
        yield paint(line(f"Did not answer: {', '.join(silent)}."), RED)


def of_traffic(traffic: Traffic) -> Iterator[str]:
    if traffic.health:
        yield paint(f"{HEADLINES[traffic.health.state]}.", BOLD)
    yield from _rows("Wrong", traffic.problems, RED)
    yield from _rows("Verdict", [_verdict(traffic.verdict)])
    yield from _rows("Agents", _agents(traffic.agents))
    yield from _rows("Not seen", traffic.unchecked, YELLOW)


def _of_server(server: ServerStatus) -> Iterator[str]:
    yield from _rows("Runs", _what_runs(server))
    yield from _rows("Nodes", map(_rank, server.ranks))
    if server.under_way:
        yield from _rows("Rollout", [f"under way: {server.under_way}"], YELLOW)
    yield from _rows("Wrong", [one for one in server.problems if one not in server.drift], RED)
    if server.drift:
        yield from _rows("Drift", server.drift, RED)
    elif server.standing and not server.under_way:
        yield from _rows("Drift", ["none"])
    if traffic := server.traffic:
        is_stale = traffic.verdict and not current_verdict(server)
        stale = ["That was before the last restart."] if is_stale else []
        yield from _rows("Verdict", [_verdict(traffic.verdict), *stale])
        yield from _rows("Agents", _agents(traffic.agents))
    yield from _rows("Deploys", [text for one in server.deploys for text in _deploy(one)])
    yield from _rows("Not seen", server.unchecked + (traffic.unchecked if traffic else ()), YELLOW)


def _what_runs(server: ServerStatus) -> Iterator[str]:
    if not (live := server.deployment):
        yield "nothing that is known"
        return
    revision = f" at {server.revision[:12]}" if server.revision else ""
    by_hand = ", started by hand" if live.managed is False else ""
    yield f"{live.model}{revision} on vLLM {live.release}{by_hand}"
    if live.image:
        image_id = (server.image_id or "").removeprefix("sha256:")[:12]
        yield f"image {live.image}" + (f" ({image_id})" if image_id else "")
    if live.request:
        yield f"clients should send {_settings(live.request)}"


def _rank(rank: RankStatus) -> str:
    transport = rank.transport or "a transport that NCCL has not named"
    return f"{rank.node}: {rank.state}, at {rank.address} on the link {rank.link}, over {transport}"


def _verdict(verdict: Verdict | None) -> str:
    if not verdict:
        return "none yet. Run `dgxlens verify`."
    return f"{verdict.result}, {_ago(verdict.started_at)} ({verdict.reason}): {verdict.summary}"


def _agents(agents: tuple[SentSettings, ...]) -> Iterator[str]:
    if not agents:
        yield "none has sent a conversation lately"
    for sent in agents:
        yield (
            f"{sent.agent}: {_THINKS[sent.thinks]}; sends {_settings(sent.settings) or 'no switch'}"
            f" ({counted(sent.requests, 'request')}, last {_ago(sent.last_seen)})"
        )
        if sent.differs:
            yield f"  not as in the client settings: {', '.join(sent.differs)}"


def _deploy(deploy: Deploy) -> Iterator[str]:
    yield f"{deploy.id} {deploy.kind} by {deploy.by}, {_ago(deploy.finished_at)}: {deploy.result}"
    if deploy.result != "passed":
        yield f"  {deploy.summary}"
    if (rehearsed := deploy.rehearsal) and rehearsed.id:
        yield f"  rehearsal {rehearsed.result}: dgxlens rehearse --show {rehearsed.id}"
    if any(change.setting == "model" and change.before is None for change in deploy.changes):
        yield f"  {deploy.deployment.model} on vLLM {deploy.deployment.release}"
        return
    yield from (f"  {change}" for change in deploy.changes[:_MOST_CHANGES])
    if more := deploy.changes[_MOST_CHANGES:]:
        yield f"  and {len(more)} more, which --format json lists"


def _of_alerts(hosts: tuple[HostStatus, ...]) -> Iterator[str]:
    for host in hosts:
        if alerting := host.alerting:
            receivers = ", ".join(alerting.receivers) or "no one"
            switch = "is" if alerting.dead_mans_switch else "is not"
            yield line(f"Alerts of {host.host} go to {receivers}. A dead man's URL {switch} set.")
            yield from (paint(line(f"  {note}"), YELLOW) for note in alerting.notes)
    if any(host.servers for host in hosts) and not any(host.alerting for host in hosts):
        words = "Whether alerts reach anyone is not known: no host told of an Alertmanager of ours."
        yield paint(words, YELLOW)


def _settings(settings: dict[str, Any]) -> str:
    return " ".join(f"{name}={json.dumps(value)}" for name, value in settings.items())


def _ago(moment: datetime) -> str:
    return f"{roughly(datetime.now(UTC) - moment)} ago"


def _rows(label: str, texts: Iterable[str], style: str | None = None) -> Iterator[str]:
    for index, text in enumerate(texts):
        yield f"  {paint(('' if index else label).ljust(10), DIM)} {paint(line(text), style)}"
