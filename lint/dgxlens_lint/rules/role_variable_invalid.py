"""A variable of the dgxlens `vllm` role has a value that the role refuses.

The playbook would stop with the same message, before it connects to any host. It also stops for a
file of variables that Ansible never reads, such as `group_vars/all.yml` beside `group_vars/all/`.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = {"vars.yml": "vllm_enable_thinking: maybe\n"}
PASSES = {"vars.yml": "vllm_enable_thinking: true\n"}


def check(setup: Setup) -> Iterator[Fault]:
    if refusal := setup.server.refusal:
        yield Fault("error", refusal, refusal, f"correct {refusal.split()[0]}")
