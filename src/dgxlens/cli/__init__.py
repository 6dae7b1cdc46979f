"""The `dgxlens` command.

Each command is a module here with `add_arguments(parser)` and `run(args) -> int`. Only the one
that is asked for gets imported, so `lint` never pays for the sidecar's libraries. A module's
docstring, after its first line, is what `--help` and the reference say of the command: it is
Markdown that also reads as plain text, in 80 columns.

Exit 0 is good, 1 is "found something wrong", 2 is "could not do the job".
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from types import ModuleType

from dgxlens import __version__
from dgxlens.errors import UserError

GROUPS = {
    "Get started": {
        "demo": "See a leak refused, caught and proven fixed, with no GPU",
        "init": "Write an inventory for your hosts",
        "deploy": "Set up vLLM, the sidecar and monitoring on your hosts",
        "status": "Show what runs on each host, its last verdict and any drift",
        "open": "Open the sidecar's page in a browser, logged in",
        "manual": "Print a page of the manual, or explain an alert or a finding",
        "teardown": "Remove the services from the hosts, and keep their data",
    },
    "Connect agents": {
        "proxy": "Run the sidecar in the foreground",
        "pause": "Refuse the requests of an agent, client or conversation",
        "resume": "End a pause",
    },
    "Lint": {
        "lint": "Check vLLM and client configs",
    },
    "Something is wrong": {
        "log": "List exchanges by time and agent",
        "show": "Print one exchange, with its findings and where its time went",
        "trace": "Follow a conversation turn by turn, or find who had a memory",
        "patterns": "List findings in groups, the new ones first",
        "replay": "Send a stored request again, and look for its finding",
        "incident": "Take a fault from its first sign to a proven fix",
    },
    "Something is slow": {
        "top": "Show who uses the server, and where its time goes",
    },
    "Upgrade or switch model": {
        "verify": "Probe a server for leaks and broken tool calls",
        "rehearse": "Send recorded traffic to a server, and say if it does worse",
        "rollback": "Go back to the last vLLM settings that passed",
        "rescan": "Run the detectors over the stored log again",
    },
    "Alerts": {
        "alert": "Send a test message to the alerts' receivers",
        "mute": "Keep a kind of finding from alerting for an agent",
        "budget": "Show how much of the error budget is spent",
        "heartbeat": "Report that a scheduled job ran, or list the jobs",
        "report": "Say that a check of an exchange passed or failed",
    },
    "An agent on call": {
        "mcp": "Give an agent dgxlens's tools, on standard input and output",
    },
    "Backup": {
        "backup": "Copy the wire log while it is being written",
        "restore": "Bring a backup back",
        "export": "Write exchanges as JSON Lines or HAR",
        "erase": "Remove exchanges from the disk for good",
    },
    "Other": {
        "gpu-exporter": "Serve the GPUs' metrics to Prometheus",
        "completion": "Print the completion script for a shell",
    },
}
COMMANDS = {name: job for group in GROUPS.values() for name, job in group.items()}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in COMMANDS:
        overview = _overview()
        overview.parse_args(words)
        overview.print_help()
        return 2
    name = words[0]
    try:
        status: int = module_of(name).run(parser_of(name).parse_args(words[1:]))
        sys.stdout.flush()
    except UserError as error:
        print(f"dgxlens {name}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader left, as `| head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


def module_of(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def parser_of(name: str) -> argparse.ArgumentParser:
    command = module_of(name)
    _, _, details = (command.__doc__ or "").partition("\n")
    parser = argparse.ArgumentParser(
        prog=f"dgxlens {name}",
        description=f"{COMMANDS[name]}.\n{details}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser)
    return parser


def _overview() -> argparse.ArgumentParser:
    width = max(map(len, COMMANDS))
    groups = (
        "\n".join([f"{task}:", *(f"  {name:{width}}  {job}" for name, job in group.items())])
        for task, group in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        prog="dgxlens",
        usage="%(prog)s COMMAND [ARGUMENT ...]",
        description="\n\n".join(["Lint, deploy and watch a vLLM server.", *groups]),
        epilog="`dgxlens COMMAND --help` describes one command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"dgxlens {__version__}")
    parser.add_argument(
        "command", nargs="?", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS
    )
    return parser
