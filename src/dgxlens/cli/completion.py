"""`dgxlens completion`: a script for the shell. It is static, so a Tab starts no Python.

The script is static, so a Tab starts no Python. Write it again after an
upgrade.

    dgxlens completion bash > ~/.local/share/bash-completion/completions/dgxlens
    dgxlens completion zsh > ~/.zfunc/_dgxlens   # a folder on your $fpath
"""

import argparse
from pathlib import Path

import shtab

from dgxlens import __version__
from dgxlens.cli import COMMANDS, module_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"))


def run(args: argparse.Namespace) -> int:
    print(shtab.complete(whole_parser(), args.shell))
    return 0


def whole_parser() -> argparse.ArgumentParser:
    """Only here is every command imported."""
    parser = argparse.ArgumentParser(prog="dgxlens")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers()
    for name, job in COMMANDS.items():
        command = commands.add_parser(name, help=job, description=job)
        module_of(name).add_arguments(command)
    _offer_paths(parser)
    return parser


def _offer_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for choice in action.choices.values():
                if isinstance(choice, argparse.ArgumentParser):
                    _offer_paths(choice)
        elif action.metavar in ("DIR", "FOLDER"):
            action.complete = shtab.DIRECTORY  # type: ignore[attr-defined]
        elif action.type is Path or action.metavar in ("FILE", "PATH"):
            action.complete = shtab.FILE  # type: ignore[attr-defined]
