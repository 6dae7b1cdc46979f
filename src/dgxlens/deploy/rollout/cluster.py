"""One model on several hosts, as a play and a rollout see it.

The head's vLLM is the server, and the rollout knows no other. A play *stages* each worker's config
on that worker, under a name that the head's config carries as a label. So the head's config says
what every node runs, and to restore it is to restore them all. `ranks` makes the workers follow.
"""

import hashlib
import json
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from dgxlens.deploy.rollout.artifacts import Artifacts
from dgxlens.deploy.rollout.config import Config
from dgxlens.deploy.rollout.machine import Machine
from dgxlens.deploy.rollout.paths import HostPaths, as_json, read, write
from dgxlens.deploy.rollout.unit_file import command_line, value_of
from dgxlens.errors import UserError

UNIT = "dgxlens-cluster"
FAULTS = ("exited", "paused", "silent")
_LABEL = "--label=dgxlens.rank="
_HEARD_WITHIN = 30
_PICKED_PORTS = "32768:60999"  # what Linux gives a rank that asks for any port

_SERVICE = """\
# Written by dgxlens. The next deploy overwrites it.
[Unit]
Description=Keep the ranks of vLLM together
Before=dgxlens-vllm.service
After=docker.service network-online.target
StartLimitIntervalSec=0

[Service]
Type=exec
RuntimeDirectory=dgxlens-cluster
{firewall}ExecStart={command}
ExecStopPost=-{forget}
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""


class Node(NamedTuple):
    """This host's place in its cluster."""

    rank: int
    names: list[str]
    addresses: list[str]
    interface: str
    master_port: int
    has_firewall: bool
    metrics_file: str

    @classmethod
    def of(cls, paths: HostPaths) -> "Node | None":
        text = read(paths.state / "node.json")
        is_installed = (paths.units / f"{UNIT}.service").exists()
        return cls(**json.loads(text)) if text and is_installed else None

    @property
    def name(self) -> str:
        return self.names[self.rank]


class Report(NamedTuple):
    """What a node says of its rank."""

    state: str = "unheard"
    """Or running, stopped, or one of FAULTS."""
    start: str | None = None
    """The start of the head's vLLM that it ran for."""
    transport: str | None = None
    lines: tuple[str, ...] = ()


def head_of(root: Path) -> str | None:
    """None unless this host is a worker."""
    node = Node.of(HostPaths(root=root))
    return node.names[0] if node and node.rank else None


def workers_of(config: Config) -> dict[str, str]:
    """Each with the name of the config that is staged there."""
    labels = [one.removeprefix(_LABEL) for one in config.command.options if one.startswith(_LABEL)]
    return dict(label.rpartition("@")[::2] for label in labels)


def join(machine: Machine, paths: HostPaths, order: dict[str, Any]) -> dict[str, Any]:
    """Install the unit that keeps the ranks together. A worker also fetches and stages."""
    node, check = Node(**order["node"]), order.get("check", False)
    changed, label = _install(machine, paths, node, check), None
    if node.rank:
        config, artifacts = Config.from_json(order["config"]), Artifacts(machine, paths)
        if order["token"] and not check:
            write(paths.token, order["token"], 0o600)
        config = artifacts.resolved(config) if check else artifacts.fetched(config, lambda _: None)
        _refuse_uneven_split(config, artifacts)
        name = (
            f"{_artifacts(config)}-{hashlib.sha256(repr(config.process).encode()).hexdigest()[:8]}"
        )
        text = as_json({**asdict(config), "command": config.command._asdict()})
        changed |= read(_staged(paths, name)) != text
        if not check:
            write(_staged(paths, name), text, 0o600)
        label = f"{_LABEL}{node.name}@{name}"
    return {"changed": changed, "label": label}


def staged(paths: HostPaths, name: str) -> Config:
    if (text := read(_staged(paths, name))) is None:
        raise UserError(f"The settings {name} are not on this node. Deploy them again.")
    return Config.from_json(json.loads(text))


def check(machine: Machine, paths: HostPaths, config: Config) -> None:
    """Before anything stops: every worker is there, with the head's image and commit."""
    deadline = machine.clock() + _HEARD_WITHIN
    for worker, name in workers_of(config).items():
        if (theirs := name.rpartition("-")[0]) != (ours := _artifacts(config)):
            raise UserError(
                f"The image and the model's commit are {ours} here, and {theirs} on {worker}.\n"
                "Pull the same image on every node, and set vllm_model_revision to one commit."
            )
        while reports(paths).get(worker, Report()).state in ("unheard", "silent"):
            if machine.clock() > deadline:
                raise UserError(
                    f"{worker} is not heard on the link.\nSee `journalctl -u {UNIT}` there, and"
                    " let the hosts' firewalls pass all traffic on the link."
                )
            machine.sleep(1)


def reports(paths: HostPaths) -> dict[str, Report]:
    """On the head: of each node, by name."""
    stored = json.loads(read(reports_file(paths)) or "{}")
    return {name: Report(*fields) for name, fields in stored.items()}


def reports_file(paths: HostPaths) -> Path:
    return paths.root / f"run/{UNIT}/reports.json"


def failures(reports: dict[str, Report], start: str | None) -> list[str]:
    return [
        f"the rank on {name} {'has exited' if one.state == 'exited' else f'is {one.state}'}"
        for name, one in reports.items()
        if start and one.start == start and one.state in FAULTS
    ]


def last_lines(paths: HostPaths, config: Config, start: str | None) -> Iterator[str]:
    for worker in workers_of(config):
        if (report := reports(paths).get(worker)) and report.start == start:
            yield from (f"The last lines of {worker}:", *report.lines)
        else:
            yield f"{worker} never began this start. See `journalctl -u {UNIT}` there."


def survey(paths: HostPaths) -> list[dict[str, Any]]:
    """In the shape of `dgxlens.records.status.RankStatus`."""
    if not (node := Node.of(paths)):
        return []
    known = dict.fromkeys(node.names, Report()) | reports(paths)
    return [
        {"node": name, "address": address, "link": node.interface, **known[name]._asdict()}
        for name, address in zip(node.names, node.addresses, strict=True)
    ]


def _staged(paths: HostPaths, name: str) -> Path:
    return paths.state / f"staged-{name}.json"


def _artifacts(config: Config) -> str:
    image = (config.image_id or "none").removeprefix("sha256:")
    return f"{image[:12]}-{(config.revision or 'none')[:12]}"


def _refuse_uneven_split(config: Config, artifacts: Artifacts) -> None:
    model = artifacts.model_config(config)
    heads = (model.get("text_config") or model).get("num_attention_heads")
    parts = int(value_of("--tensor-parallel-size", config.command.arguments) or 1)
    if isinstance(heads, int) and heads % parts:
        raise UserError(
            f"The model's {heads} attention heads do not split in {parts}. Nothing was changed."
            " Set vllm_tensor_parallel_size: 1, which gives each node some of the layers."
        )


def _install(machine: Machine, paths: HostPaths, node: Node, check: bool) -> bool:
    program = paths.state / "ranks.pyz"
    unit = _SERVICE.format(
        firewall="".join(_firewall(node)) if node.has_firewall else "",
        command=command_line([sys.executable, "-I", "-Xutf8", program, "keep-together"]),
        forget=command_line(["rm", "-f", node.metrics_file]),
    )
    files = {
        paths.state / "node.json": as_json(node._asdict()),
        paths.units / f"{UNIT}.service": unit,
    }
    installed = as_json([*files.values(), _checksums(Path(sys.argv[0]))])
    is_current = all(read(path) == text for path, text in files.items())
    if node.has_firewall:  # a reload of the host's own may have flushed the rules
        for name in (name for name in ("iptables", "ip6tables") if f"={name} " in unit):
            is_current &= f"--comment {UNIT} " in machine.run(name, "-w", "-S").output
    if is_current and read(paths.state / "joined") == installed and machine.is_active(UNIT):
        return False
    if not check:
        machine.run("systemctl", "stop", UNIT)  # with the unit that knows its firewall rules
        write(program, read(Path(sys.argv[0])) or "")
        for path, text in files.items():
            write(path, text)
        machine.must("systemctl", "daemon-reload")
        machine.must("systemctl", "enable", "--now", UNIT)
        write(paths.state / "joined", installed)
    return True


def _checksums(program: Path) -> dict[str, int]:
    """Two packings of the same code differ in their times."""
    with zipfile.ZipFile(program) as archive:
        return {one.filename: one.CRC for one in archive.infolist()}


def _firewall(node: Node) -> Iterator[str]:
    """The ranks' ports take anyone's word, and one publishes every prompt to whoever connects.

    The master port is bound on every interface, and the others on the link's address.
    """
    tag, master = f"-m comment --comment {UNIT}", f"--dport {node.master_port}"
    from_elsewhere = f"! -i {node.interface} -m addrtype ! --src-type LOCAL {tag} -j DROP"
    from_a_login = (
        "-m owner --uid-owner 1-4294967294 -m owner ! --gid-owner docker --suppl-groups"
        f" {tag} -j REJECT --reject-with tcp-reset"
    )
    to_the_link = f"OUTPUT -d {','.join(node.addresses)} -p tcp --syn"
    on_every_address = [
        f"INPUT -p tcp {master} {from_elsewhere}",
        f"OUTPUT -o lo -p tcp --syn {master} {from_a_login}",
    ]
    rules = {
        "iptables": [
            f"INPUT -d {node.addresses[node.rank]} {from_elsewhere}",
            f"{to_the_link} {master} {from_a_login}",
            f"{to_the_link} --dport {_PICKED_PORTS} {from_a_login}",
            *on_every_address,
        ],
        "ip6tables": on_every_address if Path("/proc/net/if_inet6").exists() else [],
    }
    for program, its_rules in rules.items():
        for rule in its_rules:
            yield f"ExecStartPre={program} -w -I {rule}\nExecStopPost=-{program} -w -D {rule}\n"
