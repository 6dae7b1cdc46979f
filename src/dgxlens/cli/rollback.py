"""`dgxlens rollback`: a thin front to playbooks/rollback.yml.

It drains the server, restores the last configuration that passed, verifies it
and writes the client settings. It neither needs nor changes the inventory, and
is never refused or rehearsed. Each run goes one configuration further back;
after drift or a deploy that was cut off, it first returns to the last good one.

    dgxlens rollback spark -- --check --diff   # say where it would go
    dgxlens rollback dgx/coder                 # one of several servers

It restores the arguments, the environment, Docker's options, the image by its
id, the model's commit and a chat template on the host. It does not restore the
ports, the Hugging Face token, the sidecar's settings or the contents of a
folder of weights.
"""

import argparse
import json

from dgxlens.deploy import playbooks, revisit
from dgxlens.deploy.hosts import deployed_hosts
from dgxlens.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [[USER@]HOST[:PORT][/SERVER] ...] [-- ANSIBLE_ARGUMENT ...]"
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="HOST",
        help="needed if several were deployed from here; what follows -- goes to ansible-playbook",
    )


def run(args: argparse.Namespace) -> int:
    named, arguments = playbooks.split(args.words)
    if not named and not playbooks.names_an_inventory(arguments):
        named = sorted({host.host for host in deployed_hosts()})
        if len(named) > 1:
            raise UserError(f"name the hosts to roll back. These are deployed: {', '.join(named)}.")
    hosts, servers = [], set()
    for word in named:
        host, _, server = word.partition("/")
        hosts.append(host)
        servers.add(server)
    if len(servers) > 1:
        raise UserError("name the same server on each host, or roll them back one by one.")
    if server := "".join(servers):
        arguments += ["-e", json.dumps({"_vllm_only_server": server})]
    return revisit.run("rollback", hosts, arguments)
