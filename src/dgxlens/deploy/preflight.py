"""A host and what the deploy needs of it -> every problem, each with its fix."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from dgxlens.deploy.host import Host, cache_for, cached_size_gb, gpus_on, listener_on, plan_on
from dgxlens.deploy.servers import spec_of, suffix_of
from dgxlens.errors import UserError
from dgxlens_lint.deployment import DEFAULT_SERVER, Plan, ServerSpec, boolean, weights_gb
from dgxlens_lint.knowledge.reported import most_memory_share_on_spark

_OLDEST_SYSTEMS = {"ubuntu": 22, "debian": 12}
_ARCHITECTURES = ("x86_64", "aarch64")
_CUDA_13_DRIVER = 580
_CUDA_12_DRIVER = 525
_VLLM_IMAGE_GB = 25
_WORKING_ROOM_GB = 3


class Needs(NamedTuple):
    servers: Mapping[str, Plan | None]
    """By name. None where vLLM is not ours to start."""
    ports: Mapping[str, tuple[int, str]]
    """Role variable -> the port, and the container that is to hold it."""
    listen_address: str
    token_given: bool
    may_restart_docker: bool
    taken_over: Mapping[str, str] = MappingProxyType({})
    """Our container -> the hand-started one that it is to replace."""
    sizes_gb: Mapping[str, float | None] = MappingProxyType({})
    """Of each server's weights, as the user states it or as they were measured."""
    firewall: bool = True

    @property
    def plans(self) -> dict[str, Plan]:
        return {name: plan for name, plan in self.servers.items() if plan}


class Problem(NamedTuple):
    what: str
    fix: str


def check_host(
    host: Host,
    *,
    servers: Sequence[Mapping[str, Any]],
    services: Sequence[Mapping[str, Any]],
    listen_address: str,
    token_given: bool,
    may_restart_docker: object,
    skip: Sequence[str],
    model_sizes: Mapping[str, float | None] = MappingProxyType({}),
    firewall: bool = True,
) -> dict[str, Any]:
    """`services` are the other containers, each with its `name` and its `ports` by variable."""
    specs = [spec_of(server) for server in servers]
    ports = dict(_ports_of_servers(specs)) | {
        variable: (int(port), f"dgxlens-{service['name']}")
        for service in services
        for variable, port in service["ports"].items()
    }
    needs = Needs(
        servers={spec.name: plan_on(spec, host) if spec.managed else None for spec in specs},
        ports=ports,
        listen_address=listen_address,
        token_given=token_given,
        firewall=firewall,
        may_restart_docker=boolean("preflight_may_restart_docker", may_restart_docker),
        sizes_gb={
            spec.name: model_sizes.get(spec.name)
            if spec.model_size_gb == "auto"
            else spec.model_size_gb
            for spec in specs
        },
        taken_over={
            f"dgxlens-vllm{suffix_of(spec.name)}": spec.take_over
            for spec in specs
            if spec.take_over
        },
    )
    return {"problems": report(host, needs, skip), "unchecked": unchecked(host, needs, skip)}


def _ports_of_servers(specs: Sequence[ServerSpec]) -> Iterator[tuple[str, tuple[int, str]]]:
    for spec in specs:
        suffix = suffix_of(spec.name)
        whose = f" of {spec.name}" if suffix else ""
        if spec.managed:
            yield f"vllm_port{whose}", (spec.port, f"dgxlens-vllm{suffix}")
        yield f"wirelog_port{whose}", (spec.wirelog_port, f"dgxlens-wirelog{suffix}")
        yield f"wirelog_admin_port{whose}", (spec.wirelog_admin_port, f"dgxlens-wirelog{suffix}")


def report(host: Host, needs: Needs, skip: Sequence[str] = ()) -> str:
    """Empty if the host is fit."""
    if unknown := sorted(set(skip) - {*CHECKS, "token"}):
        raise UserError(f"preflight_skip names {unknown[0]!r}. The checks: {', '.join(CHECKS)}.")
    found = [
        f"{name}: {problem.what}\n  fix: {problem.fix}"
        for name, check in CHECKS.items()
        if name not in skip
        for problem in check(host, needs)
    ]
    return "\n".join(dict.fromkeys(found))


def unchecked(host: Host, needs: Needs, skip: Sequence[str] = ()) -> list[str]:
    notes = [f"{name}: skipped, as preflight_skip asks." for name in skip]
    notes += dict.fromkeys(
        f"disk, memory: the size of {plan.model} is not known, so it was not counted. State it in"
        " vllm_model_size_gb."
        for name, plan in needs.plans.items()
        if _size_of_weights(host, needs, name) is None
    )
    notes += [] if "token" in skip else _without_a_token(host, needs)
    return notes


def _os(host: Host, _: Needs) -> Iterator[Problem]:
    """The system or the architecture is not supported, or systemd does not run."""
    name, version = host["distribution"], host["distribution_version"]
    # Debian's testing and unstable carry no number.
    if name not in _OLDEST_SYSTEMS or (version and _major(version) < _OLDEST_SYSTEMS[name]):
        yield Problem(
            f"{name} {version} is not supported.", "Use Ubuntu 22.04, Debian 12 or later."
        )
    if host["architecture"] not in _ARCHITECTURES:
        yield Problem(f"There are no images for {host['architecture']}.", "Use amd64 or arm64.")
    if not host["has_systemd"]:
        yield Problem("systemd is not running.", "Deploy to the host itself, not to a container.")


def _driver(host: Host, needs: Needs) -> Iterator[Problem]:
    """A GPU has no working driver, or one that is too old for the image."""
    for plan in needs.plans.values():
        if plan.profile != "cpu":
            yield from _driver_for(plan, host)


def _driver_for(plan: Plan, host: Host) -> Iterator[Problem]:
    if not host["gpus"]:
        yield Problem(
            f"No GPU can be used: {host['driver_error'] or 'none was found'}",
            "Install NVIDIA's driver and reboot; dgxlens never does. Or set vllm_profile: cpu.",
        )
        return
    # The official images are built for CUDA 13 from 0.20.0 on, unless the tag says otherwise.
    cuda_13 = re.search(r"cu13\d|vllm-openai:v(0\.[2-9]\d|[1-9])(?!.*cu12)", plan.image)
    driver, least = host["gpus"][0]["driver"], _CUDA_13_DRIVER if cuda_13 else _CUDA_12_DRIVER
    if _major(driver) < least:
        yield Problem(
            f"{plan.image} needs driver {least} or later, and this is {driver}.",
            "Upgrade the driver, or set vllm_image to a build for an older CUDA (a -cu129 tag).",
        )


def _docker(host: Host, needs: Needs) -> Iterator[Problem]:
    """Docker does not answer or is a snap, or installing the toolkit would stop containers."""
    docker = host["docker"]
    if docker["error"]:
        yield Problem(
            f"Docker is installed and does not answer: {docker['error']}",
            "Start it with `systemctl enable --now docker`, or see `journalctl -u docker`.",
        )
    if docker["root"].startswith("/var/snap/"):
        yield Problem(
            "Docker is a snap, which cannot mount /etc/dgxlens.",
            "Run `snap remove docker`. The next deploy installs docker.io.",
        )
    others = [name for name in docker["containers"] if not name.startswith("dgxlens-")]
    if host["gpus"] and not docker["has_toolkit"] and others and not needs.may_restart_docker:
        yield Problem(
            "NVIDIA's container toolkit is missing. Installing it restarts Docker, which would"
            f" stop {', '.join(others)}.",
            "Set preflight_may_restart_docker: true, or install the toolkit when it suits you.",
        )


def _ports(host: Host, needs: Needs) -> Iterator[Problem]:
    """A port is taken or set twice, or no interface has `wirelog_listen_address`."""
    claimed: dict[int, str] = {}
    for variable, (port, container) in needs.ports.items():
        holder = listener_on(host, port)
        fix = f"Set {variable} to a free port."
        if not 1024 <= port <= 65535:
            yield Problem(f"{variable} is {port}.", "Choose one from 1024 to 65535.")
        elif port in claimed:
            yield Problem(f"{claimed[port]} and {variable} are both {port}.", fix)
        elif holder and holder["container"] not in _makes_way(container, needs):
            who = f"container {holder['container']}" if holder["container"] else holder["process"]
            if variable.startswith("vllm_port"):
                fix += " If that is your own vLLM, vllm_managed: false watches it as it is."
                if name := holder["container"]:
                    fix += f" vllm_take_over: {name} replaces it, and can roll back to it."
            yield Problem(f"Port {port} is held by {who or 'another program'}.", fix)
        claimed[port] = variable
    if not host["has_listen_address"]:
        yield Problem(
            f"No interface has the address {needs.listen_address}.",
            "Bring the interface up (`tailscale up`), or correct wirelog_listen_address.",
        )


def _firewall(host: Host, needs: Needs) -> Iterator[Problem]:
    """iptables is missing or cannot close a port, unless `preflight_firewall` is off."""
    if needs.firewall and (error := host["firewall_error"]):
        yield Problem(
            f"iptables cannot close the services' ports, so none would start: {error}",
            "Install iptables, and reboot if the kernel was updated. Or set preflight_firewall:"
            " false, which opens vLLM and the monitoring to every login on the host.",
        )


def _makes_way(container: str, needs: Needs) -> set[str]:
    """The containers that stop before this one starts, and so give back their port and memory."""
    return {container, needs.taken_over.get(container, container)}


def _disk(host: Host, needs: Needs) -> Iterator[Problem]:
    """There is no room for the data, or for an image or weights that are yet to be fetched."""
    wanted: Counter[str] = Counter({"/var/lib/dgxlens": _WORKING_ROOM_GB})
    for image in {plan.image for plan in needs.plans.values()}:
        if image not in host["docker"]["images"] and "@" not in image:
            wanted[host["docker"]["root"]] += _VLLM_IMAGE_GB
    for model, name in {plan.model: name for name, plan in needs.plans.items()}.items():
        if not _has_weights(host, model):
            wanted[cache_for(host, model)["path"]] += math.ceil(
                _size_of_weights(host, needs, name) or 0
            )
    by_device: dict[int, list[str]] = {}
    for path in +wanted:
        by_device.setdefault(host["disks"][path]["device"], []).append(path)
    for paths in by_device.values():
        free, total = host["disks"][paths[0]]["free_gb"], sum(wanted[path] for path in paths)
        if free < total:
            parts = ", ".join(f"{wanted[path]} in {path}" for path in paths)
            yield Problem(
                f"About {total} GB are needed ({parts}), and {free:.0f} are free.",
                "Make room, or point vllm_hf_cache at a larger disk.",
            )


def _memory(host: Host, needs: Needs) -> Iterator[Problem]:
    """The weights exceed vLLM's share, it is not free, or on a Spark their size is unknown."""
    for name, plan in needs.plans.items():
        weights = _size_of_weights(host, needs, name)
        if weights is None and plan.profile == "spark":
            yield Problem(
                f"The size of {plan.model} cannot be told from its files or from Hugging Face, and"
                " a Spark freezes when its memory runs out.",
                "Check vllm_model, or set vllm_model_size_gb to the size of its weights.",
            )
        making_way = _makes_way(f"dgxlens-vllm{suffix_of(name)}", needs)
        yield from _memory_for(plan, weights, host, making_way)
    most = most_memory_share_on_spark()
    shares = [plan.memory_share or 0 for plan in needs.plans.values() if plan.profile == "spark"]
    if len(shares) > 1 and round(sum(shares), 6) > most:
        yield Problem(
            f"Together the servers take {sum(shares):g} of a Spark's memory, which can freeze it.",
            f"Lower their vllm_gpu_memory_utilization to {most} or less in all.",
        )


def _memory_for(
    plan: Plan, weights: float | None, host: Host, making_way: set[str]
) -> Iterator[Problem]:
    gpus = gpus_on(host, plan.gpus)[: plan.tensor_parallel_size]
    if plan.profile != "cpu" and 0 < len(host["gpus"]) <= max(plan.gpus or [0]):
        yield Problem(
            f"vllm_gpus is {list(plan.gpus or ())}, and the host has {len(host['gpus'])} GPUs.",
            "Count them from 0, as nvidia-smi does.",
        )
    if plan.profile != "cpu" and 0 < len(gpus) < plan.tensor_parallel_size:
        yield Problem(
            f"vllm_tensor_parallel_size is {plan.tensor_parallel_size}, with {len(gpus)} GPUs.",
            "Lower it, or set it to auto.",
        )
    share = plan.memory_share or 1
    on_the_host = (host["memory_gb"], host["available_memory_gb"])
    pools = [on_the_host] if plan.profile == "cpu" else []
    pools = pools or [
        (gpu["memory_gb"], gpu["free_gb"] or 0) if gpu["memory_gb"] else on_the_host for gpu in gpus
    ]
    usable = plan.nodes * share * sum(total for total, _ in pools)
    if pools and weights and weights > usable:
        yield Problem(
            f"{plan.model} takes about {weights:.0f} GB, and vLLM may use {usable:.0f}.",
            "Set vllm_model to a smaller or a quantised model. If vLLM shrinks it as it loads, set"
            " vllm_model_size_gb to what it then takes.",
        )
    if plan.memory_share and making_way.isdisjoint(host["docker"]["containers"]):
        for total, free in pools:
            if free < share * total:
                yield Problem(
                    f"vLLM will ask for {share * total:.0f} GB, and {free:.0f} are free.",
                    "Stop what else uses that memory, or lower vllm_gpu_memory_utilization.",
                )
                break


def _without_a_token(host: Host, needs: Needs) -> Iterator[str]:
    """No problem: open weights need none, and a download that is refused changes nothing."""
    for name, plan in needs.plans.items():
        has_token = needs.token_given or f"vllm{suffix_of(name)}" in host["stored_tokens"]
        if not (
            has_token or _has_weights(host, plan.model) or cache_for(host, plan.model)["has_token"]
        ):
            yield (
                f"token: {plan.model} must be downloaded, and there is no Hugging Face token. If it"
                " is gated, run again with HF_TOKEN set, or put vllm_hf_token in a vault."
            )


def _servers(host: Host, needs: Needs) -> Iterator[Problem]:
    """A server is installed that the inventory does not name.

    It is never removed unasked: the inventory may simply be the wrong one.
    """
    was_a_worker = "dgxlens-cluster.service" in host["units"] and not any(
        unit.startswith("dgxlens-wirelog") for unit in host["units"]
    )
    if was_a_worker and needs.servers and "cluster" not in host:
        fix = "Set its vllm_cluster again, or run `dgxlens teardown` for it first."
        yield Problem("This host is a worker of a cluster.", fix)
    for unit in host["units"] if needs.servers else ():
        found = re.fullmatch(r"dgxlens-wirelog(?:-(.+))?\.service", unit)
        if found and (name := found[1] or DEFAULT_SERVER) not in needs.servers:
            yield Problem(
                f"The server {name} is installed, and vllm_instances does not name it.",
                f"Add an entry with that name, or run `dgxlens teardown --server {name}`.",
            )


CHECKS: Mapping[str, Callable[[Host, Needs], Iterator[Problem]]] = {
    "os": _os,
    "driver": _driver,
    "docker": _docker,
    "ports": _ports,
    "firewall": _firewall,
    "disk": _disk,
    "memory": _memory,
    "servers": _servers,
}


def _has_weights(host: Host, model: str) -> bool:
    return model.startswith("/") or cached_size_gb(host, model) is not None


def _size_of_weights(host: Host, needs: Needs, server: str) -> float | None:
    """The table of estimates serves a host that can reach neither the files nor their listing."""
    model = needs.plans[server].model
    return needs.sizes_gb.get(server) or cached_size_gb(host, model) or weights_gb(model)


def _major(version: str) -> int:
    digits = re.match(r"\d+", version)
    return int(digits[0]) if digits else 0
