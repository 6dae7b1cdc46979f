"""`dgxlens rehearse`: send a sample of the recorded traffic to a server, and compare.

It draws recent requests from each agent in turn, adds the longest prompts and a
call of each tool, and compares the new replies with the logged ones. No tool is
ever run. With `--against`, the prompts go from your machine with their secrets
masked. The report names the agents that it had to leave out.
`dgxlens manual upgrade` says what makes a server worse.

The exit status is 0 for `same` or `better`, and 1 for `worse`. It is 2 for
`inconclusive`: a loss is likely but unproved, one request failed every try, or
the time ran out before enough were answered. `--planned` takes `context`,
`served_name` and `calls_tools`, and exits 1 if the log has requests that those
settings would refuse.
"""

import argparse
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from dgxlens.calling import ModelEndpoint, api_key
from dgxlens.cli import flags, sources
from dgxlens.client import SidecarClient
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import ById, Nothing
from dgxlens.operations.rehearsals import (
    forecast_refusals,
    get_rehearsal,
    list_rehearsals,
    rehearse_server,
    sample_traffic,
)
from dgxlens.operations.replays import announce_replay
from dgxlens.records.rehearsal import (
    MOST_SECONDS,
    SECONDS,
    Planned,
    Rehearsal,
    RehearsalRequest,
    Result,
    SampleRequest,
)
from dgxlens.records.replay import Notice
from dgxlens.records.times import EXAMPLES, moment_of
from dgxlens.rehearse.running import rehearse
from dgxlens.replay.replaying import OWN_SERVER, Sender
from dgxlens.text import rehearsals
from dgxlens.text.terminal import as_json, line, note, say
from dgxlens.wire.masking import Masker

_EXITS = {Result.WORSE: 1, Result.INCONCLUSIVE: 2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--against", metavar="URL", default=OWN_SERVER, help="the server (default: the log's own)")
    add("--key-file", type=Path, metavar="FILE", help="its API key (or $DGXLENS_API_KEY)")
    add("--since", metavar="T", help=f"the traffic from this time on (7d): {EXAMPLES}")
    add("--agent", type=flags.given_text, metavar="A", help="only this agent's traffic")
    add(
        "--model",
        type=flags.given_text,
        metavar="NAME",
        help="it is another model on purpose: ask for it by this name, and judge only faults",
    )
    add(
        "--seconds",
        type=flags.number_from(1, MOST_SECONDS),
        default=SECONDS,
        metavar="N",
        help=f"the time that it may take ({SECONDS})",
    )
    add("--format", choices=("text", "json"), default="text")
    add("--deploy", help=argparse.SUPPRESS)
    instead = parser.add_argument_group("send nothing").add_mutually_exclusive_group()
    instead.add_argument("--show", metavar="ID", help="print a rehearsal that the sidecar has kept")
    instead.add_argument(
        "--planned",
        metavar="JSON",
        help="""ask the log what these settings would refuse: '{"context": 32768}'""",
    )
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    zone = flags.zone_of(args)
    since = None if args.since is None else moment_of(args.since, datetime.now(UTC), zone)
    traffic = SampleRequest(since=since, agent=args.agent)
    with sources.opened(args) as fleet:
        sidecar = fleet.only("a rehearsal takes the traffic of one server")
        if args.planned is not None:
            return _forecast(sidecar, traffic, args)
        if args.show is not None:
            done = sidecar.call(get_rehearsal, ById(args.show))
        else:
            done = _rehearse(sidecar, traffic, args)
    for row in [as_json(done)] if args.format == "json" else rehearsals.rows(done, zone):
        say(row)
    return _EXITS.get(done.result, 0)


def _rehearse(
    sidecar: SidecarClient, traffic: SampleRequest, args: argparse.Namespace
) -> Rehearsal:
    key, news = api_key(args.key_file), _News()
    asked = RehearsalRequest(
        **msgspec.structs.asdict(traffic),
        seconds=args.seconds,
        model=args.model,
        deploy=args.deploy,
        key=key,
    )
    if args.against == OWN_SERVER:
        with news.following(sidecar):
            return sidecar.call(rehearse_server, asked)
    server = ModelEndpoint.at(args.against, key=key)
    sidecar.call(announce_replay, Notice(exchange="a-sample", sent_to=server.url))
    among = sidecar.call(sample_traffic, traffic)
    return Masker().record(rehearse(sidecar, among, Sender(server), asked, news.tell))


def _forecast(sidecar: SidecarClient, traffic: SampleRequest, args: argparse.Namespace) -> int:
    try:
        planned = msgspec.json.decode(args.planned, type=Planned)
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"--planned is not valid: {error}. It takes context, served_name and calls_tools, as"
            """ in '{"context": 32768}'."""
        ) from None
    planned = msgspec.structs.replace(planned, **msgspec.structs.asdict(traffic))
    found = sidecar.call(forecast_refusals, planned)
    rows = found.problems or ["The log shows no request that these settings would refuse."]
    say(as_json(found) if args.format == "json" else "\n".join(map(line, rows)))
    return 1 if found.problems else 0


class _News:
    """Progress on standard error: each new step, and a line now and then within one."""

    def __init__(self) -> None:
        self._step, self._next = "", 0.0

    def tell(self, text: str) -> None:
        step = text.partition(":")[0]
        if step != self._step or time.monotonic() >= self._next:
            self._step, self._next = step, time.monotonic() + (2 if sys.stderr.isatty() else 10)
            note(text)

    @contextmanager
    def following(self, sidecar: SidecarClient) -> Iterator[None]:
        """An operation answers only at its end, so this asks meanwhile."""
        is_over = threading.Event()

        def ask() -> None:
            while not is_over.wait(1):
                with suppress(UserError):
                    if progress := sidecar.call(list_rehearsals, Nothing()).under_way:
                        self.tell(progress.text)

        threading.Thread(target=ask, daemon=True).start()
        try:
            yield
        finally:
            is_over.set()
