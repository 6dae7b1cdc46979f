"""Step 5: proof that the fix is live. A fix that nothing has loaded cannot have mended anything."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dgxlens.calling import ModelClient, ModelEndpoint, own_relay
from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.incidents.sightings import sightings
from dgxlens.records import Entry, Query
from dgxlens.records.incident import Incident, Process, Restart, Sightings, Signal
from dgxlens.records.own import REPLAY, is_own
from dgxlens.records.phrases import clock
from dgxlens.records.replay import Change
from dgxlens.replay.changes import holds
from dgxlens.replay.curl import release_of
from dgxlens.replay.stored import StoredRequest
from dgxlens.store import Log, Order

INSTANT = timedelta(microseconds=1)

_START = re.compile(r"^process_start_time_seconds(?:\{.*\})? (\S+)", re.MULTILINE)
_BOOT_ROUNDING = timedelta(seconds=1)  # Linux gives its boot time in whole seconds
_LOOK_AT = 100  # of an agent's first requests since the last sighting, and of its latest


def process_now(data: DataDir) -> Process:
    """What cannot be asked, because the server or the sidecar is down, is left unknown."""
    started_at = release = deployed_at = upstream = None
    with suppress(UserError):
        upstream = data.address.read().upstream_url or None
        server = own_relay(data)
        deployed_at = server.deployment.deployed_at if server.deployment else None
        release, started_at = release_of(server), _start_of(server)
    return Process(
        seen_at=datetime.now(UTC),
        started_at=started_at,
        release=release,
        upstream=upstream,
        deployed_at=deployed_at,
    )


def came_after(process: Process, moment: datetime) -> bool:
    """False also if it does not say when it began."""
    began = process.started_at or process.deployed_at
    return began is not None and began + _BOOT_ROUNDING >= moment


def failing_processes(worked: Incident) -> list[Process]:
    """Those that are known to have shown the signal, the latest last."""
    failing = []
    for number, each in enumerate(worked.rounds):
        if each.query and each.correlate:
            process, tried = each.correlate.process, each.query.reproduced
            is_reproduced = number == 0 and tried and tried.present
            # A later round may begin with the fix live, so there only a date can tell.
            may_be_it = number == 0 or process.started_at or process.deployed_at
            if is_reproduced or (may_be_it and not came_after(process, each.query.last_seen)):
                failing.append(process)
        has_returned = each.verify and each.verify.proven
        if each.restart and each.rerun and (each.rerun.tally.present or has_returned):
            failing.append(each.restart.process)
    return failing


def new_process(now: Process, failing: Sequence[Process], last_seen: datetime) -> Restart:
    """The evidence, the best first: its start, another server or release, a new deployment."""
    started = now.started_at and clock(now.started_at, UTC)
    is_known = now.started_at in (each.started_at for each in failing)
    if now.started_at and not is_known and came_after(now, last_seen):
        took_effect = min(now.seen_at, now.started_at + _BOOT_ROUNDING)
        return _restart(now, f"The server is a new process, started at {started}.", took_effect)
    # The start that is told may be that of a gateway, which outlives the servers behind it.
    was = failing[-1] if failing and (is_known or not started) else now
    for before, after in ((was.upstream, now.upstream), (was.release, now.release)):
        if before and after and before != after:
            summary = f"The server is another process: it was {before}, and is {after}."
            return _restart(now, summary, now.seen_at)
    if started:
        return _restart(
            now,
            f"The server is still the process that showed the signal, started at {started}."
            " Restart it with the fix, or give a fix on the client's side with --set.",
        )
    if now.deployed_at and now.deployed_at not in (each.deployed_at for each in failing):
        summary = (
            f"The server was deployed anew at {clock(now.deployed_at, UTC)}, by the deployment"
            " file's word alone: it does not say when it started."
        )
        return _restart(now, summary, now.seen_at)
    return _restart(
        now,
        "No new process can be proven: the server is down, or its /metrics has no"
        " process_start_time_seconds. Start it, or give the sidecar --deployment.",
    )


def new_requests(
    log: Log, now: Process, signal: Signal, seen: Sightings, changes: Sequence[Change]
) -> Restart:
    """For a fix on the client's side, the agents' own traffic must show that they have it."""
    if (last := next(sightings(log, signal, Order.NEWEST), None)) and _has(log, last, changes):
        return _restart(now, f"{last.id} was sent with that change, and has the signal.")
    since = seen.last_seen + INSTANT
    changed: dict[str, Entry] = {}
    silent = []
    for agent in (agent for agent in seen.agents if not is_own(agent)):
        sent = list(_requests_of(log, agent, since))
        if first := next((entry for entry in sent if _has(log, entry, changes)), None):
            changed[agent] = first
        elif sent:
            return _restart(now, f"{agent} does not send that change: see {sent[-1].id}.")
        else:
            silent.append(agent)
    if not changed:
        return _restart(
            now,
            "No agent has sent a request with that change since the last sighting."
            " Give the agents the fix, let one run, and close again.",
        )
    proofs = ", ".join(f"{agent} in {entry.id}" for agent, entry in changed.items())
    unheard = f" Not heard from since: {', '.join(silent)}." * bool(silent)
    took_effect = max(entry.started_at for entry in changed.values())
    return _restart(now, f"The change is being sent: by {proofs}.{unheard}", took_effect)


def _restart(now: Process, summary: str, took_effect_at: datetime | None = None) -> Restart:
    return Restart(
        at=datetime.now(UTC),
        summary=summary,
        proven=took_effect_at is not None,
        took_effect_at=took_effect_at,
        process=now,
    )


def _start_of(server: ModelEndpoint) -> datetime | None:
    with ModelClient(server, REPLAY, 10) as caller, suppress(ValueError, OverflowError, OSError):
        if found := _START.search(caller.get("/metrics").text):
            return datetime.fromtimestamp(float(found[1]), UTC)
    return None


def _requests_of(log: Log, agent: str, since: datetime) -> Iterator[Entry]:
    query = Query(agent=agent, since=since)
    first = log.page(query, Order.OLDEST, _LOOK_AT).exchanges
    latest = log.page(query, Order.NEWEST, _LOOK_AT).exchanges
    return (entry for entry in (*first, *reversed(latest)) if entry.conversation)


def _has(log: Log, entry: Entry, changes: Sequence[Change]) -> bool:
    with suppress(UserError):
        document = StoredRequest.read(log, entry.id).document()
        return all(holds(change, document) for change in changes)
    return False
