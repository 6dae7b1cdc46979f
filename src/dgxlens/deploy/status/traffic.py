"""A sidecar's data folder -> its last verdict and its agents' thinking settings."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from dgxlens.datadir import DataDir
from dgxlens.detect.cause import linted_settings, thinks
from dgxlens.errors import UserError
from dgxlens.records import Deployment, Exchange, Mute, Query
from dgxlens.records.exchange import DEFAULT_UPSTREAM
from dgxlens.records.health import Health
from dgxlens.records.phrases import roughly
from dgxlens.records.status import SentSettings, Traffic
from dgxlens.records.verdict import Result
from dgxlens.store import Log
from dgxlens.store.paging import Order

DAYS = 7
MOST_AGENTS = 30
REQUESTS_EACH = 10


def traffic_in(data: DataDir, health: Health) -> Traffic:
    deploys = data.deploys()
    unchecked = list(map(str, health.doubts))
    verdict = None
    with suppress(UserError):  # it is among the doubts
        verdict = data.verdicts.read().standing
    if verdict:
        noteworthy = tuple(one for one in verdict.probes if one.result is not Result.PASS)
        verdict = replace(verdict, probes=noteworthy)
    with suppress(UserError):  # a file that cannot be read mutes nothing
        unchecked += _muted(data.mutes.read())
    since = datetime.now(UTC) - timedelta(days=DAYS)
    agents: list[SentSettings] = []
    names = [row.agent for row in data.log.agents(since, None, buckets=1, limit=MOST_AGENTS + 1)]
    if len(names) > MOST_AGENTS:
        unchecked.append(f"Agents beyond the {MOST_AGENTS} busiest.")
    for name in sorted(names[:MOST_AGENTS]):
        try:
            agents += _sent(list(_latest_requests(data.log, name, since)), deploys.live)
        except UserError as error:
            unchecked.append(f"The agent {name}: {error}")
    return Traffic(
        verdict=verdict,
        agents=tuple(agents),
        unchecked=tuple(unchecked),
        problems=tuple(map(str, health.troubles)),
        health=health,
    )


def _muted(mutes: Iterable[Mute]) -> Iterator[str]:
    now = datetime.now(UTC)
    for mute in mutes:
        if mute.holds_at(now):
            yield (
                f"Findings of {mute.kind} for {mute.agent}, which are muted for the next"
                f" {roughly(mute.until - now)}. See `dgxlens mute`."
            )


def _latest_requests(log: Log, agent: str, since: datetime) -> Iterator[Exchange]:
    page = log.page(
        Query(since=since, agent=agent, upstream=DEFAULT_UPSTREAM), Order.NEWEST, 10 * REQUESTS_EACH
    )
    for entry in [entry for entry in page.exchanges if entry.conversation][:REQUESTS_EACH]:
        if (exchange := log.exchange(entry.id)).request:
            yield exchange


def _sent(newest_first: list[Exchange], live: Deployment | None) -> Iterator[SentSettings]:
    alike: dict[str, list[Exchange]] = {}
    for exchange in newest_first:
        alike.setdefault(json.dumps(linted_settings(exchange), sort_keys=True), []).append(exchange)
    for latest, *others in alike.values():
        settings = linted_settings(latest)
        yield SentSettings(
            agent=latest.agent,
            settings=settings,
            requests=1 + len(others),
            last_seen=latest.started_at,
            thinks=thinks(replace(latest, deployment=live or latest.deployment)),
            differs=tuple(_departures(settings, (live and live.request) or {})),
        )


def _departures(sent: Any, meant: dict[str, Any]) -> Iterator[str]:
    for name, value in meant.items():
        given = sent.get(name) if isinstance(sent, dict) else None
        if isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in _departures(given, value))
        elif given != value:
            yield name
