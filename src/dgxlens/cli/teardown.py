"""`dgxlens teardown`: a thin front to playbooks/teardown.yml.

The log, the metrics, the keys and the downloaded weights stay on the host
unless you give `--purge`. To read the log afterwards, copy
`/var/lib/dgxlens/wirelog` from the host and name the copy with `--data`.
"""

import argparse

from dgxlens.cli import deploy
from dgxlens.deploy import playbooks
from dgxlens.deploy.removal import checked_server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--server", metavar="NAME", help="only this entry of vllm_instances")
    parser.add_argument("--purge", action="store_true", help="also delete the data, after asking")
    parser.add_argument("--yes", action="store_true", help="with --purge, do not ask")
    deploy.add_arguments(parser)
    parser.usage = "%(prog)s [OPTION ...] [[USER@]HOST[:PORT] ...] [-- ANSIBLE_ARGUMENT ...]"


def run(args: argparse.Namespace) -> int:
    hosts, arguments = playbooks.split(args.words)
    if args.server is not None:
        arguments += ["--extra-vars", f"teardown_server={checked_server(args.server)}"]
    if args.purge:
        arguments += ["--extra-vars", f"teardown_purge=true teardown_confirmed={args.yes}"]
    return playbooks.run("teardown", hosts, arguments)
