"""The roles' filters: plain data in and out, and each error as a message."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from dgxlens.deploy import (
    addresses,
    bundle,
    cluster,
    gate,
    hosts,
    preflight,
    removal,
    servers,
    sidecar,
    unmanaged_server,
)
from dgxlens.deploy.host import unmade_on
from dgxlens.deploy.monitoring import alertmanager, prometheus, targets
from dgxlens.deploy.rollout.unit_file import command_line


def _plain(value: Any) -> Any:
    """Ansible hands over lazy containers and tagged strings."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return "".join(value) if isinstance(value, str) else value


def _as_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            return _plain(function(*_plain(arguments), **_plain(named)))
        except gate.REFUSALS as error:
            raise AnsibleFilterError(str(error)) from None

    return call


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "alertmanager_files": alertmanager.files,
    "authority": addresses.authority,
    "budget_text": sidecar.budget_text,
    "bundle_name": bundle.name,
    "check_host": preflight.check_host,
    "command_line": command_line,
    "examine_vllm": unmanaged_server.examine,
    "hidden_files": gate.hidden_files,
    "host_folder": lambda *names: str(hosts.folder_of(*names)),
    "lint_servers": gate.lint_servers,
    "misspellings": gate.misspellings,
    "passing_plan": gate.passing_plan,
    "paths_to_remove": removal.paths_to_remove,
    "place_in_cluster": cluster.place_in,
    "prometheus_files": prometheus.files,
    "prometheus_settings": prometheus.checked,
    "secret": sidecar.one_word,
    "servers": servers.servers_on,
    "sidecar_settings": sidecar.settings,
    "targets": targets.describe,
    "units_to_remove": removal.units_to_remove,
    "unmade_on": unmade_on,
}

FILTERS = {f"dgxlens_{name}": _as_filter(function) for name, function in _FUNCTIONS.items()}
