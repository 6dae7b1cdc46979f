"""`dgxlens heartbeat`: run a job and say how it went, send one ping, or list the jobs.

Jobs are declared under `jobs` in the error budget. With `--url`, one of the
sidecar's API keys will do as the token for `run` and `ping`. Under `run`, the
command keeps its input, output, signals and exit status, and runs even if no
sidecar answers. `list` exits 1 if a job is overdue, has failed or has overrun.
"""

import argparse
import os
import secrets
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from msgspec.structs import asdict

from dgxlens.cli import sources
from dgxlens.cli.wrapped_command import end_as, run_in_our_place, shell_status
from dgxlens.client import SidecarClient
from dgxlens.errors import NotFound, UserError
from dgxlens.monitor.heartbeats import job_name
from dgxlens.operations import budget
from dgxlens.operations.dispatch import Nothing
from dgxlens.records.heartbeat import Heartbeat, Ping, Signal
from dgxlens.text.terminal import RED, as_json, note, print_columns, say

PATIENCE_SECONDS = 10  # for the pings, once the command has ended
_TRIES = 4


class _Parser(argparse.ArgumentParser):
    """Hands over all after the first `--` untouched. argparse would drop a second one."""

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(args or ())
        ours = words.index("--") if "--" in words else len(words)
        parsed, unknown = super().parse_known_args(words[:ours], namespace)
        if unknown and ours == len(words) and self.prog.endswith(" run"):
            self.error(f"put -- before the command, which begins at {unknown[0]!r}")
        parsed.command = words[ours + 1 :]
        return parsed, unknown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, parser_class=_Parser)
    running = actions.add_parser(
        "run",
        help="run a command, and say when it began and how it ended",
        usage="%(prog)s NAME [which log] -- COMMAND...",
        epilog="The command runs, and its exit status is ours, even if no sidecar answers.",
    )
    pinging = actions.add_parser("ping", help="say that a job ran")
    listing = actions.add_parser("list", help="show how each job stands; exit 1 if any is amiss")
    for each in (running, pinging):
        each.add_argument("name", metavar="NAME", help="the job")
    news = pinging.add_mutually_exclusive_group()
    for flag, signal, means in (
        ("--start", Signal.START, "it has only begun"),
        ("--fail", Signal.FAILURE, "it failed"),
    ):
        news.add_argument(flag, dest="signal", action="store_const", const=signal, help=means)
    for each in (pinging, listing):
        each.add_argument("--format", choices=("text", "json"), default="text")
    for each in (running, pinging, listing):
        sources.add_arguments(each)


def run(args: argparse.Namespace) -> int:
    if args.action == "run":
        return _run(args)
    with sources.opened(args) as fleet:
        if args.action == "ping":
            ping = Ping(signal=args.signal or Signal.SUCCESS)
            _print(_ping_all(fleet.sidecars, args.name, ping), args.format, len(fleet.sidecars))
            return fleet.exit_status
        answers = fleet.call(budget.list_heartbeats, Nothing())
        jobs = [(sidecar.name, job) for sidecar, listed in answers for job in listed.heartbeats]
        _print(jobs, args.format, len(fleet.sidecars))
        if not jobs:
            note("no job is declared. Add some under `jobs` in the sidecar's error budget.")
        return fleet.exit_status or int(_any_is_amiss([job for _, job in jobs]))


def _run(args: argparse.Namespace) -> int:
    if not args.command:
        raise UserError(f"name the command: dgxlens heartbeat run {args.name} -- COMMAND")
    ended: SimpleQueue[int] = SimpleQueue()
    complaints = [f"no answer within {PATIENCE_SECONDS} seconds."]
    pinger = threading.Thread(target=_ping_both_ends, args=(args, ended, complaints), daemon=True)
    code = run_in_our_place(args.command, meanwhile=pinger.start)
    ended.put(shell_status(code))
    pinger.join(PATIENCE_SECONDS)
    with suppress(OSError):  # a closed standard error must not change the exit status
        for complaint in complaints[-1:]:
            note(f"dgxlens heartbeat: this run of {args.name} may go uncounted: {complaint}")
    status = end_as(code)
    if pinger.is_alive():
        os._exit(status)  # Python would wait for the threads that are still calling a host
    return status


def _ping_both_ends(args: argparse.Namespace, ended: SimpleQueue[int], problems: list[str]) -> None:
    """It leaves `problems` empty once the end has been heard."""

    def heard(ping: Ping) -> bool:
        try:
            with sources.opened(args) as fleet:
                _ping_all(fleet.sidecars, args.name, ping)
        except UserError as error:
            problems.append(str(error))
            return False
        return True

    run = secrets.token_hex(8)
    began = heard(Ping(signal=Signal.START, run=run))
    status = ended.get()
    end = Ping(signal=Signal.FAILURE if status else Signal.SUCCESS, run=run, exit_status=status)
    # A start with no end would pass for an overrun, so a sidecar that restarts is waited for.
    for pause in range(_TRIES if began else 1):
        time.sleep(pause)
        if heard(end):
            problems.clear()
            return


def _ping_all(sidecars: list[SidecarClient], name: str, ping: Ping) -> list[tuple[str, Heartbeat]]:
    """Hosts may have different budgets, so one that knows the job is enough."""
    heard, errors = [], []
    for sidecar in sidecars:
        try:
            heard.append((sidecar.name, _ping(sidecar, job_name(name), ping)))
        except UserError as error:
            errors.append(error)
    faults = [error for error in errors if not isinstance(error, NotFound)]
    if faults or not heard:
        raise (faults or errors)[0]
    return heard


def _ping(sidecar: SidecarClient, name: str, ping: Ping) -> Heartbeat:
    if ping.signal is Signal.START:
        return sidecar.call(budget.start_run, budget.RunStarted(name, ping.run))
    op = budget.end_run if ping.signal is Signal.SUCCESS else budget.fail_run
    return sidecar.call(op, budget.RunEnded(name, ping.run, ping.exit_status))


def _any_is_amiss(jobs: list[Heartbeat]) -> bool:
    """As the alerts judge it: a job may be silent on the hosts that it does not ping."""
    heard = {job.name for job in jobs if not job.is_silent and not job.on_each_host}
    return any(job.is_alarming and not (job.is_silent and job.name in heard) for job in jobs)


def _print(jobs: list[tuple[str, Heartbeat]], output: str, sidecars: int) -> None:
    if output == "json":
        for sidecar, job in jobs:
            say(as_json({"log": sidecar, **asdict(job)}))
    elif jobs:
        first = 0 if sidecars > 1 else 1
        rows = [[sidecar, job.name, job.state, job.schedule, job.summary] for sidecar, job in jobs]
        print_columns(
            ["HOST", "JOB", "STATE", "SCHEDULE", ""][first:],
            [row[first:] for row in rows],
            [RED if job.is_alarming else None for _, job in jobs],
        )
