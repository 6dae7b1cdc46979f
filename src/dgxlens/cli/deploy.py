"""`dgxlens deploy`: a thin front to playbooks/site.yml.

It lints the settings and checks every host before it changes any, and then goes
through the hosts one at a time. A host that you name needs no inventory, but
then nothing is pinned.

    dgxlens deploy -- --ask-become-pass   # type the password for sudo
    dgxlens deploy -- --check --diff      # say what would change
    dgxlens deploy -- --tags grafana      # one role alone

The lint refuses every error and two warnings: a reasoning parser with thinking
off, and thinking on with `skip_special_tokens: true`. No option of Ansible's
leads around it; `vllm_lint_waivers` lets a rule pass.

A change to vLLM goes through the stages `fetching`, `draining`, `starting`,
`verifying` and `rehearsing`, and after a failure `restoring`. From the drain
on, the sidecar holds the agents' requests, and then sends each once to the
server that was kept. This rollout runs on the host as the unit
`dgxlens-rollout`, so it ends properly if you lose SSH; deploy again to see its
result.

- `passed` (exit 0): the new server passed its checks and serves.
- `unverified` (exit 2): the new server serves, but the probes proved nothing or
  could not run. The next deploy probes it again.
- `rolled-back` (exit 1): the new server did not start, failed a probe or did
  worse in the rehearsal, and the last good settings serve again.
- `failed` (exit 1): it failed in the same way, and there was no working
  configuration to roll back to. A server that does not come up is stopped,
  since each failed start can leak memory on a Spark.
- `refused` (exit 1): the image, the weights or a mounted path could not be had,
  or the log has requests that the new settings would refuse. The old server was
  not touched.
- `interrupted` (exit 1): the host restarted, or another deploy took over.

Any result but `passed` leaves the later hosts alone. The exit status is also 1
if a check or a task fails, and 2 if Ansible could not run or reach a host.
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
