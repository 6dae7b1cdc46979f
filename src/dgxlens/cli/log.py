"""`dgxlens log`: list exchanges, follow them, or check the store.

It lists the latest exchanges, the oldest of them first, and ends on standard
error with the window that the log really covers and the gaps in it. `--check`
exits 1 if it finds damage, which the recorder then repairs.
`dgxlens manual findings` explains the outcomes and the kinds of finding.

The client is the name of the API key, or else the address. The agent is named
by the first of these rules that gives a name, and `agent_rule` says which:

- `header`: the header `X-Dgxlens-Agent`.
- `path`: a base URL that ends in `/agent/NAME/v1`.
- `known-client`: an OpenClaw agent's id, `claude-code` or `codex`. Other known
  programs give their own name, but only after the next two rules.
- `user`: the request's `user` or `metadata.user_id`.
- `key`: the third column of the keys file.
- `system-prompt`: a fingerprint of the prompt, without its dates, ids and
  memories. Agents whose prompts are mostly the same come out as one, so name
  those by the header or the path.
- `client`: the client.

A conversation is named by a known client's session, an `X-Session-Id` header,
or the `conversation` or `previous_response_id` of the Responses API. Otherwise
a request belongs to the exchange whose messages and reply it repeats.

Chat completions, completions, Responses, Anthropic's Messages and Gemini's
`generateContent` are decoded, streamed or not. Other routes are only stored.
Where a stream reports no usage, its tokens are estimated and `usage.estimated`
is set.

`--grep` finds a phrase in any case, across line breaks and a stream's chunks,
and inside JSON's escapes. A request repeats its history, so text from one turn
also matches the later ones. A phrase of less than about eight letters is slow
to find, so give it a window too.
"""

import argparse
import sys
from collections import deque
from collections.abc import Callable
from itertools import chain, islice

from msgspec.structs import replace

from dgxlens.cli import flags, sources
from dgxlens.cli.answers import PAGE, Answer
from dgxlens.client import SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.operations.findings import refuse_an_unknown_kind
from dgxlens.operations.storage import CheckRequest, check_store
from dgxlens.records import Entry, Query
from dgxlens.records.own import is_own
from dgxlens.text.table import Table
from dgxlens.text.terminal import as_json, counted, line, note, say

DEFAULT_LIMIT = 100
_REMEMBERED = 10_000  # ids, so that following repeats nothing that was recorded during the listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        "--limit",
        type=int,
        default=DEFAULT_LIMIT,
        metavar="N",
        help="list the latest N; 0 is all (default: %(default)s)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("-f", "--follow", action="store_true", help="go on as exchanges end")
    mode.add_argument("--check", action="store_true", help="verify every body against its hash")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_arguments(parser, hide_own=True)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    query = flags.query_of(args)
    if not 0 <= args.limit <= sys.maxsize // 2:
        raise UserError("--limit must be a number of exchanges, or 0 for all of them.")
    if args.check and query != Query():
        raise UserError("--check verifies the whole log. Leave the filters out.")
    with sources.opened(args) as fleet:
        if args.check:
            sound = [good for _, good in fleet.each(lambda sidecar: _check(sidecar, args.format))]
            return fleet.exit_status or int(not all(sound))
        _list(fleet, query, args)
        return fleet.exit_status


def _list(fleet: Fleet, query: Query, args: argparse.Namespace) -> None:
    answer = Answer(fleet, query, flags.zone_of(args))
    follower = answer.follower() if args.follow else iter(())
    size = PAGE if query.grep else min(args.limit + 1, PAGE)  # a search is counted to its end
    found, older, count = answer.oldest_first(), answer.newest_first(size), 0
    if args.limit:
        found = reversed(list(islice(older, args.limit)))
    sample = list(islice(found, PAGE))
    show = _printer(sample, args, hosts=fleet.several)
    listed: deque[str] = deque(maxlen=_REMEMBERED)
    for sidecar, entry in chain(sample, found):
        show(sidecar, entry)
        count += 1
        if not entry.open:  # an open one comes again when it ends
            listed.append(entry.id)
    if args.limit and next(older, None):
        note(f"these are the latest {args.limit:,}; --limit 0 lists all")
        count += 1 + (sum(1 for _ in older) if query.grep else 0)
    if query.grep and count:
        note(f"the text is in {counted(count, 'exchange')}")
    if not query.agent and 2 * sum(is_own(entry.agent) for _, entry in sample) > len(sample):
        note("most of these are dgxlens's own probes and replays; --hide-own leaves them out")
    if not sample:
        refuse_an_unknown_kind(query)  # or a typo in a script would look like health
        note("no exchange matches")
    answer.say_what_it_covers()
    already = set(listed)
    for sidecar, entry in follower:
        if entry.id not in already:
            show(sidecar, entry)
            sys.stdout.flush()


def _printer(
    sample: list[tuple[SidecarClient, Entry]], args: argparse.Namespace, *, hosts: bool
) -> Callable[[SidecarClient, Entry], None]:
    if args.format == "json":
        return lambda _, entry: say(as_json(entry))

    def placed(sidecar: SidecarClient, entry: Entry) -> Entry:
        """The log's name tells two servers of one host apart, and is what --host takes."""
        return replace(entry, host=sidecar.name)

    table = Table([placed(*each) for each in sample], flags.zone_of(args), hosts=hosts)
    return lambda sidecar, entry: table.print(placed(sidecar, entry))


def _check(sidecar: SidecarClient, output: str) -> bool:
    parts = [sidecar.call(check_store, CheckRequest())]
    while parts[-1].next:
        parts.append(sidecar.call(check_store, CheckRequest(parts[-1].next)))
    total = sum(part.exchanges for part in parts)
    damage = [each for part in parts for each in part.damage]
    if output == "json":
        say(as_json({"log": sidecar.name, "exchanges": total, "damage": damage}))
    else:
        for each in damage:
            say(line(f"{each.id or 'the file'} is damaged: {each.problem}"))
        verdict = counted(len(damage), "fault") if damage else "every body matches its hash"
        say(line(f"{sidecar.name}: {counted(total, 'exchange')} checked, {verdict}"))
    return not damage
