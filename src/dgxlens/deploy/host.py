"""What the `dgxlens_host` module reports, and what follows from it."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from dgxlens_lint.deployment import Plan, Rank, ServerSpec, plan_of


class Gpu(TypedDict):
    name: str
    driver: str
    memory_gb: float | None
    """None on a Spark, whose GPU shares the host's memory."""
    free_gb: float | None
    device: str | None
    """Such as /dev/nvidia0. None where the driver does not tell."""


class Docker(TypedDict):
    installed: bool
    has_toolkit: bool
    error: str | None
    root: str
    images: list[str]
    containers: list[str]
    exposed_to_reloads: list[str]
    """Those whose GPUs systemd does not know of, and may take away at a daemon-reload."""


class Listener(TypedDict):
    address: str
    port: int
    pids: list[int]
    process: str | None
    container: str | None
    image: str | None


class Weights(TypedDict):
    size_gb: float
    whole: bool


class Cache(TypedDict):
    path: str
    has_token: bool
    models: dict[str, Weights]


class Disk(TypedDict):
    device: int
    free_gb: float


class Cluster(TypedDict):
    rank: int
    names: list[str]
    """Of its nodes, the head first."""
    addresses: list[str]
    """Theirs, on the link."""
    interface: str
    master_port: int
    rdma: list[str]


class Host(TypedDict):
    distribution: str
    distribution_version: str
    architecture: str
    has_systemd: bool
    is_dgx: bool
    memory_gb: float
    available_memory_gb: float
    login: str
    login_uid: str
    gpus: list[Gpu]
    driver_error: str | None
    docker: Docker
    hf_caches: list[Cache]
    disks: dict[str, Disk]
    listeners: list[Listener]
    has_listen_address: bool
    firewall_error: str | None
    """Why iptables cannot close a port."""
    has_needrestart: bool
    stored_tokens: list[str]
    """The servers' folders under /etc/dgxlens that hold one."""
    units: list[str]
    folders: dict[str, list[int]]
    """Path -> owner and mode."""
    bundle: str | None
    cluster: NotRequired[Cluster]
    """The vllm role adds it, once the link is found."""


def profile_of(host: Host) -> str:
    if any("GB10" in gpu["name"] for gpu in host["gpus"]):
        return "spark"
    # A GPU with a broken driver is a problem to report, never a reason to serve from the CPU.
    if host["gpus"] or host["driver_error"]:
        return "dgx" if host["is_dgx"] else "generic"
    return "cpu"


def plan_on(spec: ServerSpec, host: Host) -> Plan:
    profile = profile_of(host) if spec.profile == "auto" else spec.profile
    gpus = [] if profile == "cpu" else gpus_on(host, None if spec.gpus == "all" else spec.gpus)
    smallest = min((gpu["memory_gb"] or 0 for gpu in gpus), default=0)
    node = host.get("cluster")
    rank = Rank(node["rank"], len(node["names"]), node["addresses"][0]) if node else None
    return plan_of(spec, profile, len(gpus), smallest or None, rank)


def gpus_on(host: Host, wanted: Sequence[int] | None) -> list[Gpu]:
    return [gpu for index, gpu in enumerate(host["gpus"]) if wanted is None or index in wanted]


def unmade_on(folders: Sequence[Mapping[str, Any]], host: Host) -> list[str]:
    """The folders that were missing at the inspection, or had another owner or mode."""
    return [
        folder["path"]
        for folder in folders
        if host["folders"].get(folder["path"])
        != [int(folder.get("uid", 0)), int(folder.get("mode", "0700"), 8)]
    ]


def cache_for(host: Host, model: str) -> Cache:
    """The cache that already holds the model, else the first: no download goes into a home."""
    holding = [cache for cache in host["hf_caches"] if model in cache["models"]]
    holding.sort(key=lambda cache: not cache["models"][model]["whole"])
    return (holding or host["hf_caches"])[0]


def cached_size_gb(host: Host, model: str) -> float | None:
    """None unless the weights are whole in a cache."""
    cached = cache_for(host, model)["models"].get(model)
    return cached["size_gb"] if cached and cached["whole"] else None


def listener_on(host: Host, port: int) -> Listener | None:
    return next((one for one in host["listeners"] if one["port"] == port), None)
