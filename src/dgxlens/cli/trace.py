"""`dgxlens trace`: a conversation turn by turn, or the turns that had a memory in context."""

import argparse
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dgxlens.cli.reading import filters, recall, sources, storyline
from dgxlens.cli.reading.answers import Answer
from dgxlens.cli.reading.sources import Source
from dgxlens.cli.reading.terminal import as_json, note, say
from dgxlens.errors import UserError
from dgxlens.records import Exchange, Query
from dgxlens.store.ids import split_id
from dgxlens.trace import MemoryFinder, memory_patterns, turns_of

_CONVERSATION = re.compile(r"[0-9a-f]{12}")
_LARGEST_PATTERNS = 2**20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("id", nargs="?", metavar="ID", help="a conversation, or any exchange of it")
    what.add_argument(
        "--memory",
        type=filters.given_text,
        metavar="TEXT",
        help="list the turns, of any agent, that had a memory with this text in context",
    )
    parser.add_argument(
        "--memory-patterns",
        type=Path,
        default=os.environ.get("DGXLENS_MEMORY_PATTERNS") or None,
        metavar="FILE",
        help="how to find memories beside OpenClaw's and Mem0's (or $DGXLENS_MEMORY_PATTERNS)",
    )
    parser.add_argument("--full", action="store_true", help="whole texts, and every memory")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    filters.add_arguments(parser, grep=False)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    query, finder = filters.query_of(args), _finder(args.memory_patterns)
    with sources.opened(args) as opened:
        if args.memory is None:
            _trace(opened.logs, query, finder, args)
        else:
            recall.report(opened.logs, query, finder, args)
        return opened.exit_status


def _trace(
    logs: list[Source], query: Query, finder: MemoryFinder, args: argparse.Namespace
) -> None:
    zone, name = filters.zone_of(args), args.id.strip().lower()
    if split_id(name):
        log, exchange = sources.find_exchange(logs, name)
        logs, conversation = [log], exchange.conversation
        if conversation is None:
            raise UserError(f"{name} has no messages in the log. `dgxlens show {name}` says why.")
    elif _CONVERSATION.fullmatch(name):
        conversation = name
    else:
        raise UserError(f"{args.id!r} is not an id. `dgxlens log` lists them, as 3f9a1c2be4d0-17.")
    turns = turns_of(_exchanges(Answer(logs, Query(conversation=conversation), zone)), finder)
    if not turns:
        raise UserError(f"the log has no conversation {name}. `dgxlens show ID` names one.")
    # Filters choose what is shown. Each turn is still compared with the one that it continues.
    chosen = Answer(logs, replace(query, conversation=conversation), zone)
    ids = {entry.id for _, entry in chosen.oldest_first()}
    shown = [turn for turn in turns if turn.id in ids]
    if not shown:
        note("no turn of this conversation matches")
    rows = storyline.rows(shown, len(turns), zone, full=args.full)
    for row in map(as_json, shown) if args.format == "json" else rows:
        say(row)
    Answer(logs, Query(since=turns[0].started_at), zone).say_what_it_covers()


def _exchanges(answer: Answer) -> Iterator[Exchange]:
    return (recall.read(log, entry) for log, entry in answer.oldest_first())


def _finder(file: Path | None) -> MemoryFinder:
    if file is None:
        return MemoryFinder(memory_patterns())
    try:
        with file.open("rb") as opened:
            written = opened.read(_LARGEST_PATTERNS + 1)
        if len(written) > _LARGEST_PATTERNS:
            raise UserError("it is larger than 1 MiB.")
        encoding = "utf-16" if written.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        return MemoryFinder(memory_patterns(written.decode(encoding)))
    except (OSError, UnicodeError, UserError) as error:
        raise UserError(f"cannot use the memory patterns in {file}: {error}") from None
