"""`vllm_instances`: several servers on one host, and what they must not share."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from dgxlens_lint.deployment._values import VariableError, share
from dgxlens_lint.deployment.spec import DEFAULT_SERVER, SETTINGS, default_of

INSTANCES = "vllm_instances"
MOST_SERVERS = 32
# Each process also keeps a CUDA context outside its share.
MOST_OF_A_GPU = 0.95

_PORTS = ("vllm_port", "wirelog_port", "wirelog_admin_port")
_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?")
_EXAMPLE = "[{name: coder, vllm_gpus: [0]}]"

Settings = Mapping[str, Any]


def servers_of(variables: Settings) -> list[dict[str, Any]]:
    """Each server's variables, with its `name`. Raises VariableError."""
    shared = {name: value for name, value in variables.items() if name != INSTANCES}
    servers = [{**shared, **entry} for entry in entries_of(variables.get(INSTANCES))]
    if clashes := [*_shared_ports(servers), *_shared_gpus(servers)]:
        raise VariableError(INSTANCES, "overlap. " + " ".join(clashes))
    return servers


def entries_of(listed: object) -> list[dict[str, Any]]:
    """Without any, a host has the one server that its own variables describe."""
    if not listed:
        return [{"name": DEFAULT_SERVER}]
    if not isinstance(listed, list | tuple) or not all(isinstance(e, Mapping) for e in listed):
        raise VariableError(INSTANCES, f"must be a list of servers, such as {_EXAMPLE}.")
    if len(listed) > MOST_SERVERS:
        raise VariableError(INSTANCES, f"has {len(listed)} entries. The most is {MOST_SERVERS}.")
    entries = [{**entry, "name": str(entry.get("name") or "")} for entry in listed]
    names = [entry["name"] for entry in entries]
    for name in names:
        if not _NAME.fullmatch(name):
            raise VariableError(
                INSTANCES,
                f"has the name {name!r}. Name each with up to 32 small letters, digits and dashes.",
            )
        if names.count(name) > 1:
            raise VariableError(INSTANCES, f"names {name} twice. Give each its own name.")
    return entries


def _read(server: Settings, variable: str) -> Any:
    """One at a time, as the linter may not know the others."""
    return SETTINGS[variable].read(variable, server.get(variable, default_of(variable)))


def _gpus_of(server: Settings) -> tuple[int, ...]:
    """Empty is all."""
    return () if (gpus := _read(server, "vllm_gpus")) == "all" else gpus


def _shared_ports(servers: Sequence[Settings]) -> Iterator[str]:
    for one, other in combinations(servers, 2):
        if ports := sorted(_ports_of(one) & _ports_of(other)):
            yield (
                f"{one['name']} and {other['name']} both use port {', '.join(ports)}:"
                f" give each its own {', '.join(_PORTS)}."
            )


def _ports_of(server: Settings) -> set[str]:
    return {str(server.get(name, default_of(name))).strip() for name in _PORTS}


def _shared_gpus(servers: Sequence[Settings]) -> Iterator[str]:
    """Servers may share a GPU only by shares that are written down, and that fit."""
    ours = [server for server in servers if _takes_gpus(server)]
    indexes = sorted({index for server in ours for index in _gpus_of(server)}) or [0]
    told = set()
    for index in indexes:
        users = [server for server in ours if index in (_gpus_of(server) or [index])]
        names = " and ".join(server["name"] for server in users)
        if len(users) < 2 or names in told:
            continue
        told.add(names)
        shares = [_share_of(server) for server in users]
        if None in shares:
            yield (
                f"{names} share GPU {index}: give each its own vllm_gpus, or each a"
                " vllm_gpu_memory_utilization so that they fit together."
            )
        elif (total := round(sum(filter(None, shares)), 6)) > MOST_OF_A_GPU:
            yield (
                f"{names} take {total:g} of GPU {index}'s memory: lower their"
                f" vllm_gpu_memory_utilization to {MOST_OF_A_GPU} in all."
            )


def _share_of(server: Settings) -> float | None:
    """A flag among the extra arguments comes last, and so counts."""
    name = "vllm_gpu_memory_utilization"
    extra = " ".join(_read(server, "vllm_extra_args")).replace("_", "-")
    flags = re.findall(r"--gpu-mem[a-z-]*[ =](\S+)", extra)
    given = share(name, flags[-1]) if flags else _read(server, name)
    return given if isinstance(given, float) else None


def _takes_gpus(server: Settings) -> bool:
    on_the_cpu = str(server.get("vllm_profile")).strip().lower() == "cpu"
    return _read(server, "vllm_managed") and not on_the_cpu
