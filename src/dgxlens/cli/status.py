"""`dgxlens status`: whether anything is wrong, and what runs on each host.

It asks every host that was deployed from this machine or is in ./inventory,
through Ansible, and changes nothing. It exits 1 for drift, a stopped service, a
firing alert or anything else that is wrong, and 2 if a host did not answer.

Drift is a difference between what was deployed and the unit, its drop-ins, the
environment or the running container. A tag or a template that has moved counts
too, since the next start would differ. A deploy ends all drift but a drop-in.
The row "Agents" shows the thinking settings that each agent really sends, and
"Not seen" says what could not be checked.

With `--data` or `--url` it asks one sidecar, and does not ask vLLM. In that
JSON, `health.state` is `fine`, `wrong`, or `unsure` if no fault was seen but
something could not be checked.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from dgxlens.cli import sources
from dgxlens.deploy import playbooks, revisit
from dgxlens.deploy.status import handover, merge
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.server import get_status
from dgxlens.records.status import Status
from dgxlens.records.verdict import Result
from dgxlens.text.status import of_hosts, of_traffic
from dgxlens.text.terminal import as_json, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [[USER@]HOST[:PORT] ...] [--format json] [-- ANSIBLE_ARGUMENT ...]\n"
        "       %(prog)s (--data DIR | --url URL [--token-file FILE]) [--format json]"
    )
    _add_options(parser)
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="HOST",
        help="with none, all that were deployed from here or are in ./inventory",
    )


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["text", "json"], default="text")
    group = parser.add_argument_group("one sidecar, in place of hosts")
    place = group.add_mutually_exclusive_group()
    place.add_argument("--data", type=Path, metavar="DIR", help="its folder (or $DGXLENS_DATA)")
    place.add_argument("--url", help="its admin port")
    group.add_argument(
        "--token-file", type=Path, metavar="FILE", help="the token for --url (or $DGXLENS_TOKEN)"
    )
    parser.set_defaults(host=None)


def run(args: argparse.Namespace) -> int:
    own_words, for_ansible = playbooks.split(args.words)
    after_a_host = argparse.ArgumentParser(prog="dgxlens status")
    after_a_host.add_argument("hosts", nargs="*", metavar="HOST")
    _add_options(after_a_host)
    after_a_host.parse_intermixed_args(own_words, args)
    names_hosts = args.hosts or for_ansible
    if names_hosts and (args.data or args.url is not None):
        flag = "--data" if args.data else "--url"
        raise UserError(f"{flag} asks no host. Give a sidecar, or hosts and Ansible's arguments.")
    if args.data or args.url is not None or (os.environ.get("DGXLENS_DATA") and not names_hosts):
        return _of_a_sidecar(args)
    if args.token_file:
        raise UserError("--token-file goes with --url. Hosts are asked through Ansible.")
    status = _of_hosts(args.hosts, for_ansible)
    say(as_json(status) if args.format == "json" else "\n".join(of_hosts(status)))
    return merge.exit_status(status)


def _of_a_sidecar(args: argparse.Namespace) -> int:
    with sources.opened(args) as fleet:
        [(_, traffic)] = fleet.call(get_status, Nothing())
    if args.format == "json":
        say(as_json(traffic))
    else:
        unchecked = (*traffic.unchecked, "Whether vLLM answers now. `dgxlens verify` asks it.")
        say("\n".join(of_traffic(replace(traffic, unchecked=unchecked))))
    has_failed = traffic.verdict is not None and traffic.verdict.result is Result.FAIL
    return int(has_failed or bool(traffic.problems))


def _of_hosts(hosts: list[str], arguments: list[str]) -> Status:
    damage: list[UserError] = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        leave_in = json.dumps({"_vllm_leave_surveys_in": folder})
        arguments = ["--forks=25", *arguments, "-e", leave_in]
        failed = revisit.run("status", hosts, arguments, output, damage.append)
        for number, error in enumerate(() if hosts else damage, 1):
            handover.leave(folder, f"(unknown host {number})", {"unanswered": str(error)})
        status = merge.merged(handover.collect(Path(folder)))
        output.seek(0)
        if failed or any(word.startswith("-v") for word in arguments):
            sys.stderr.write(output.read())
    if failed:
        raise UserError("Ansible could not ask every host. Its output is above.")
    if not status.hosts:
        raise UserError(
            "there is no host to ask. Name one, as in `dgxlens status ops@spark`, or deploy first."
        )
    return status
