"""The systemd timer that verifies a server between deploys."""

import json

from dgxlens.deploy.rollout.history import FORMAT
from dgxlens.deploy.rollout.machine import Machine
from dgxlens.deploy.rollout.paths import HostPaths, read, write
from dgxlens.deploy.rollout.sidecar import in_the_sidecar

_SERVICE = """\
# Written by dgxlens. The next deploy overwrites it.
[Unit]
Description=Verify vLLM through its sidecar

[Service]
Type=oneshot
ExecCondition=systemctl is-active --quiet {sidecar}
# A rollout does its own verifying.
ExecCondition=sh -c '! systemctl is-active --quiet {rollout}'
ExecStart={command}
TimeoutStartSec=2h
"""
_TIMER = """\
# Written by dgxlens. The next deploy overwrites it.
[Unit]
Description=Verify vLLM every {seconds} seconds

[Timer]
OnActiveSec={seconds}
OnUnitInactiveSec={seconds}
AccuracySec=1

[Install]
WantedBy=timers.target
"""


def schedule(machine: Machine, paths: HostPaths, seconds: int, *, check: bool) -> bool:
    """An interval of 0 removes the timer. Returns whether anything had to change."""
    timer = f"{paths.name('verify')}.timer"
    command = in_the_sidecar(paths, "verify", "--reason", "timer", "--give-way")
    files = {
        paths.units / timer: _TIMER.format(seconds=seconds),
        paths.units / f"{paths.name('verify')}.service": _SERVICE.format(
            sidecar=paths.name("wirelog"),
            rollout=paths.name("rollout"),
            command=" ".join(command),
        ),
        paths.live / "schedule.json": json.dumps(
            {"format": FORMAT, "verify_interval_seconds": seconds}
        ),
    }
    as_wanted = all(read(path) == (text if seconds else None) for path, text in files.items())
    if as_wanted and machine.is_active(timer) == bool(seconds):
        return False
    if check:
        return True
    machine.run("systemctl", "disable", "--now", timer)
    for path, text in files.items():
        if seconds:
            write(path, text)
        else:
            path.unlink(missing_ok=True)
    machine.must("systemctl", "daemon-reload")
    if seconds:
        machine.must("systemctl", "enable", "--now", timer)
    return True
