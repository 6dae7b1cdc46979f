"""What runs on this host, and how it has drifted from what was deployed. Changes nothing."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dgxlens.deploy.rollout import cluster, history, launcher
from dgxlens.deploy.rollout.artifacts import Artifacts
from dgxlens.deploy.rollout.changes import changes, spelt
from dgxlens.deploy.rollout.config import Config
from dgxlens.deploy.rollout.journal import Journal
from dgxlens.deploy.rollout.machine import Machine
from dgxlens.deploy.rollout.paths import NOTHING_DEPLOYED, HostPaths, read
from dgxlens.deploy.rollout.service import VllmService
from dgxlens.deploy.rollout.sidecar import has_sidecar, in_the_sidecar, upstream_status
from dgxlens.deploy.rollout.unit_file import Command
from dgxlens.errors import UserError

LAST_DEPLOYS = 5
_OF_A_SERVER = ("vllm", "wirelog", "verify", "backup", "recover")  # the last three are jobs
_ALERTS = "/api/v2/alerts?silenced=false&inhibited=false"

# Drop-ins that are no drift: the exporters role's, and those that a distribution gives every unit.
_COUNTS_RESTARTS = "/etc/systemd/system/dgxlens-.service.d/count.conf"
_FOR_ALL_SERVICES = "/systemd/system/service.d/"


def survey(machine: Machine, root: Path) -> dict[str, Any]:
    """In the shape of `dgxlens.records.status.HostStatus`."""
    units = sorted(unit.stem for unit in HostPaths(root=root).units.glob("dgxlens-*.service"))
    others = [unit for unit in units if unit.split("-")[1] not in _OF_A_SERVER]
    alerting = read(root / "var/lib/dgxlens/alerting.json")
    problems = [f"{unit} is stopped." for unit in others if not machine.is_active(unit)]
    problems += _left_open(machine, root, units)
    servers = [] if cluster.head_of(root) else HostPaths.of_every_server(root)
    return {
        "servers": [_server(machine, paths) for paths in servers],
        "alerting": _parsed(alerting) if "dgxlens-alertmanager" in units else None,
        "alerts": _alerts(machine, root),
        "problems": problems if units else [NOTHING_DEPLOYED],
    }


def _left_open(machine: Machine, root: Path, units: list[str]) -> Iterator[str]:
    """A firewall's reload can flush the rules, and a rollback can bring back a unit without one."""
    texts = {unit: read(HostPaths(root=root).units / f"{unit}.service") or "" for unit in units}
    closed = [unit for unit in units if "ExecStartPre=iptables " in texts[unit]]
    if not closed:
        return
    rules = {name: machine.run(name, "-w", "-S") for name in ("iptables", "ip6tables")}
    for unit in sorted({*closed, *(unit for unit in units if unit.split("-")[1] == "vllm")}):
        has_ipv6 = "ip6tables -w -I" in texts[unit] and (root / "proc/net/if_inet6").exists()
        tables = [rules["iptables"], *[rules["ip6tables"]] * has_ipv6]
        is_closed = all(f"--comment {unit} " in table.output for table in tables)
        if not is_closed and machine.is_active(unit):
            yield f"{unit} runs without its firewall rule, so its port is open. Deploy again."


def _alerts(machine: Machine, root: Path) -> str | None:
    unit = read(HostPaths(root=root).units / "dgxlens-alertmanager.service") or ""
    port = re.search(r"--web\.listen-address=\S+:(\d+)", unit)
    return machine.get(int(port[1]), _ALERTS) if port else None


def _server(machine: Machine, paths: HostPaths) -> dict[str, Any]:
    unchecked = []
    try:
        journal = Journal.load(paths)
    except UserError as error:
        journal = Journal()
        unchecked.append(str(error))
    server = VllmService(machine, paths, journal.terms)
    live, deployment = journal.live, server.on_disk().deployment
    marker = _parsed(read(paths.live / "rollout.json")) or {}
    is_under_way = launcher.is_under_way(machine, paths)
    drift = []
    if journal.rollout and not is_under_way:
        drift.append(f"Deploy {journal.rollout.id} was cut off. Deploy again, or roll back.")
    if live and not is_under_way:
        drift += _drift(machine, paths, server, live, journal.installed)
        if journal.rejected and journal.is_rejected(journal.rejected):
            what = "The inventory differs, as its last deploy was rolled back by hand"
            drift.append(_sentence(what, live, journal.rejected))
    elif not is_under_way:
        why = "is not managed" if deployment.get("managed") is False else "has no deploy on record"
        unchecked.append(f"Drift was not checked, as this server {why}.")
    sidecar = has_sidecar(machine, paths)
    if not sidecar and (paths.units / f"{paths.name('wirelog')}.service").exists():
        drift.append(f"{paths.name('wirelog')} is stopped, so no client gets through.")
    timer = f"{paths.name('verify')}.timer"
    if (paths.live / "schedule.json").exists() and not machine.is_active(timer):
        drift.append(f"{timer} is stopped.")
    return {
        "server": paths.server,
        "deployment": deployment or None,
        "image_id": live and live.image_id,
        "revision": live and live.revision,
        "standing": live and live.standing,
        "answers": _answers(machine, paths, server),
        "under_way": marker.get("stage", "fetching") if is_under_way else None,
        "drift": drift,
        "ranks": cluster.survey(paths) if live and cluster.workers_of(live) else [],
        "deploys": history.entries(paths)[: -LAST_DEPLOYS - 1 : -1],
        "traffic": _from_the_sidecar(machine, paths, unchecked) if sidecar else None,
        "unchecked": unchecked
        + ([] if sidecar else ["Verdicts and agents were not read, as no sidecar runs."]),
    }


def _answers(machine: Machine, paths: HostPaths, server: VllmService) -> bool:
    """Where the sidecar looks for it, which for a hand-started one need not be loopback."""
    if has_sidecar(machine, paths):
        return upstream_status(machine, paths, "/health") == 200
    return server.answers()


def _drift(
    machine: Machine, paths: HostPaths, server: VllmService, live: Config, installed: Command
) -> Iterator[str]:
    name = live.container or paths.name("vllm")
    container = server.container(name)
    if not (container and container.running):
        yield f"{name} is stopped."
    if live.container:
        return
    if other := server.other_release(live):
        yield f"The server is vLLM {other}, and was deployed as {live.deployment['release']}."
    deployed, files = live.with_command(installed), server.on_disk()
    for path, edited in (
        (paths.unit, replace(deployed, command=files.command, unit=files.unit)),
        (paths.environment, replace(deployed, environment=files.environment)),
    ):
        if edited != deployed:
            yield _sentence(
                f"{path} was {'edited' if path.exists() else 'removed'}", deployed, edited
            )
    if files.deployment != live.deployment:
        yield f"{paths.deployment} was edited, so findings may name the wrong cause."
    state = machine.unit(name)
    for drop_in in state.get("DropInPaths", "").split():
        if drop_in != _COUNTS_RESTARTS and _FOR_ALL_SERVICES not in drop_in:
            yield f"{name} has a drop-in, which no deploy removes: {drop_in}"
    if state.get("UnitFileState") != "enabled":
        yield f"{name} is not enabled, so it will not start at boot."
    if real := server.as_it_runs():
        running = replace(deployed.with_command(real.command), image_id=real.image_id)
        if running.command[1:] != deployed.command[1:] or real.image_id != live.image_id:
            yield _sentence("The container is not the one deployed", deployed, running)
    now = Artifacts(machine, paths).resolved(deployed)
    if not deployed.template_path:  # a rollback may have put its own copy in that place
        now = replace(now, template=deployed.template)
    if not now.starts_like(deployed):
        yield _sentence("The next start would differ", deployed, now)


def _sentence(what: str, before: Config, after: Config) -> str:
    details = "; ".join(map(spelt, changes(before, after))) if after.unit else ""
    return f"{what}: {details}" if details else f"{what}."


def _from_the_sidecar(machine: Machine, paths: HostPaths, unchecked: list[str]) -> Any:
    data = f"/{paths.log.relative_to(paths.root)}"
    done = machine.run(*in_the_sidecar(paths, "status", "--data", data, "--format", "json"))
    if (traffic := _parsed(done.output)) is None:
        unchecked.append(f"Verdicts and agents were not read. The sidecar said: {done.complaint}")
    return traffic


def _parsed(text: str | None) -> dict[str, Any] | None:
    try:
        return dict(json.loads(text or ""))
    except (ValueError, TypeError):
        return None
