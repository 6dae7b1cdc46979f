"""Run a playbook as `ansible-playbook` would be run by hand."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import dgxlens
from dgxlens.deploy import foreground
from dgxlens.errors import UserError

_PACKAGE = Path(dgxlens.__path__[0])
# The wheel carries roles and playbooks inside the package; a checkout has them at its top.
HOME = _PACKAGE / "ansible" if (_PACKAGE / "ansible").is_dir() else _PACKAGE.parents[1]
DEFAULT_INVENTORY = Path("inventory")

_HOST = re.compile(r"(?:(?P<user>\w[\w.-]*)@)?(?P<name>\w[\w.-]*)(?::(?P<port>\d{1,5}))?")
_THIS_MACHINE = ("localhost", "127.0.0.1")
_TASK_FAILED = 2
_WANTS_DETAIL = re.compile(r"-[vCDKk]*[vD][vCDKk]*|--(verbose|diff|step)")

_HOST_IN_A_GRAPH = re.compile(r"\|--([^@\s]\S*)$", re.MULTILINE)


def run(
    playbook: str,
    hosts: Sequence[str],
    ansible_arguments: Sequence[str],
    output: IO[str] | None = None,
    beneath: str | None = None,
) -> int:
    """0 if all went well, 1 if a check or a task failed, 2 if a server is unverified or
    Ansible could not do the job.

    `beneath` is an inventory that every other overrides.
    """
    command = [sys.executable, "-m", "ansible", "playbook", f"{HOME}/playbooks/{playbook}.yml"]
    named = dict(map(inventory_entry, hosts))
    command += ["--inventory", beneath] if beneath else []
    if DEFAULT_INVENTORY.is_dir() and not names_an_inventory(ansible_arguments):
        command += ["--inventory", str(DEFAULT_INVENTORY)]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as inventory:
        if named:
            watching = _only_watching([*command, *ansible_arguments], _environment())
            serving = dict.fromkeys(name for name in named if name not in watching)
            json.dump({"all": {"hosts": named}, "gpu_hosts": {"hosts": serving}}, inventory)
            inventory.flush()
            command += ["--inventory", inventory.name, "--limit", ",".join(named)]
        return _exit_status([*command, *ansible_arguments], output)


def _exit_status(command: Sequence[str], output: IO[str] | None) -> int:
    """Ansible has one status for every failed task, so the play leaves a file for this one."""
    with tempfile.TemporaryDirectory() as folder:
        unverified = Path(folder, "unverified")
        environment = _environment() | {"DGXLENS_UNVERIFIED_FILE": str(unverified)}
        if not (output or _has_a_config() or any(map(_WANTS_DETAIL.fullmatch, command))):
            environment.setdefault("ANSIBLE_STDOUT_CALLBACK", "dgxlens_steps")
        status = foreground.run(command, environment, output)
        return 2 if unverified.exists() else {0: 0, _TASK_FAILED: 1}.get(status, 2)


def inventory_entry(host: str) -> tuple[str, dict[str, str]]:
    found = _HOST.fullmatch(host)
    if not found:
        raise UserError(
            f"{host!r} is not [USER@]HOST[:PORT]. An IPv6 address needs a name in ~/.ssh/config"
            " or an inventory, and Ansible's own arguments go after --."
        )
    variables = {f"ansible_{part}": found[part] for part in ("user", "port") if found[part]}
    if host in _THIS_MACHINE:
        variables["ansible_connection"] = "local"
    return found["name"], variables


def split(words: list[str]) -> tuple[list[str], list[str]]:
    """A command's own words, and those after `--`, which are Ansible's."""
    end = words.index("--") if "--" in words else len(words)
    return words[:end], words[end + 1 :]


def names_an_inventory(arguments: Sequence[str]) -> bool:
    in_arguments = any(word.startswith(("-i", "--inventory")) for word in arguments)
    return in_arguments or "ANSIBLE_INVENTORY" in os.environ


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    roles = [str(HOME / "roles"), *filter(None, [environment.get("ANSIBLE_ROLES_PATH")])]
    environment["ANSIBLE_ROLES_PATH"] = os.pathsep.join(roles)
    # Ansible imports DSA from cryptography, which then warns at every start.
    environment.setdefault("PYTHONWARNINGS", "ignore:DSA is deprecated")
    if not _has_a_config():
        environment.setdefault("ANSIBLE_CONFIG", str(HOME / "ansible.cfg"))
    return environment


def _has_a_config() -> bool:
    """Whether the user has set Ansible up in a way of their own."""
    places = (os.environ.get("ANSIBLE_CONFIG", ""), "ansible.cfg", f"{Path.home()}/.ansible.cfg")
    first = next((path for path in map(Path, places) if path.is_file()), None)
    return first is not None and not first.samefile(HOME / "ansible.cfg")


def _only_watching(ansible_arguments: Sequence[str], environment: Mapping[str, str]) -> set[str]:
    """The monitoring hosts that are no GPU hosts, and must not become any by being named."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-i", "--inventory", "--inventory-file", action="append", nargs="?")
    sources = parser.parse_known_args(ansible_arguments)[0].inventory or []
    command = [sys.executable, "-m", "ansible", "inventory"]
    command += [f"--inventory={source}" for source in sources if source]

    def members(group: str) -> set[str]:
        # Unlike --list, a graph reads no variables, and so needs no vault password.
        graph = subprocess.run(
            [*command, "--graph", group], env=environment, input="", capture_output=True, text=True
        )
        return set(_HOST_IN_A_GRAPH.findall(graph.stdout))

    watching = members("monitoring_hosts")
    return watching and watching - members("gpu_hosts")
