"""A first look at a host, without root and without Ansible: which profile is it?"""

import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from dgxlens.deploy.host import Host, profile_of
from dgxlens.errors import UserError
from dgxlens_lint.deployment import PROFILES

PATIENCE_SECONDS = 30
_LOOKS_AT_ONCE = 32

# One line for each fact, so that a login's greeting does no harm.
_SCRIPT = r"""
names=$(nvidia-smi --query-gpu=name --format=csv,noheader 2>/dev/null) &&
    echo "$names" | sed 's/^/gpu=/'
cat /sys/class/dmi/id/product_name /etc/dgx-release 2>/dev/null | grep -q DGX && echo dgx=yes
for device in /sys/bus/pci/devices/*; do
    case $(cat "$device/vendor" "$device/class" 2>/dev/null | tr -d '\n') in
    0x10de0x03*) echo card=yes ;;
    esac
done
command -v nvidia-smi >/dev/null && echo card=yes
echo "system=$(uname -s)"
"""


class NotSeen(Exception):
    """Says why the profile is not known, and what to do about it."""


def profiles_at(hosts: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """`hosts` has each one's `ansible_` variables. A guess would pin the wrong image and model."""
    with ThreadPoolExecutor(_LOOKS_AT_ONCE) as pool:
        looks = {name: pool.submit(_profile_at, name, hosts[name]) for name in hosts}
    if unseen := [
        f"  {name}: {why}\n"
        for name, look in looks.items()
        if isinstance(why := look.exception(), NotSeen)
    ]:
        raise UserError(
            f"could not tell what kind of host this is, so nothing was written.\n{''.join(unseen)}"
            f"To ask no host, say which kind it is: --profile {'|'.join(PROFILES)}."
        )
    return {name: look.result() for name, look in looks.items()}


def _profile_at(name: str, connection: Mapping[str, str]) -> str:
    facts = _facts(name, connection)
    gpus = [{"name": gpu} for gpu in facts.get("gpu", ()) if gpu]
    if facts["system"] != ["Linux"]:
        raise NotSeen(f"it runs {facts['system'][0]}, and a host needs Linux.")
    if "card" in facts and not gpus:
        raise NotSeen("nvidia-smi names no GPU. Install or mend NVIDIA's driver, and reboot.")
    return profile_of(cast(Host, {"gpus": gpus, "driver_error": None, "is_dgx": "dgx" in facts}))


def _facts(name: str, connection: Mapping[str, str]) -> dict[str, list[str]]:
    command, advice = ["sh"], ""
    if connection.get("ansible_connection") != "local":
        options = []
        for flag, variable in (("-l", "ansible_user"), ("-p", "ansible_port")):
            options += [flag, connection[variable]] if variable in connection else []
        unattended = ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=8"]
        command = ["ssh", *unattended, *options, "--", name, "sh"]
        advice = (
            f"\n    `ssh {' '.join([*options, name])}` must log in and ask nothing. Run it once to"
            " accept the host's key, and use ssh-copy-id if it wants a password."
        )
    try:
        done = subprocess.run(
            command,
            input=_SCRIPT,
            capture_output=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NotSeen(f"no answer in {PATIENCE_SECONDS} s.{advice}") from None
    except OSError as error:
        raise NotSeen(f"cannot run {command[0]}: {error.strerror}.") from None
    facts: dict[str, list[str]] = {}
    for line in done.stdout.splitlines():
        fact, _, value = line.partition("=")
        facts.setdefault(fact, []).append(_printable(value))
    if "system" not in facts:
        complaints = done.stderr.strip().splitlines() or ["its shell gave no answer"]
        raise NotSeen(f"{_printable(complaints[-1]).rstrip('.')}.{advice}")
    return facts


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:200].strip()
