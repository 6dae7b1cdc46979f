"""The roles' filters: plain data in and out, and each error as a message."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleFilterError

from dgxlens.deploy import (
    addresses,
    bundle,
    credentials,
    gate,
    hosts,
    preflight,
    removal,
    rollout_play,
    servers,
    unmanaged_server,
)
from dgxlens.deploy.host import Host, listener_on, plan_on, unmade_on
from dgxlens.deploy.monitoring import alertmanager, prometheus, targets
from dgxlens.deploy.rollout.unit_file import command_line
from dgxlens.deploy.servers import docker_options
from dgxlens.errors import UserError
from dgxlens_lint.deployment import VariableError, boolean
from dgxlens_lint.findings import LintError

_REFUSALS = (UserError, VariableError, LintError)


def lint(settings: Mapping[str, Any], host: Host | None = None) -> dict[str, Any]:
    try:
        verdict = gate.on_host(settings, host) if host else gate.before_connecting(settings)
    except _REFUSALS as error:
        return {"passed": False, "report": str(error)}
    return {"passed": not verdict.rejected, "report": verdict.report}


def lint_servers(
    settings: Mapping[str, Any], instances: object, host: Host | None = None
) -> dict[str, Any]:
    """The gate's verdict on all of a host's servers that are ours to start."""
    try:
        every = servers.servers(settings, instances)
        for server in every:
            rollout_play.terms_of(server)
    except _REFUSALS as error:
        return {"passed": False, "report": str(error)}
    verdicts = {server["name"]: lint(server, host) for server in every if server["vllm_managed"]}
    reports = [
        f"Server {name}:\n{verdict['report']}" if instances else verdict["report"]
        for name, verdict in verdicts.items()
        if verdict["report"]
    ]
    return {"passed": all(one["passed"] for one in verdicts.values()), "report": "\n".join(reports)}


def linted_plan(settings: Mapping[str, Any], host: Host) -> dict[str, Any]:
    """The only way from the role's variables to vLLM's arguments. Fails unless the gate passes."""
    plan = gate.passing_plan(settings, host)
    return {**plan._asdict(), "docker_options": docker_options(plan, host)}


def check_host(
    host: Host,
    *,
    settings: Mapping[str, Any] | None = None,
    servers: Sequence[Mapping[str, Any]] = (),
    services: Mapping[str, Mapping[str, Any]],
    listen_address: str,
    token_given: bool,
    may_restart_docker: object,
    skip: Sequence[str],
) -> dict[str, Any]:
    needs = preflight.Needs(
        plan=plan_on(settings, host) if settings else None,
        servers={
            server["name"]: plan_on(server, host) if server["vllm_managed"] else None
            for server in servers
        },
        taken_over={
            f"dgxlens-vllm{server['suffix']}": server["vllm_take_over"]
            for server in servers
            if server.get("vllm_take_over")
        },
        ports={
            variable: (int(port), f"dgxlens-{name}")
            for name, ports in services.items()
            for variable, port in ports.items()
        },
        listen_address=listen_address,
        token_given=token_given,
        may_restart_docker=boolean("preflight_may_restart_docker", may_restart_docker),
    )
    return {
        "problems": preflight.report(host, needs, skip),
        "unchecked": preflight.unchecked(host, needs, skip),
    }


def vllm_address(host: Host, port: int | str) -> str:
    """Loopback, unless a hand-started server is bound to one other address."""
    listener = listener_on(host, int(port))
    return addresses.dial(listener["address"] if listener else addresses.LOOPBACK, port)


def budget_text(path: str) -> str:
    """Empty for the shipped default. A file that the sidecar would refuse is refused here."""
    if not path:
        return ""
    from dgxlens.monitor.budget import read_budget  # slow to import

    read_budget(file := Path(path).expanduser())
    return file.read_text("utf-8-sig")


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
        except _REFUSALS as error:
            raise AnsibleFilterError(str(error)) from None

    return call


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "alertmanager_files": alertmanager.files,
    "alertmanager_handover": alertmanager.files_to_hand_over,
    "alertmanager_notes": alertmanager.notes,
    "authority": addresses.authority,
    "budget_text": budget_text,
    "bundle_name": bundle.name,
    "check_host": check_host,
    "claims": servers.claims,
    "command_line": command_line,
    "dial": addresses.dial,
    "environment_lines": credentials.environment_lines,
    "header_lines": credentials.header_lines,
    "host_folder": lambda *names: str(hosts.folder_of(*names)),
    "key_lines": credentials.key_lines,
    "lint": lint,
    "lint_servers": lint_servers,
    "linted_plan": linted_plan,
    "listen": addresses.listen,
    "listener_on": lambda host, port: listener_on(host, int(port)),
    "misspellings": gate.misspellings,
    "networks": addresses.networks,
    "prometheus_files": prometheus.files,
    "prometheus_handover": prometheus.files_to_hand_over,
    "prometheus_notes": prometheus.notes,
    "records_to_remove": removal.records_to_remove,
    "secret": credentials.one_word,
    "sensor_deployment": unmanaged_server.deployment,
    "sensor_notes": unmanaged_server.notes,
    "sensor_problem": unmanaged_server.problem,
    "server_secret": servers.secret_of,
    "servers": servers.servers,
    "takeover_problem": unmanaged_server.takeover_problem,
    "takes_over": unmanaged_server.takes_over,
    "targets": targets.describe,
    "to_generate": credentials.to_generate,
    "token_lines": credentials.token_lines,
    "units_to_remove": removal.units_to_remove,
    "unmade_on": unmade_on,
    "vllm_address": vllm_address,
}


def as_filters(functions: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    return {f"dgxlens_{name}": _as_filter(function) for name, function in functions.items()}


FILTERS = as_filters(_FUNCTIONS)
