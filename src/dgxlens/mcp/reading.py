"""The tools that only look."""

from collections.abc import Iterator
from datetime import UTC
from itertools import islice
from typing import Annotated

from msgspec import Meta

from dgxlens.client import SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.client.storyline import Storyline
from dgxlens.errors import NotFound
from dgxlens.mcp.answers import Answer
from dgxlens.mcp.tools import ExchangeId, Paged, Time, moment, tool
from dgxlens.operations import conversations, exchanges, findings, incidents
from dgxlens.operations.dispatch import ById, Nothing, Right
from dgxlens.operations.health import get_health
from dgxlens.operations.lint import LintRequest, lint_text
from dgxlens.operations.server import get_rights
from dgxlens.operations.speed import LoadsRequest, get_circumstances, list_loads
from dgxlens.records import Outcome, Pattern, Query
from dgxlens.records.finding import CACHE_MISSED
from dgxlens.records.health import HEADLINES
from dgxlens.records.phrases import clock, counted, took, verdict
from dgxlens.store import Order
from dgxlens.store.ids import split_id
from dgxlens.text import incidents as incident_text
from dgxlens.text import loads as load_text
from dgxlens.text import storyline
from dgxlens.text.coverage import coverage_rows
from dgxlens.text.table import what_of
from dgxlens.text.terminal import block, line
from dgxlens.text.transcript import explanation, time_spent, transcript

_ENTRIES = 15  # of a search, on one call
_TURNS = 5


@tool(get_health)
def health(sidecar: SidecarClient, asked: Paged) -> Answer:
    """Is anything wrong now? Alerts, faults with their causes, and what could not be checked."""
    found = sidecar.call(get_health, Nothing())
    lately = sidecar.call(findings.list_patterns, Query(since=moment("24h"))).patterns
    patterns = [each for each in lately if not each.finding.is_advice]
    rows = [f"{HEADLINES[found.state]}."]
    rows += [line(f"Wrong: {each}") for each in found.troubles]
    rows += [line(f"Not sure: {each}") for each in found.doubts]
    rows += _patterns(patterns)
    if not patterns:
        return Answer(rows, "`search` lists the exchanges, and `top` the agents.")
    step = f'`exchange` with id="{patterns[0].example}" shows the first of these.'
    return Answer(rows, _for_a_reader(sidecar, step))


class _Search(Paged, kw_only=True):
    text: Annotated[str, Meta(description="a phrase in the request or the reply")] = ""
    agent: str = ""
    finding: Annotated[str, Meta(description="a kind of finding, or `any`")] = ""
    outcome: Outcome | None = None
    since: Time = "24h"
    until: Time = ""
    skip: Annotated[int, Meta(ge=0, le=10_000)] = 0


@tool(exchanges.list_exchanges)
def search(sidecar: SidecarClient, asked: _Search) -> Answer:
    """List exchanges (a request and its reply), the newest first."""
    query = Query(
        since=moment(asked.since),
        until=moment(asked.until),
        agent=asked.agent or None,
        finding=asked.finding or None,
        outcome=asked.outcome,
        grep=asked.text or None,
        hide_own=not asked.agent,
    )
    findings.refuse_an_unknown_kind(query)
    fleet, end = Fleet([sidecar]), asked.skip + _ENTRIES
    every = fleet.entries(query, Order.NEWEST, min(end + 1, exchanges.LARGEST_PAGE))
    found = [entry for _, entry in islice(every, asked.skip, end + 1)]
    rows = [
        f"{each.id}  {each.started_at:%m-%d %H:%M:%S}  {line(each.agent[:60])}  {verdict(each)}"
        f"  {took(each.duration_ms)}  {what_of(each)}"
        for each in found[:_ENTRIES]
    ] or ["No exchange matches."]
    if fleet.unsearched:
        rows.append(f"{counted(fleet.unsearched, 'exchange')} could not be searched in full.")
    rows += coverage_rows(sidecar.coverage(query.since, query.until), query, UTC)
    older = f" For older ones, call again with skip={end}." * (len(found) > _ENTRIES)
    return Answer(rows, _for_a_reader(sidecar, "`exchange` shows one.") + older if found else "")


class _OneExchange(Paged, kw_only=True):
    id: ExchangeId
    full: Annotated[bool, Meta(description="the whole history, not only its end")] = False


@tool(exchanges.get_exchange)
def exchange(sidecar: SidecarClient, asked: _OneExchange) -> Answer:
    """One exchange: its findings, the end of its history, and the reply."""
    found = sidecar.exchange(asked.id)
    step = "`trace` shows the turns before it."
    if found.findings:
        step += " `replay` shows whether the fault repeats, and `work_incident` opens an incident."
    return Answer(transcript(found, None, UTC, full=asked.full), step)


class _Trace(Paged, kw_only=True):
    id: Annotated[str, Meta(description="an exchange's id, or a conversation's")]
    last_turn: Annotated[int, Meta(ge=0, description="by default that exchange, or the end")] = 0


@tool(conversations.list_turns)
def trace(sidecar: SidecarClient, asked: _Trace) -> Answer:
    """Five turns of a conversation: what the model saw, thought and did."""
    name = asked.id.strip().lower()
    conversation = sidecar.exchange(name).conversation if split_id(name) else name
    story = Storyline(sidecar, conversation or "-")
    if not (total := len(story.stops)):
        raise NotFound("the log has no such conversation. An exchange names its own.")
    stop = min(asked.last_turn or story.numbers.get(name, total), total)
    start = max(0, stop - _TURNS)
    earlier = f"for the turns before these, call again with last_turn={start}." * bool(start)
    return Answer(storyline.rows(story.turns(start, stop), total, UTC, full=False), earlier)


class _Slow(Paged, kw_only=True):
    id: ExchangeId


@tool(get_circumstances)
def why_slow(sidecar: SidecarClient, asked: _Slow) -> Answer:
    """Where one exchange's time went, and the line of its prompt that lost the prefix cache."""
    found = sidecar.exchange(asked.id)
    if found.timing is None:
        return Answer([f"It took {took(found.duration_ms)}. The log does not say on what."])
    circumstances = sidecar.call(get_circumstances, ById(found.id))
    rows = [*time_spent(found.timing, found.cache, circumstances)]
    rows += (row for each in found.findings if each.is_advice for row in explanation(each, UTC))
    return Answer(rows, "`top` shows what such losses cost each agent.")


class _Top(Paged, kw_only=True):
    since: Time = "24h"


@tool(list_loads)
def top(sidecar: SidecarClient, asked: _Top) -> Answer:
    """Each agent's requests, tokens, waits, lost time and cost, and advice on what is slow."""
    window = Query(since=moment(asked.since), finding=CACHE_MISSED)
    loads = sidecar.call(list_loads, LoadsRequest(window.since)).loads
    advice = sidecar.call(findings.list_patterns, window).patterns
    rows = [*load_text.table(loads), *load_text.KEY] if loads else ["No agent has called."]
    rows += _patterns(advice)
    rows += coverage_rows(sidecar.coverage(window.since, None), window, UTC)
    step = f'`why_slow` with id="{advice[0].example}" shows one.' if advice else ""
    return Answer(rows, step and _for_a_reader(sidecar, step))


class _Lint(Paged, kw_only=True):
    text: Annotated[str, Meta(description="the file's content, not its path")]
    name: Annotated[str, Meta(description="such as Makefile or serve.py, with no folder")] = ""
    vllm_version: str = ""


@tool(lint_text)
def lint(sidecar: SidecarClient, asked: _Lint) -> Answer:
    """Check the text of a vLLM command, script, Compose file or client config for faults."""
    request = LintRequest(asked.text, asked.vllm_version or None, asked.name or None)
    linted = sidecar.call(lint_text, request)
    step = "" if linted.passes else "make the fix, and `lint` the new text."
    return Answer(block(linted.report).splitlines(), step)


class _Incidents(Paged, kw_only=True):
    id: Annotated[str, Meta(description="one incident, in place of the list")] = ""


@tool(incidents.list_incidents)
def read_incidents(sidecar: SidecarClient, asked: _Incidents) -> Answer:
    """List the incidents, or show one with its steps."""
    if asked.id:
        found = sidecar.call(incidents.get_incident, ById(asked.id))
        return Answer(incident_text.whole(found, UTC))
    listed = sidecar.call(incidents.list_incidents, Nothing())
    rows = incident_text.table(listed.incidents, UTC) if listed.incidents else ["There is none."]
    return Answer([*rows, *map(line, listed.unread)])


def _for_a_reader(sidecar: SidecarClient, step: str) -> str:
    may_read = Right.READ in sidecar.call(get_rights, Nothing()).rights
    return step if may_read else "tell a person, as your token cannot read the exchanges."


def _patterns(patterns: list[Pattern]) -> Iterator[str]:
    for each in patterns:
        last = clock(each.last_seen, UTC)
        counts = f"{counted(each.count, 'time')} ({each.trend}), last at {last}"
        yield line(f"{each.kind}, {counts}, as in {each.example}, for {', '.join(each.agents)}")
        yield from explanation(each.finding, UTC)
