"""`dgxlens replay`: send stored requests again, and see whether their findings are still there.

It judges each reply with the detectors, and never runs a tool. The body is the
client's own bytes unless you change a field, and the client's key is never
sent. A request is refused if it was not stored whole, or offers a tool that the
server would run itself. Replays go as the agent `dgxlens-replay`, and stay out
of alerts, patterns and the budget.

- `present`: the reply has the finding.
- `replaced`: it lacks the finding, and has a new fault.
- `absent`: it is whole and sound, and lacks the finding.
- `unjudged`: it cannot show the finding, which needs a history or the server's
  flags, or the token limit ended it.
- `error`: there was no good reply.

The exit status is 1 if any reply was `present` or `replaced`, 0 if every reply
was `absent`, and otherwise 2.

Clean replies can be luck, so the command gives that chance, from the rate at
which the agent met the fault. To bring it under 5% takes 2 clean replies for a
fault that showed in 5 of 5, and 349 for one that showed in 1 of 100.

`--minimize` drops messages, tools and fields while the same finding shows, and
prints the rest as a `curl` command. What looks like a credential is replaced by
`REDACTED`, but read the result before you publish it.

`--pin` has every deploy to that host run the replay, and fail while the finding
is there. Retention keeps a pinned exchange; if it is erased, the pin says that
it cannot run.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from dgxlens.calling import TIMEOUT_SECONDS, ModelEndpoint, api_key
from dgxlens.cli import flags, sources
from dgxlens.cli.answers import Answer
from dgxlens.client import SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.detect import KINDS
from dgxlens.errors import NotFound, UserError
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.findings import refuse_an_unknown_kind
from dgxlens.operations.replays import (
    UnpinRequest,
    add_pin,
    announce_replay,
    list_pins,
    remove_pin,
    replay_exchange,
)
from dgxlens.records import Entry, Query
from dgxlens.records.own import is_own
from dgxlens.records.replay import (
    BUDGET,
    LARGEST_BUDGET,
    LONGEST_TIMEOUT,
    MOST_TRIES,
    TRIES,
    Notice,
    PinRequest,
    Presence,
    Replay,
    ReplayRequest,
)
from dgxlens.replay.pins import pin_name, require_room
from dgxlens.replay.replaying import OWN_SERVER, Sender, replay
from dgxlens.replay.stored import StoredRequest
from dgxlens.store.ids import split_id
from dgxlens.store.selection import ANY_FINDING
from dgxlens.text import replays
from dgxlens.text.replays import pin_rows
from dgxlens.text.terminal import as_json, counted, note, say

LIMIT = 20

_FOUND = (Presence.PRESENT, Presence.REPLACED)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "id",
        nargs="?",
        metavar="ID",
        help="an exchange, a pattern or a kind of finding; or choose by the filters",
    )
    add(
        "--against",
        action="append",
        metavar="URL",
        help=f"the server; twice to compare two. The default, `{OWN_SERVER}`, is the log's own",
    )
    add(
        "--key-file",
        action="append",
        type=Path,
        metavar="FILE",
        help="the server's API key (or $DGXLENS_API_KEY); twice for two servers",
    )
    add(
        "-n",
        "--tries",
        type=flags.number_from(1, MOST_TRIES),
        default=TRIES,
        metavar="N",
        help=f"how often to send each ({TRIES})",
    )
    add(
        "--timeout",
        type=flags.number_from(1, LONGEST_TIMEOUT),
        metavar="SECONDS",
        help=f"for one reply ({TIMEOUT_SECONDS:.0f}, or twice the original's time)",
    )
    add(
        "--limit",
        type=flags.number_from(1, 100_000),
        default=LIMIT,
        metavar="N",
        help=f"of a pattern or a window, the latest N exchanges ({LIMIT})",
    )
    add("--format", choices=("text", "json"), default="text")
    flags.add_change_arguments(parser, "change the request")
    add = parser.add_argument_group("cut it down, and keep it").add_argument
    add("--minimize", action="store_true", help="find the least request that shows the finding")
    add(
        "--budget",
        type=flags.number_from(2, LARGEST_BUDGET),
        default=BUDGET,
        metavar="N",
        help=f"the most calls that this may take ({BUDGET})",
    )
    add(
        "-o", "--output", type=Path, metavar="FILE", help="write its curl command and versions here"
    )
    add("--pin", metavar="NAME", help="have `verify` run this replay at every deploy")
    add("--unpin", metavar="NAME", help="remove a pin")
    add("--pins", action="store_true", help="list the pins")
    flags.add_arguments(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.pins or args.unpin:
        if args.id or args.pin:
            raise UserError("--pins and --unpin replay nothing. Give them alone.")
        with sources.opened(args) as fleet:
            as_text = args.format == "text"
            return _unpin(fleet, args.unpin) if args.unpin else _print_pins(fleet, as_text=as_text)
    query, targets = _query_of(args), _targets_of(args)
    _refuse_odd_flags(args, query, len(targets))
    with sources.opened(args) as fleet:
        if query is None:
            sidecar, exchange = fleet.find_exchange(args.id)
            if args.pin:
                _refuse_a_clash(sidecar, args.pin, exchange.id)
            done = _replay_each(args, sidecar, exchange, flags.query_of(args), targets)
            _keep(args, sidecar, done[0])
            return _exit_status(done, missed=0)
        chosen, missed = _choose(fleet, query, args)
        every = [_replay_each(args, sidecar, entry, query, targets) for sidecar, entry in chosen]
        for of_one_server in zip(*every, strict=True):
            counts = Counter(each.result for each in of_one_server)
            results = ", ".join(f"{count:,} {result}" for result, count in counts.items())
            note(f"{counted(len(every), 'exchange')} against {of_one_server[0].against}: {results}")
        return _exit_status([each for done in every for each in done], missed + len(fleet.failures))


def _query_of(args: argparse.Namespace) -> Query | None:
    """None for a single exchange."""
    query = flags.query_of(args)
    refuse_an_unknown_kind(query)
    if args.id is not None and split_id(args.id):
        if replace(query, finding=None) != Query():
            raise UserError("an id names one exchange. Leave the filters out, or the id.")
        return None
    if args.id is not None:
        name = flags.kind_named(args.id.strip())
        query = replace(query, finding=name) if name in KINDS else replace(query, pattern=name)
    if query == Query():
        raise UserError("say what to replay: an id, a pattern, or a window such as --since 1h.")
    return query


def _targets_of(args: argparse.Namespace) -> list[tuple[ModelEndpoint | None, str | None]]:
    """Each server with its key. None is the sidecar's own."""
    urls, files = args.against or [OWN_SERVER], args.key_file or [None]
    if len(urls) > 2 or len(files) not in (1, len(urls)):
        raise UserError("give one or two servers, and one --key-file for both or one for each.")
    keys = [api_key(file) for file in files * (len(urls) // len(files))]
    if len(urls) > len(files) and OWN_SERVER in urls:  # it has a key of its own
        keys[urls.index(OWN_SERVER)] = None
    return [
        (None if url == OWN_SERVER else ModelEndpoint.at(url, key=key), key)
        for url, key in zip(urls, keys, strict=True)
    ]


def _refuse_odd_flags(args: argparse.Namespace, query: Query | None, servers: int) -> None:
    if args.output and not args.minimize:
        raise UserError("--output is for the result of --minimize. Add that.")
    if args.output and (args.output.is_dir() or not args.output.parent.is_dir()):
        raise UserError(f"--output {args.output} must be a file in a folder that exists.")
    if (args.minimize or args.pin is not None) and (query or servers > 1):
        raise UserError("--minimize and --pin take one exchange's id, and one server.")
    if args.pin is not None:
        pin_name(args.pin)


def _choose(
    fleet: Fleet, query: Query, args: argparse.Namespace
) -> tuple[list[tuple[SidecarClient, Entry]], int]:
    """The latest that can be sent, the oldest first; and how many findings cannot be checked."""
    missed = 0
    answer = Answer(fleet, query, flags.zone_of(args))

    def replayable() -> Iterator[tuple[SidecarClient, Entry]]:
        nonlocal missed
        for sidecar, entry in answer.newest_first():
            if entry.method != "POST" or (is_own(entry.agent) and not query.agent):
                continue
            try:
                StoredRequest.read(sidecar, entry.id, args.changes)
                yield sidecar, entry
            except UserError as error:
                missed += any(not each.is_advice for each in entry.findings)
                note(f"skipped {entry.id}: {str(error).removeprefix(f'{entry.id} ')}")

    chosen = list(islice(replayable(), args.limit + 1))
    answer.say_what_it_covers()
    if not chosen:
        what = f"no exchange or pattern {args.id[:80]!r}" if args.id else "nothing there"
        raise UserError(f"{what} can be replayed. See `dgxlens log` and `dgxlens patterns`.")
    if len(chosen) > args.limit:
        note(f"only the latest {args.limit:,} are replayed; --limit takes more")
    return chosen[: args.limit][::-1], missed


def _replay_each(
    args: argparse.Namespace,
    sidecar: SidecarClient,
    entry: Entry,
    query: Query,
    targets: list[tuple[ModelEndpoint | None, str | None]],
) -> list[Replay]:
    of_the_pattern = (each.kind for each in entry.findings if each.pattern == query.pattern)
    asked = ReplayRequest(
        exchange=entry.id,
        tries=args.tries,
        finding=next(of_the_pattern, None if query.finding == ANY_FINDING else query.finding),
        changes=tuple(args.changes),
        minimize=args.minimize,
        budget=args.budget,
        timeout=args.timeout,
    )
    stall_seconds = sidecar.folder.log.stall_seconds() if sidecar.folder else None
    done = []
    for server, key in targets:
        if server:
            sidecar.call(announce_replay, Notice(exchange=entry.id, sent_to=server.url))
            done.append(replay(sidecar, Sender(server, stall_seconds), asked))
        else:
            done.append(sidecar.call(replay_exchange, replace(asked, key=key)))
        for row in [as_json(done[-1])] if args.format == "json" else replays.rows(done[-1]):
            say(row)
    return done


def _keep(args: argparse.Namespace, sidecar: SidecarClient, done: Replay) -> None:
    if done.least and args.output:
        try:
            args.output.touch(mode=0o600)
            args.output.write_text(replays.bug_report(done, done.least), encoding="utf-8")
        except OSError as error:
            if args.format == "text":  # what took so many calls is not to be lost
                say(f"\n{replays.bug_report(done, done.least).rstrip()}")
            raise UserError(f"cannot write {args.output}: {error.strerror}.") from None
        note(f"wrote {args.output}. It holds text of the request: read it before you publish it.")
    elif done.least and args.format == "text":
        say(f"\n{replays.bug_report(done, done.least).rstrip()}")
    if args.pin:
        _pin(sidecar, args.pin, done)


def _exit_status(done: list[Replay], missed: int) -> int:
    if any(each.result in _FOUND for each in done):
        return 1
    return 2 if missed or any(each.tally.absent < each.tally.tries for each in done) else 0


def _refuse_a_clash(sidecar: SidecarClient, name: str, exchange: str) -> None:
    """Before any replay is spent. The sidecar looks again when it pins."""
    listed = sidecar.call(list_pins, Nothing())
    namesake = next((each for each in listed.pins if each.name == pin_name(name)), None)
    require_room(exchange, namesake, len(listed.pins) + len(listed.unread))


def _pin(sidecar: SidecarClient, name: str, done: Replay) -> None:
    asked = PinRequest(
        name=name,
        exchange=done.exchange,
        kinds=done.kinds,
        changes=done.changes,
        dropped=done.least.dropped if done.least else (),
    )
    note(f"pinned as {sidecar.call(add_pin, asked).name} on {sidecar.name}")
    if done.result is Presence.PRESENT:
        note("warning: verify now fails there, and rolls back any deploy that does not fix this")


def _unpin(fleet: Fleet, name: str) -> int:
    removed = False
    for sidecar in fleet.sidecars:
        with fleet.excusing(sidecar), suppress(NotFound):
            sidecar.call(remove_pin, UnpinRequest(pin_name(name)))
            removed = True
            note(f"unpinned {name} on {sidecar.name}")
    if not removed:
        raise NotFound(f"there is no pin {name}. `dgxlens replay --pins` lists them.")
    return fleet.exit_status


def _print_pins(fleet: Fleet, *, as_text: bool) -> int:
    lists = [listed for _, listed in fleet.call(list_pins, Nothing())]
    for entry in (entry for each in lists for entry in each.pins):
        for row in pin_rows(entry) if as_text else [as_json(entry)]:
            say(row)
    unread = [problem for each in lists for problem in each.unread]
    for problem in unread:
        note(f"warning: {problem}")
    if not any(each.pins for each in lists):
        note("nothing is pinned")
    return 2 if unread else fleet.exit_status
