"""`dgxlens init`: write ./inventory, with vLLM's image and model pinned.

It asks each host over SSH what kind it is, and writes ./inventory with vLLM's
release, image and model pinned. If a host does not answer it writes nothing,
unless `--profile` says what the hosts are. It never changes an inventory that
is there, and writes nothing that a deploy would refuse.

    dgxlens init ops@spark && dgxlens deploy
"""

import argparse
import sys

from dgxlens.deploy import starter, survey
from dgxlens.deploy.playbooks import DEFAULT_INVENTORY, inventory_entry
from dgxlens.errors import UserError
from dgxlens_lint.deployment import DEFAULTS, PROFILES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hosts", nargs="+", metavar="HOST", help="[USER@]HOST[:PORT]")
    parser.add_argument(
        "--profile", choices=PROFILES, help="the kind of host; without it, each is asked over SSH"
    )
    parser.add_argument(
        "--cluster",
        action="store_true",
        help="serve one model on all of them; the first is the head",
    )
    parser.add_argument("--model", help="the model to pin (default: one that suits the host)")
    parser.add_argument(
        "--vllm-version", help=f"the release to pin (default: {DEFAULTS['vllm_version']})"
    )


def run(args: argparse.Namespace) -> int:
    hosts = _by_name(args.hosts)
    if args.cluster and len(hosts) < 2:
        raise UserError("a cluster needs two hosts or more. Name them, or leave --cluster out.")
    starter.refuse_to_overwrite(DEFAULT_INVENTORY)
    seen = dict.fromkeys(hosts, args.profile) if args.profile else survey.profiles_at(hosts)
    profiles = set(seen.values())
    if args.cluster and len(profiles) > 1:
        kinds = ", ".join(f"{name} is {kind}" for name, kind in seen.items())
        raise UserError(
            f"a cluster's hosts must be of one kind: {kinds}. Say which with --profile."
        )
    together = {"vllm_cluster": next(iter(hosts))} if args.cluster else {}
    pins = {one: starter.pins_for(one, args.model, args.vllm_version) for one in profiles}
    entries = [
        starter.Entry(name, hosts[name], {**pins[profile].variables, **together})
        for name, profile in seen.items()
    ]
    written = starter.write(DEFAULT_INVENTORY, entries)
    for entry in entries:
        serves = f"{entry.pins['vllm_model']} on vLLM {entry.pins['vllm_version']}"
        print(f"{entry.name} (profile {entry.pins['vllm_profile']}): {serves}", flush=True)
    for warnings in sorted({one.warnings for one in pins.values()} - {""}):
        print(warnings, file=sys.stderr)
    print(f"Wrote {', '.join(map(str, written))}. Next: dgxlens deploy")
    return 0


def _by_name(words: list[str]) -> dict[str, dict[str, str]]:
    hosts: dict[str, dict[str, str]] = {}
    for name, connection in map(inventory_entry, words):
        if not 0 < int(connection.get("ansible_port", 22)) < 2**16:
            raise UserError(f"the port of {name} must be from 1 to 65535.")
        if hosts.setdefault(name, connection) != connection:
            raise UserError(f"{name} is given twice, in two ways. Name each in ~/.ssh/config.")
    return hosts
