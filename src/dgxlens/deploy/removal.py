"""What a teardown removes, and in which order."""

import re
from collections.abc import Iterable

from dgxlens.deploy import hosts
from dgxlens.deploy.servers import suffix_of
from dgxlens.deploy.sidecar import GENERATED
from dgxlens.errors import UserError

# Alertmanager goes first, to report none of this. A sidecar goes before its vLLM, so that open
# streams can finish.
_OF_THE_HOST = ("alertmanager", "grafana", "prometheus", "gpu-exporter", "node-exporter", "cluster")
_OF_A_SERVER = ("recover", "rollout", "verify", "backup", "wirelog", "vllm")
_WAYS = ("alertmanager.json", "grafana.json")


def units_to_remove(units: Iterable[str], server: str) -> list[str]:
    """Of the installed `units`, those of one server or, if none is named, all of ours."""
    suffix = re.escape(suffix_of(server)) if server else "(-[a-z0-9-]+)?"
    names = [*(() if server else _OF_THE_HOST), *(name + suffix for name in _OF_A_SERVER)]
    timers_first = sorted(set(units), key=lambda unit: (not unit.endswith(".timer"), unit))
    return [
        unit
        for name in names
        for unit in timers_first
        if re.fullmatch(rf"dgxlens-{name}\.(service|timer)", unit)
    ]


def paths_to_remove(host: str, server: str, purge: bool) -> dict[str, list[str]]:
    data = _data_of(server) if purge else []
    return {"there": data, "here": records_to_remove(host, server, with_keys=purge)}


def _data_of(server: str) -> list[str]:
    """The folders of one server or, if none is named, all of ours. Servers share the weights."""
    if not server:
        return ["/var/lib/dgxlens", "/etc/dgxlens", "/opt/dgxlens"]
    suffix = suffix_of(checked_server(server))
    data = ("wirelog", "backups", "rollout", "live", "vllm")
    return [
        *(f"/var/lib/dgxlens/{name}{suffix}" for name in data),
        *(f"/etc/dgxlens/{name}{suffix}" for name in ("wirelog", "vllm")),
    ]


def records_to_remove(host: str, server: str, with_keys: bool = False) -> list[str]:
    """The files by which this machine's commands find those servers, and their monitoring."""
    if with_keys and server == hosts.DEFAULT_SERVER:  # it shares its folder with the host
        return [str(hosts.folder_of(host) / name) for name in (*GENERATED, "clients", "host.json")]
    if with_keys:
        return [str(hosts.folder_of(host, server or hosts.DEFAULT_SERVER))]
    of_the_host = [] if server else [hosts.folder_of(host) / name for name in _WAYS]
    return [str(path) for path in of_the_host if path.exists()] + [
        str(deployed.folder / "host.json")
        for deployed in hosts.deployed_hosts()
        if deployed.host == host and server in ("", deployed.server)
    ]


def checked_server(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]+", name):
        raise UserError(f"{name!r} is no server's name. `dgxlens status` lists them.")
    return name
