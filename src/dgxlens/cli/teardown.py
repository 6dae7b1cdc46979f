"""`dgxlens teardown`: a thin front to playbooks/teardown.yml."""

import argparse

from dgxlens.cli.deploy import add_arguments, run_playbook

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> int:
    return run_playbook("teardown", args.words)
