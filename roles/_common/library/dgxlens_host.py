"""Describe the host for preflight and the choice of a profile. Changes nothing, judges nothing."""

from __future__ import annotations

import contextlib
import ipaddress
import json
import os
import platform
import pwd
import re
import shutil
import socket
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: dgxlens_host
short_description: Describe a GPU host
description: Returns what C(dgxlens.deploy.host.Host) lists.
options:
  hf_cache: {description: A Hugging Face cache or C(auto) for the usual ones., type: str}
  listen_address: {description: An address to look for on the interfaces., type: str}
"""

DATA = "/var/lib/dgxlens"
OURS = ("/etc/dgxlens", DATA, "/opt/dgxlens")
OWN_CACHE = f"{DATA}/huggingface"
NVIDIA_VENDOR = "0x10de"
DISPLAY_CLASS = "0x03"
TCP_LISTEN = "0A"
# It has every match and target that the units' rules have.
TRIAL_RULE = (
    "-w -A OUTPUT -p tcp --syn -m owner ! --gid-owner 0 --suppl-groups -m addrtype --src-type LOCAL"
    " -m comment --comment dgxlens -j REJECT --reject-with tcp-reset"
)


def read(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


def system() -> dict[str, Any]:
    release = dict(re.findall(r'^(\w+)="?([^"\n]*)', read("/etc/os-release"), re.MULTILINE))
    memory = dict(re.findall(r"(\w+): +(\d+) kB", read("/proc/meminfo")))
    product = [read("/sys/class/dmi/id/product_name"), read("/etc/dgx-release")]
    return {
        "distribution": release.get("ID", platform.system()),
        "distribution_version": release.get("VERSION_ID", ""),
        "architecture": platform.machine(),
        "has_systemd": Path("/run/systemd/system").is_dir(),
        "is_dgx": "DGX" in " ".join(product),
        "memory_gb": int(memory["MemTotal"]) * 1024 / 1e9,
        "available_memory_gb": int(memory["MemAvailable"]) * 1024 / 1e9,
        "login": os.environ.get("SUDO_USER", "root"),
        "login_uid": os.environ.get("SUDO_UID", "0"),
    }


def gpus(module: AnsibleModule) -> dict[str, Any]:
    on_the_bus = any(
        read(device / "vendor") == NVIDIA_VENDOR and read(device / "class")[:4] == DISPLAY_CLASS
        for device in Path("/sys/bus/pci/devices").glob("*")
    )
    if not shutil.which("nvidia-smi"):
        return {"gpus": [], "driver_error": "nvidia-smi is not installed" if on_the_bus else None}
    query = "--query-gpu=name,driver_version,memory.total,memory.free"
    status, out, err = module.run_command(
        ["timeout", "60", "nvidia-smi", query, "--format=csv,noheader,nounits"]
    )
    if status:
        return {"gpus": [], "driver_error": (out or err).strip() or "nvidia-smi did not answer"}
    rows = [line.rsplit(", ", 3) for line in out.splitlines() if line.count(", ") >= 3]
    found = [
        {"name": name, "driver": driver, "memory_gb": gigabytes(total), "free_gb": gigabytes(free)}
        for name, driver, total, free in rows
    ]
    devices = gpu_devices(Path("/proc/driver/nvidia/gpus"))
    for number, gpu in enumerate(found):
        gpu["device"] = devices[number] if len(devices) == len(found) else None
    return {"gpus": found, "driver_error": None}


def gpu_devices(described: Path) -> list[str]:
    """In the order of the PCI bus, which is nvidia-smi's and need not be that of their numbers."""
    text = "\n".join(map(read, sorted(described.glob("*/information"))))
    return [f"/dev/nvidia{minor}" for minor in re.findall(r"Device Minor:\s*(\d+)", text)]


def has_gpus_by_the_hook_alone(container: dict[str, Any]) -> bool:
    config = container["HostConfig"]
    asked = [one for one in config.get("DeviceRequests") or () if one.get("Driver") != "cdi"]
    named = [one for one in config.get("Devices") or () if "nvidia" in one["PathOnHost"]]
    return bool(asked or config.get("Runtime") == "nvidia") and not named


def place_of_images(info: dict[str, Any], containerd_config: str) -> str:
    """A new Docker 29 leaves them to containerd, whatever its own data-root is."""
    own = str(info.get("DockerRootDir") or "/var/lib/docker")
    if "io.containerd.snapshotter" not in str(info.get("DriverStatus")) or "/snap/" in own:
        return own
    moved = re.search(r"^root *= *[\"'](.+)[\"']", containerd_config, re.MULTILINE)
    return moved[1] if moved else "/var/lib/containerd"


def gigabytes(mebibytes: str) -> float | None:
    return int(mebibytes) * 2**20 / 1e9 if mebibytes.isdigit() else None  # a Spark says "[N/A]"


def docker(module: AnsibleModule) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The engine, and what `docker inspect` says of its running containers."""
    engine: dict[str, Any] = {
        "installed": bool(shutil.which("docker")),
        "has_toolkit": bool(shutil.which("nvidia-container-runtime-hook")),
        "error": None,
        "root": "/var/lib/docker",
        "images": [],
        "containers": [],
        "exposed_to_reloads": [],
    }
    if not engine["installed"]:
        return engine, []

    def ask(*words: str) -> str:
        status, out, err = module.run_command(["timeout", "60", "docker", *words])
        if status:
            engine["error"] = engine["error"] or err.strip() or "docker did not answer"
        return str(out).strip()

    running = ask("ps", "--quiet").split()
    if engine["error"]:
        return engine, []
    info = json.loads(ask("info", "--format", "{{json .}}") or "{}")
    engine["root"] = place_of_images(info, read("/etc/containerd/config.toml"))
    engine["images"] = ask("images", "--format", "{{.Repository}}:{{.Tag}}").split()
    # A container may end between the two calls. The others are still described.
    described = module.run_command(["docker", "inspect", *running])[1] if running else ""
    containers = json.loads(described or "[]")
    engine["containers"] = [container["Name"].lstrip("/") for container in containers]
    engine["exposed_to_reloads"] = [
        container["Name"].lstrip("/")
        for container in containers
        if info.get("CgroupDriver") == "systemd" and has_gpus_by_the_hook_alone(container)
    ]
    return engine, containers


def listening_sockets() -> Iterator[tuple[str, int, str]]:
    for table in ("tcp", "tcp6"):
        for line in read(f"/proc/net/{table}").splitlines()[1:]:
            fields = line.split()
            if fields[3] == TCP_LISTEN:
                digits, port = fields[1].split(":")
                words = [int(word, 16) for word in re.findall(".{8}", digits)]
                address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
                yield str(address), int(port, 16), f"socket:[{fields[9]}]"


def listeners(containers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    holders: dict[str, list[int]] = {}
    cgroups: dict[int, str] = {}
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        cgroups[pid] = read(f"/proc/{pid}/cgroup")
        for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
            with contextlib.suppress(OSError):
                holders.setdefault(os.readlink(descriptor), []).append(pid)

    def describe(address: str, port: int, pids: list[int]) -> dict[str, Any]:
        inside = next((c for c in containers if pids and c["Id"] in cgroups[pids[0]]), None)
        return {
            "address": address,
            "port": port,
            "pids": pids,
            "process": read(f"/proc/{pids[0]}/comm") if pids else None,
            "container": inside["Name"].lstrip("/") if inside else None,
            "image": inside["Config"]["Image"] if inside else None,
        }

    # Published ports come first: behind them is the container, not Docker's proxy.
    published = [
        describe(
            bound["HostIp"], int(bound["HostPort"]), [p for p in cgroups if c["Id"] in cgroups[p]]
        )
        for c in containers
        for bindings in (c["NetworkSettings"]["Ports"] or {}).values()
        for bound in bindings or ()
    ]
    return published + [
        describe(address, port, holders.get(name, []))
        for address, port, name in listening_sockets()
    ]


def has_address(address: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True


def firewall_error(module: AnsibleModule, has_docker: bool) -> str | None:
    """The rule is tried in a network namespace of its own, which ends with the command."""
    if not (iptables := module.get_bin_path("iptables")):
        return "it is not installed" if has_docker else None  # docker.io brings it
    status, _, err = module.run_command(["unshare", "--net", iptables, *TRIAL_RULE.split()])
    was_tried = not err.startswith("unshare:")
    return (" ".join(err.split()) or f"status {status}") if status and was_tried else None


def disk(path: str) -> dict[str, Any]:
    existing = Path(path)
    while not existing.exists():
        existing = existing.parent
    return {"device": existing.stat().st_dev, "free_gb": shutil.disk_usage(existing).free / 1e9}


def size_of(snapshot: Path) -> int:
    """Mistral's hold one consolidated file beside the usual shards."""
    files = [file for file in snapshot.glob("*.safetensors") if file.exists()]
    shards = [file for file in files if not file.name.startswith("consolidated")]
    return sum(file.stat().st_size for file in shards or files)


def hf_cache(path: str) -> dict[str, Any]:
    models = {}
    for folder in Path(path, "hub").glob("models--*"):
        weights = {file.resolve() for file in folder.glob("snapshots/*/*.safetensors")}
        # A cache may hold several commits, and one of them is served.
        sizes = [size_of(snapshot) for snapshot in folder.glob("snapshots/*")]
        name = folder.name.removeprefix("models--").replace("--", "/", 1)
        models[name] = {
            "size_gb": max(sizes, default=0) / 1e9,
            "whole": bool(weights) and not any(folder.glob("blobs/*.incomplete")),
        }
    return {"path": path, "has_token": bool(read(f"{path}/token")), "models": models}


def folders() -> dict[str, list[int]]:
    """Ours, each with its owner and mode. A task that would change none is then left out."""
    found = [*map(Path, OURS), *Path(DATA).glob("*"), *Path(OURS[0]).rglob("*")]
    states = {str(path): path.stat() for path in found if path.is_dir()}
    return {path: [state.st_uid, state.st_mode & 0o7777] for path, state in states.items()}


def main() -> None:
    module = AnsibleModule(
        {"hf_cache": {"default": "auto"}, "listen_address": {"default": "0.0.0.0"}},
        supports_check_mode=True,
    )
    host = {**system(), **gpus(module)}
    host["docker"], containers = docker(module)
    homes = [pwd.getpwnam(user).pw_dir for user in (host["login"], "root")]
    caches = [OWN_CACHE, *(f"{home}/.cache/huggingface" for home in homes)]
    if module.params["hf_cache"] != "auto":
        caches = [os.path.join(homes[0], module.params["hf_cache"].removeprefix("~/"))]
    host["hf_caches"] = [hf_cache(path) for path in dict.fromkeys(caches)]
    host["stored_tokens"] = [path.parent.name for path in Path(OURS[0]).glob("vllm*/hf-token")]
    host["units"] = sorted(path.name for path in Path("/etc/systemd/system").glob("dgxlens-*"))
    host["folders"] = folders()
    host["has_needrestart"] = Path("/etc/needrestart/conf.d").is_dir()
    current = Path("/opt/dgxlens/current")
    host["bundle"] = os.readlink(current) if current.is_symlink() and current.exists() else None
    host["disks"] = {path: disk(path) for path in (DATA, host["docker"]["root"], *caches)}
    host["listeners"] = listeners(containers)
    host["has_listen_address"] = has_address(module.params["listen_address"])
    host["firewall_error"] = firewall_error(module, host["docker"]["installed"])
    module.exit_json(changed=False, host=host)


if __name__ == "__main__":
    main()
