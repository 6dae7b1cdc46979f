"""`dgxlens deploy`: a thin front to playbooks/site.yml.

It lints the settings and checks every host before it changes any, and then goes
through the hosts one at a time. A host that you name needs no inventory, but
then nothing is pinned.

    dgxlens deploy -- --ask-become-pass   # type the password for sudo
    dgxlens deploy -- --check --diff      # say what would change
    dgxlens deploy -- --tags grafana      # one role alone

No option of Ansible's leads around the lint. A change to vLLM goes through the
stages `fetching`, `draining`, `starting`, `verifying` and `rehearsing`, and
after a failure `restoring`. A server that does not come up and cannot be rolled
back is stopped, since each failed start can leak memory on a Spark.

The exit status is 1 if a check or a task fails or the new server is not kept.
It is 2 if Ansible could not run or reach a host, or if the server is
`unverified`, which the next deploy probes again. `dgxlens manual upgrade`
explains each result.
"""

import argparse

from dgxlens.deploy import playbooks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [[USER@]HOST[:PORT] ...] [-- ANSIBLE_ARGUMENT ...]"
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="HOST",
        help="with none, all gpu_hosts of ./inventory; what follows -- goes to ansible-playbook",
    )


def run(args: argparse.Namespace) -> int:
    return run_playbook("site", args.words)


def run_playbook(playbook: str, words: list[str]) -> int:
    return playbooks.run(playbook, *playbooks.split(words))
