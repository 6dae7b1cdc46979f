"""A rollout as a systemd unit of its own: launch it, follow it, cut it short."""

import fcntl
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dgxlens.deploy.rollout import history
from dgxlens.deploy.rollout.config import Config
from dgxlens.deploy.rollout.history import Ending
from dgxlens.deploy.rollout.journal import Journal, Kind, Rollout
from dgxlens.deploy.rollout.machine import PROGRESS_SECONDS, Machine
from dgxlens.deploy.rollout.paths import HostPaths, read, write
from dgxlens.deploy.rollout.unit_file import command_line
from dgxlens.errors import UserError

_AT_BOOT = """\
# Written by dgxlens. The next deploy overwrites it.
[Unit]
Description=Take back a deploy of vLLM that a reboot cut off
Wants=docker.service network-online.target
After=docker.service network-online.target {vllm}.service {sidecar}.service

[Service]
Type=oneshot
ExecStart={command}

[Install]
WantedBy=multi-user.target
"""


def new_rollout(kind: Kind, wanted: Config, before: Config | None) -> Rollout:
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
    return Rollout(name, kind, os.environ.get("SUDO_USER", "root"), time.time(), wanted, before)


@contextmanager
def one_at_a_time(machine: Machine, paths: HostPaths) -> Iterator[None]:
    """Two plays may reach a host in the same second."""
    paths.make_folders()
    with (paths.state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            if not is_under_way(machine, paths):  # one was cut short, and none took its place
                history.unmark(paths)


def is_under_way(machine: Machine, paths: HostPaths) -> bool:
    return machine.unit(paths.name("rollout")).get("ActiveState") in ("active", "activating")


def launch(machine: Machine, paths: HostPaths, journal: Journal, rollout: Rollout) -> None:
    machine.run("systemctl", "stop", paths.name("rollout"))  # the last one may be just leaving
    journal.rollout = rollout
    journal.save(paths)
    write(paths.state / "progress", "")
    # Ansible deletes this copy of the program when its task ends.
    write(copy := paths.state / "rollout.pyz", read(Path(sys.argv[0])) or "")
    program = [sys.executable, "-I", "-Xutf8", str(copy)]
    _recover_at_boot(machine, paths, program)
    machine.must(
        *("systemd-run", "--collect", "--quiet", f"--unit={paths.name('rollout')}"),
        f"--description=Roll out vLLM, deploy {rollout.id}",
        # Agents wait for its verdict, and a loading model may well get it killed for memory.
        *("--property=Restart=on-abnormal", "--property=StartLimitBurst=3"),
        "--property=StartLimitIntervalSec=infinity",
        f"--property=ExecStopPost=-sh -c 'docker rm --force {paths.name('fetch')} 2>/dev/null'",
        *(*program, "carry-out", paths.server),
    )


def _recover_at_boot(machine: Machine, paths: HostPaths, program: list[str]) -> None:
    unit = _AT_BOOT.format(
        vllm=paths.name("vllm"),
        sidecar=paths.name("wirelog"),
        command=command_line([*program, "recover", paths.server]),
    )
    write(paths.units / f"{paths.name('recover')}.service", unit)
    machine.must("systemctl", "enable", paths.name("recover"))


def cut_short(machine: Machine, paths: HostPaths) -> Journal:
    """End the rollout that the journal holds, alive or dead. Returns the journal as it was left."""
    was_alive = is_under_way(machine, paths)
    machine.run("systemctl", "stop", paths.name("rollout"))
    journal = Journal.load(paths)
    if journal.rollout:
        why = "A later play took its place." if was_alive else "It was stopped, or the host was."
        history.record(paths, journal.rollout, Ending("interrupted", why))
        journal.rollout = None
        journal.save(paths)
    return journal


def follow(machine: Machine, paths: HostPaths, rollout_id: str, seen: int) -> dict[str, Any]:
    """Wait a little. Returns the new `lines` of progress, and the history's `entry` at the end."""
    began = machine.clock()
    while True:
        is_alive = is_under_way(machine, paths)
        entry = history.entry_of(paths, rollout_id)
        lines = (read(paths.state / "progress") or "").split("\n")[seen:-1]
        if not (entry or is_alive):
            raise UserError(
                f"The rollout stopped before its end; `journalctl -u {paths.name('rollout')}` on"
                " the host may say why. Run this again to finish it."
            )
        # Each round costs the play an SSH call, so lines that come close together share one.
        if entry or machine.clock() - began >= (5 if lines else 2 * PROGRESS_SECONDS):
            return {"lines": lines, "entry": entry}
        machine.sleep(0.3)
