"""`dgxlens trace`: a conversation turn by turn, or the turns that had a memory in context.

For each turn it prints what came into the context (`+`), left it (`-`) or
changed (`~`), the memories in it, the reasoning, the reply, each call with its
result, and the findings. Filters choose which turns are printed.

`--memory` lists the turns of any agent that had or wrote a memory with this
text. A write is seen where the model asks for it, so what a plugin sends
straight to its own service has no writer here.

Memories are found by patterns when you ask, so a new pattern applies to the
whole log. Add your own in a TOML file:

    [[memory]]
    name = "notes"
    start = '<notes>'
    end = '</notes>'

    [[memory]]
    name = "crm"
    tool = 'crm_recall'
    keys = ["fact"]

`start`, `end`, `item`, `skip`, `only_if` and `tool` are Python regular
expressions, in which `^` and `$` match at each line.

- `name` is shown with each memory. A built-in pattern's name replaces that
  pattern, and `defaults = false` at the top of the file turns them all off.
- `start` and `end` enclose a block of memories, by default the whole message.
- `item` matches one memory in a block, by default each line.
- `roles` lists the messages to look in, by default `system`, `developer` and
  `user`. `tool` looks in that tool's results instead.
- `keys` limits a block of JSON to the strings under those keys.
- `skip` is taken out of a block first, and `only_if` is what the message must
  hold to be read.
- `writes = true` finds what a reply writes, in the arguments of `tool` or else
  in its text.
"""

import argparse
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from dgxlens.cli import flags, sources
from dgxlens.cli.answers import PAGE, Answer
from dgxlens.client import SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.inputs import read_text
from dgxlens.records import Api, Entry, Exchange, Query
from dgxlens.store.ids import split_id
from dgxlens.store.reading import read as read
from dgxlens.text import storyline
from dgxlens.text.table import Table
from dgxlens.text.terminal import BOLD, as_json, clock, counted, line, note, paint, say, span
from dgxlens.text.transcript import field, shortened
from dgxlens.trace import Context, Contexts, Memory, MemoryFinder, memory_patterns, turns_of

_CONVERSATION = re.compile(r"[0-9a-f]{12}")

# What no client escapes or respaces, so that the log's own search cannot miss it.
_SURE_TO_STAND = re.compile(r"[A-Za-z0-9]+")
_IN_EVERY_REQUEST = "{"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("id", nargs="?", metavar="ID", help="a conversation, or any exchange of it")
    what.add_argument(
        "--memory",
        type=flags.given_text,
        metavar="TEXT",
        help="list the turns, of any agent, that had or wrote a memory with this text",
    )
    parser.add_argument(
        "--memory-patterns",
        type=Path,
        default=os.environ.get("DGXLENS_MEMORY_PATTERNS") or None,
        metavar="FILE",
        help="how to find memories beside those of known clients (or $DGXLENS_MEMORY_PATTERNS)",
    )
    parser.add_argument("--full", action="store_true", help="whole texts, and every memory")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_arguments(parser, grep=False)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    query, finder = flags.query_of(args), _finder(args.memory_patterns)
    with sources.opened(args) as fleet:
        if args.memory is None:
            _trace(Fleet(fleet.sidecars), query, finder, args)
        else:
            _recall(Fleet(fleet.sidecars), query, finder, args)
        return fleet.exit_status


def _trace(fleet: Fleet, query: Query, finder: MemoryFinder, args: argparse.Namespace) -> None:
    zone, name = flags.zone_of(args), args.id.strip().lower()
    if split_id(name):
        sidecar, exchange = fleet.find_exchange(name)
        fleet, conversation = Fleet([sidecar]), exchange.conversation
        if conversation is None:
            raise UserError(f"{name} has no messages in the log. `dgxlens show {name}` says why.")
    elif _CONVERSATION.fullmatch(name):
        conversation = name
    else:
        raise UserError(f"{args.id!r} is not an id. `dgxlens log` lists them, as 3f9a1c2be4d0-17.")
    turns = turns_of(_exchanges(Answer(fleet, Query(conversation=conversation), zone)), finder)
    if not turns:
        raise UserError(f"the log has no conversation {name}. `dgxlens show ID` names one.")
    # Filters choose what is shown. Each turn is still compared with the one that it continues.
    chosen = Answer(fleet, replace(query, conversation=conversation), zone)
    ids = {entry.id for _, entry in chosen.oldest_first()}
    shown = [turn for turn in turns if turn.id in ids]
    if not shown:
        note("no turn of this conversation matches")
    rows = storyline.rows(shown, len(turns), zone, full=args.full)
    for row in map(as_json, shown) if args.format == "json" else rows:
        say(row)
    Answer(fleet, Query(since=turns[0].started_at), zone).say_what_it_covers()


def _exchanges(answer: Answer) -> Iterator[Exchange]:
    return (read(sidecar, entry) for sidecar, entry in answer.oldest_first())


def _finder(file: Path | None) -> MemoryFinder:
    if file is None:
        return MemoryFinder(memory_patterns())
    try:
        return MemoryFinder(memory_patterns(read_text(file)))
    except UserError as error:
        raise UserError(f"cannot use the memory patterns in {file}: {error}") from None


class Sighting(Entry, kw_only=True):
    memories: list[Memory]
    memories_written: list[Memory]


class _AgentTotal(Struct):
    since: datetime
    until: datetime
    turns: int = 0
    conversations: set[str | None] = set()


def _recall(fleet: Fleet, query: Query, finder: MemoryFinder, args: argparse.Namespace) -> None:
    if not args.memory.strip():
        raise UserError("--memory is blank. Give a few words of the memory.")
    zone = flags.zone_of(args)
    search = _Search(fleet, query, finder, args.memory, zone)
    found = search.sightings()
    if args.format == "json":
        for sighting in found:
            say(as_json(sighting))
    else:
        _print(found, zone, hosts=fleet.several, full=args.full)
    search.say_what_it_covers()


class _Search:
    """The log finds the exchanges that hold one word of the text. Only those are read."""

    def __init__(
        self, fleet: Fleet, query: Query, finder: MemoryFinder, text: str, zone: tzinfo | None
    ) -> None:
        self._query, self._finder, self._text = query, finder, text
        word = max(_SURE_TO_STAND.findall(text), key=len, default=_IN_EVERY_REQUEST)
        self._candidates = Answer(fleet, replace(query, grep=word), zone)
        self._found = self._elsewhere = 0

    def sightings(self) -> Iterator[Sighting]:
        followed: set[tuple[str, str]] = set()
        for sidecar, entry in self._candidates.oldest_first():
            if (sidecar.name, entry.conversation) in followed or entry.conversation is None:
                continue
            exchange = read(sidecar, entry)
            if exchange.request and exchange.request.api is Api.RESPONSES:
                followed.add((sidecar.name, entry.conversation))
                yield from self._in_conversation(sidecar, entry.conversation)
            else:
                yield from self._in_turn(entry, Contexts().add(exchange))

    def say_what_it_covers(self) -> None:
        if not self._found:
            note("no turn had such a memory in context")
        if self._elsewhere:
            note(
                f"{counted(self._elsewhere, 'other turn')} had this text in context, but not as a"
                " memory. `dgxlens log --grep` lists them, and --memory-patterns adds formats."
            )
        self._candidates.say_what_it_covers()

    def _in_conversation(self, sidecar: SidecarClient, conversation: str) -> Iterator[Sighting]:
        """Where the server keeps the history, a memory stays without being sent again."""
        chosen = Answer(Fleet([sidecar]), replace(self._query, conversation=conversation), None)
        ids, contexts = {entry.id for _, entry in chosen.oldest_first()}, Contexts()
        for _, entry in Answer(
            Fleet([sidecar]), Query(conversation=conversation), None
        ).oldest_first():
            context = contexts.add(read(sidecar, entry))
            if entry.id in ids:
                yield from self._in_turn(entry, context)

    def _in_turn(self, entry: Entry, context: Context) -> Iterator[Sighting]:
        known = self._finder.memories_in(context.messages)
        had, wrote = (
            [memory for memory in memories if memory.mentions(self._text)]
            for memories in (known, self._finder.written_by(context.reply, known))
        )
        if had or wrote:
            self._found += 1
            yield Sighting(**asdict(entry), memories=had, memories_written=wrote)
        elif any(self._text.casefold() in each.content.casefold() for each in context.messages):
            self._elsewhere += 1


def _print(found: Iterator[Sighting], zone: tzinfo | None, *, hosts: bool, full: bool) -> None:
    sample = list(islice(found, PAGE))
    table = Table(sample, zone, hosts=hosts)
    agents: dict[str, _AgentTotal] = {}
    memories: Counter[Memory] = Counter()
    writers: defaultdict[str, list[str]] = defaultdict(list)  # by a memory's text
    for sighting in chain(sample, found):
        table.print(sighting)
        at = sighting.started_at
        total = agents.setdefault(sighting.agent, _AgentTotal(at, at))
        total.turns, total.until = total.turns + 1, max(total.until, at)
        total.conversations.add(sighting.conversation)
        memories.update(sighting.memories)
        for memory in sighting.memories_written:
            writers[memory.text].append(f"{sighting.agent} in {sighting.id}, {clock(at, zone)}")
            memories[memory] += 0
    recalled = {memory.text for memory in +memories}
    for memory, turns in memories.most_common():
        if not turns and memory.text in recalled:
            continue
        say(f"\n{paint('Memory', BOLD)} in {counted(turns, 'turn')}")
        written = writers.get(memory.text) or ["no turn that this search covers"]
        for row in (
            *field("text", memory.text if full else shortened(memory.text)),
            *field("found by", memory.source),
            *field("written by", "\n".join(map(line, written))),
        ):
            say(row)
    if agents:
        say(f"\n{paint('Agents', BOLD)}")
    for agent, total in agents.items():
        where = (
            f"{counted(total.turns, 'turn')} in {counted(len(total.conversations), 'conversation')}"
        )
        say(f"  {line(agent)}: {where}, {span(total.since, total.until, zone)}")
