"""Step 2: the signal's layer, and what changed just before it was first seen."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from dgxlens.datadir import DataDir
from dgxlens.incidents.implement import deployment_diff
from dgxlens.incidents.restart import process_now
from dgxlens.incidents.sightings import finding_of, sightings
from dgxlens.records import Cause, Entry, Exchange, Finding, Query
from dgxlens.records.incident import Correlation, Process, Signal
from dgxlens.records.phrases import roughly
from dgxlens.store import Log, Order
from dgxlens.store.reading import read
from dgxlens.wire import header

_LOOK_BACK = 20  # exchanges
_RECENT = timedelta(days=1)
_MOST_NAMED = 8


def correlate(
    data: DataDir, signal: Signal, since: datetime | None, example: Entry | None = None
) -> Correlation:
    """For a signal that has returned, `since` is when its incident was closed."""
    process = process_now(data)
    first = next(sightings(data.log, signal, Order.OLDEST, since), example)
    latest = example or next(sightings(data.log, signal, Order.NEWEST), None)
    finding = (latest and finding_of(latest, signal)) or Finding(kind=signal.kind)
    cause = finding.cause or Cause(summary="")
    changes = tuple(_changes_before(data, read(data.log, first), process)) if first else ()
    layer = f"The {finding.layer} layer" if finding.layer else "The layer is not known"
    latest_change = changes[0].splitlines()[0] if changes else "No change was seen before it."
    return Correlation(
        at=datetime.now(UTC),
        summary=f"{layer}. {latest_change}",
        layer=finding.layer,
        cause=cause.summary or None,
        fix=cause.fix,
        changes_before=changes,
        process=process,
    )


def request_changes(before: Exchange, after: Exchange) -> list[str]:
    """Fields by name, with switches and numbers. Text is the user's, and is never copied."""
    old, new = _traits(before), _traits(after)
    names = [name for name in old | new if old.get(name) != new.get(name)]
    return [
        f"{name[:80]} ({_shown(old.get(name))} to {_shown(new.get(name))})"
        if not isinstance(old.get(name, new.get(name)), str | list)
        else name[:80]
        for name in names[:_MOST_NAMED]
    ]


def _changes_before(data: DataDir, first: Exchange, process: Process) -> Iterator[str]:
    """The latest first."""
    found = [*_deploys(data, first), *_client(data.log, first)]
    started = process.started_at
    deploys = data.deploys().deploys
    by_a_deploy = started and any(
        each.started_at <= started <= each.finished_at for each in deploys
    )
    if started and not by_a_deploy and timedelta() < first.started_at - started < _RECENT:
        found.append((started, "The server started", []))
    for moment, what, lines in sorted(found, key=lambda each: each[0], reverse=True):
        lead = roughly(first.started_at - moment)
        yield "\n".join([f"{what} {lead} before it was first seen.", *lines])


def _deploys(data: DataDir, first: Exchange) -> Iterator[tuple[datetime, str, list[str]]]:
    for deploy in data.deploys().deploys:
        if deploy.started_at < first.started_at and (deploy.changes or deploy.restarted):
            what = f"Deploy {deploy.id} ({deploy.result}) began"
            yield deploy.started_at, what, list(map(str, deploy.changes))
            return
    if first.deployment and (deployed_at := first.deployment.deployed_at):
        earlier = data.log.page(Query(until=deployed_at), Order.NEWEST, 1).exchanges
        before = read(data.log, earlier[0]).deployment if earlier else None
        diff = deployment_diff(before, first.deployment) if before else []
        yield deployed_at, "The server was deployed", diff


def _client(log: Log, first: Exchange) -> Iterator[tuple[datetime, str, list[str]]]:
    earlier = log.page(Query(agent=first.agent, until=first.started_at), Order.NEWEST, _LOOK_BACK)
    like = (read(log, entry) for entry in earlier.exchanges if entry.path == first.path)
    after = first
    for before in like:
        if before.request and after.request and (changed := request_changes(before, after)):
            yield after.started_at, "The agent's requests changed", changed
            return
        after = before


def _traits(exchange: Exchange) -> dict[str, Any]:
    if (request := exchange.request) is None:
        return {}
    traits: dict[str, Any] = {"model": request.model, "stream": request.stream}
    traits["tools"] = sorted(tool.name for tool in request.tools)
    traits["User-Agent"] = header(exchange.request_headers, "user-agent")
    for name, value in request.settings.items():
        if name == "chat_template_kwargs" and isinstance(value, dict):
            traits |= {f"{name}.{inner}": each for inner, each in value.items()}
        elif name not in ("metadata", "seed", "request_id", "previous_response_id"):  # always new
            traits[name] = value
    return traits


def _shown(value: Any) -> str:
    if value is None:
        return "unset"
    return json.dumps(value) if isinstance(value, int | float) else "a value"
