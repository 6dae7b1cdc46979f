"""Steps 5 to 7 for a signal that shows only in a history, which no rerun can judge.

The agents' own traffic since the last sighting is the proof. That the signal has not come again is
not enough: a tool is said to have vanished only once, and a stuck conversation just ends.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from dgxlens.incidents.rerun import NO_WAY, refusal
from dgxlens.incidents.restart import INSTANT
from dgxlens.incidents.sightings import finding_of, sightings
from dgxlens.records import Entry, Finding, Outcome, Query, TurnKind
from dgxlens.records.incident import Incident, Rerun, Restart, Sightings, Signal, Verification
from dgxlens.records.phrases import clock
from dgxlens.records.replay import TRIES, Presence, Rate, Tally
from dgxlens.replay.judging import tries_needed
from dgxlens.store import Log, Order
from dgxlens.store.reading import read

_SAMPLE = 5000  # of an agent's exchanges, to count its conversations in
_LATEST_REPLIES = 4 * TRIES  # a model may skip the thought on an easy turn


class _Signs(NamedTuple):
    seen: int
    needed: int
    what: str


def proof(
    log: Log, worked: Incident, signal: Signal, seen: Sightings, live: Restart
) -> tuple[Restart, Rerun | None, Verification]:
    """`live` is what is known of a new process, or of a change to the requests."""
    why = f"No rerun can judge {signal.kind}, which shows only in a history."
    since = seen.last_seen + INSTANT
    if signal.kind == "stuck":  # its absence can only be counted from a change on
        told = (each.implement for each in worked.rounds)
        noted = (each.at for each in told if each and each.noted and each.at > seen.last_seen)
        if not (changed := live.took_effect_at or min(noted, default=None)):
            advice = "Note the fix with `incident note --diff`, and let the agents run."
            return live, None, refusal(f"{why} {advice}{NO_WAY}", unknown=True)
        since = max(since, changed)
    signs = dict(_signs_by_agent(log, signal, seen, since))
    said = "; ".join(
        f"{agent} has had {each.seen:,} of the {each.needed:,} {each.what} that it takes"
        for agent, each in signs.items()
    )
    summary = f"Since {clock(since, UTC)}, {said or 'no sighting is left to compare with'}."
    if not signs or any(each.seen < each.needed for each in signs.values()):
        return live, None, refusal(f"{why} {summary} Close again later.{NO_WAY}", unknown=True)
    now, count = datetime.now(UTC), sum(each.seen for each in signs.values())
    if not live.proven:
        shown = "No new process is needed: the agents' traffic shows the change."
        live = replace(live, summary=shown, proven=True, took_effect_at=since)
    tally = Tally(result=Presence.ABSENT, summary=f"absent in {count:,}", tries=count, absent=count)
    watched = Rerun(at=now, summary=f"{why} The traffic stands in.", originals=(), tally=tally)
    return live, watched, Verification(at=now, summary=summary, proven=True)


def _signs_by_agent(
    log: Log, signal: Signal, seen: Sightings, since: datetime
) -> Iterator[tuple[str, _Signs]]:
    for agent in seen.agents:
        for last in islice(sightings(log, replace(signal, agent=agent), Order.NEWEST), 1):
            if finding := finding_of(last, signal):
                later = _turns(log, Query(agent=agent, since=since))
                yield agent, _signs(log, last, finding, later)


def _signs(log: Log, last: Entry, finding: Finding, later: list[Entry]) -> _Signs:
    if finding.circle:
        length = min(finding.circle.turns, TRIES)
        earlier = _turns(log, Query(agent=last.agent, until=last.started_at + INSTANT))
        stuck = {each.conversation for each in earlier if any(f.circle for f in each.findings)}
        rate = Rate(seen=len(stuck), of=len(_lasting(earlier, length) | stuck), among="")
        clean = _lasting(later, length) - stuck
        return _Signs(len(clean), tries_needed(rate), f"conversations of {length} turns or more")
    if finding.kind == "tool-vanished":
        requests = (read(log, entry).request for entry in later[:TRIES])
        offered = ([tool.name for tool in each.tools] for each in requests if each)
        gone = finding.signature.removesuffix("...").split(", ")  # the last may be cut short
        back = sum(
            set(gone[:-1]) <= set(names)
            and any(_is_named(name, gone[-1], finding) for name in names)
            for names in offered
        )
        return _Signs(back, TRIES, "requests in a row that offer the tool")
    replies = (read(log, entry).reply for entry in later[:_LATEST_REPLIES])
    thought = sum(any(c.reasoning.strip() for c in reply.choices) for reply in replies if reply)
    return _Signs(thought, TRIES, "replies with reasoning")


def _is_named(name: str, listed: str, finding: Finding) -> bool:
    return name.startswith(listed) if finding.signature.endswith("...") else name == listed


def _turns(log: Log, query: Query) -> list[Entry]:
    """The newest first. A title or a summary has no tools, and says nothing of these signals."""
    return [
        entry
        for entry in log.page(query, Order.NEWEST, _SAMPLE).exchanges
        if entry.conversation and entry.outcome in (Outcome.OK, Outcome.WRONG)
        if entry.turn_kind in (None, TurnKind.CHAT, TurnKind.SUBAGENT)
    ]


def _lasting(entries: list[Entry], turns: int) -> set[str | None]:
    lengths = Counter(entry.conversation for entry in entries)
    return {name for name, length in lengths.items() if length >= turns}
