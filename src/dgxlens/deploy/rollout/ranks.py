"""The unit dgxlens-cluster: each worker follows the head's vLLM, and the head watches them all.

A rank cannot rejoin. So a worker starts its rank once for each start of the head's unit, and the
head mends any fault by restarting that unit. Nothing else is ever asked of a worker.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from typing import Any, NoReturn

from dgxlens.deploy.rollout import cluster, history, rank_log
from dgxlens.deploy.rollout.artifacts import Artifacts
from dgxlens.deploy.rollout.cluster import FAULTS, Node, Report
from dgxlens.deploy.rollout.journal import Journal, RolloutSettings
from dgxlens.deploy.rollout.machine import Machine
from dgxlens.deploy.rollout.paths import HostPaths, read, write
from dgxlens.deploy.rollout.service import VllmService
from dgxlens.errors import UserError

PORT = 629  # below 1024, so only root can send from it or listen on it
TICK_SECONDS = 2
SILENT_SECONDS = 30
BOOT_SECONDS = 120  # for a worker that has not been heard yet
PAUSED_SECONDS = 10
STALLED_SECONDS = 300
STEADY_SECONDS = 600
MOST_FAILURES = 5

_PROGRESS = ("vllm:generation_tokens_total", "vllm:prompt_tokens_total", "vllm:kv_cache_usage_perc")

Heard = dict[str, Any]
"""The last word of each node that is not silent."""


def keep_together(machine: Machine, paths: HostPaths) -> NoReturn:
    if not (node := Node.of(paths)):
        raise SystemExit("This host is in no cluster.")
    keeper, link = (Worker if node.rank else Head)(machine, paths, node), Link(node)
    threading.Thread(target=link.talk, daemon=True).start()
    while True:
        link.saying = keeper.step(link.heard())
        machine.sleep(TICK_SECONDS)


class Link:
    """Says this node's last word each second, also while a step waits for systemd."""

    def __init__(self, node: Node) -> None:
        self.saying: object = None
        peers = dict(zip(node.addresses, node.names, strict=True))
        self._peers = {(one, PORT): name for one, name in peers.items() if name != node.name}
        self._last: dict[str, tuple[float, Any]] = {}
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, node.interface.encode())
        self._socket.bind(("", PORT))
        self._socket.setblocking(False)

    def heard(self) -> Heard:
        since = time.monotonic() - SILENT_SECONDS
        return {name: word for name, (at, word) in self._last.copy().items() if word and at > since}

    def talk(self) -> NoReturn:
        while True:
            for peer in self._peers:
                with suppress(OSError):  # the link is down, and the peer will find it silent
                    self._socket.sendto(json.dumps(self.saying, ensure_ascii=False).encode(), peer)
            with suppress(OSError, ValueError):
                while True:
                    word, sender = self._socket.recvfrom(2**16)
                    if sender in self._peers:
                        self._last[self._peers[sender]] = time.monotonic(), json.loads(word)
            time.sleep(1)


class Worker:
    def __init__(self, machine: Machine, paths: HostPaths, node: Node) -> None:
        self._machine, self._paths, self._node = machine, paths, node
        self._server = VllmService(machine, paths, RolloutSettings())
        # On disk, so that after a reboot it tells of the rank that it lost, and starts no other.
        self._file = paths.state / "followed.json"
        start, self._process = json.loads(read(self._file) or "[null, null]")
        self._report = Report("running" if start else "stopped", start)
        self._moved_at, self._is_settled = machine.clock(), False

    def step(self, heard: Heard) -> Report:
        order = heard.get(self._node.names[0])
        wanted = order and order["start"] and order["configs"].get(self._node.name)
        if order and wanted and order["start"] != self._report.start:
            self._follow(order["start"], wanted)
        elif self._report.state in ("running", "paused"):
            self._look(is_serving=bool(order and order["serves"]))
            if order and not wanted and self._report.state != "exited":
                self._server.stop(also_at_boot=False)
                self._report = self._report._replace(state="stopped")
        return self._report

    def _follow(self, start: str, name: str) -> None:
        if self._machine.run("systemctl", "is-system-running").output.strip() == "stopping":
            return  # systemd would refuse each start, and the head would soon give up
        print(f"Starting the rank, with the settings {name}.", flush=True)
        self._report, self._process, self._is_settled = Report("running", start), None, False
        write(self._file, json.dumps([start, None]))
        try:
            config = cluster.staged(self._paths, name)
            command = Artifacts(self._machine, self._paths).pinned_command(config, print)
            self._server.start(config.with_command(command), instead_of=None)
            self._process = self._machine.unit(self._paths.name("vllm")).get("InvocationID")
        except UserError as error:
            self._report = Report("exited", start, lines=tuple(str(error).splitlines()))
        write(self._file, json.dumps([start, self._process]))
        self._moved_at = self._machine.clock()

    def _look(self, is_serving: bool) -> None:
        machine, server, process = self._machine, self._server, self._process
        config, state = server.on_disk(), "running"
        if not process or server.process(config) != process:
            state = "exited"
        elif not self._is_frozen():
            self._moved_at = machine.clock()
        elif machine.clock() - self._moved_at >= PAUSED_SECONDS:
            state = "paused"
        self._report = self._report._replace(state=state)
        if state == "running" and is_serving and self._is_settled:
            return
        self._is_settled = is_serving
        lines = [line[:300] for line in server.last_lines(config, process)]
        lines += rank_log.causes(machine, process)
        transport = rank_log.transport(machine, process) if process and is_serving else None
        self._report = self._report._replace(lines=tuple(lines), transport=transport)

    def _is_frozen(self) -> bool:
        """By `docker pause`, or by a signal to any one of its processes."""
        name, run = self._paths.name("vllm"), self._machine.run
        if run("docker", "inspect", "--format={{.State.Paused}}", name).output.strip() == "true":
            return True
        states = run("docker", "top", name, "-o", "pid,state").output.split()[3::2]
        return "T" in states


class Head:
    def __init__(self, machine: Machine, paths: HostPaths, node: Node) -> None:
        self._machine, self._paths, self._node = machine, paths, node
        self._unit, self._began = paths.name("vllm"), machine.clock()
        self._reports = dict.fromkeys(node.names, Report())
        self._start: str | None = None
        self._serves_since: float | None = None
        self._progress: tuple[object, float] = (None, 0)
        self._looked_at = 0.0
        self._blamed: dict[str, str] = {}
        """Each worker that failed, and how, until the group serves again."""
        self._failed: set[str | None] = set()
        """The starts that failed since it last served steadily."""
        self._has_given_up = False

    def step(self, heard: Heard) -> dict[str, Any]:
        machine, paths = self._machine, self._paths
        server = VllmService(machine, paths, _terms(paths))
        config, unit = server.on_disk(), machine.unit(self._unit)
        configs = cluster.workers_of(config)
        start = unit["InvocationID"] if configs and unit.get("ActiveState") == "active" else None
        has_crashed = bool(configs) and unit.get("SubState", "").startswith("auto-restart")
        self._listen(heard)
        self._look(server, start)
        fault = None
        if history.holds(paths) or not configs:  # a rollout judges its own starts
            self._failed.clear()
            self._blamed.clear()
        else:
            fault = self._fault(server, configs, start, has_crashed)
        self._publish(configs, expects_rdma="NCCL_IB_HCA" in config.variables)
        if fault and self._start not in self._failed:
            self._mend(fault, has_crashed)
        return {"start": start, "configs": configs, "serves": self._serves_since is not None}

    def _listen(self, heard: Heard) -> None:
        is_overdue = self._machine.clock() - self._began > BOOT_SECONDS
        for name in self._node.names[1:]:
            if name in heard:
                self._reports[name] = Report(*heard[name])
            elif is_overdue or self._reports[name].state != "unheard":
                self._reports[name] = self._reports[name]._replace(state="silent")

    def _look(self, server: VllmService, start: str | None) -> None:
        now, transport = self._machine.clock(), self._reports[self._node.name].transport
        if start != self._start:
            self._serves_since = transport = None
        if start and self._has_given_up:  # someone has started it again
            self._failed, self._has_given_up = set(), False
        self._start = start or self._start
        if start and self._serves_since is None and server.answers():
            self._serves_since, self._progress = now, (None, now)
            transport = rank_log.transport(self._machine, start)
        if self._serves_since is not None and now - self._serves_since >= STEADY_SECONDS:
            self._failed &= {start}
        state = "running" if start else "given up" if self._has_given_up else "stopped"
        self._reports[self._node.name] = Report(state, start, transport)

    def _fault(
        self, server: VllmService, configs: dict[str, str], start: str | None, has_crashed: bool
    ) -> str | None:
        workers = {name: self._reports.get(name, Report("silent")) for name in configs}
        is_meant_to_run = bool(start or has_crashed)
        for name, one in workers.items():
            is_lost = is_meant_to_run and one.start == self._start and one.state in FAULTS
            if is_lost or one.state == "silent":
                self._blamed.setdefault(name, one.state)
            elif self._serves_since is not None:
                self._blamed.pop(name, None)
        if is_meant_to_run and (failures := cluster.failures(self._reports, self._start)):
            return failures[0]
        if has_crashed:  # It loads nothing while it waits for a worker, so it may wait for ever.
            return None if any(one.state == "silent" for one in workers.values()) else "vLLM exited"
        return "requests run and get no tokens" if self._is_stalled(server) else None

    def _is_stalled(self, server: VllmService) -> bool:
        now = self._machine.clock()
        if self._serves_since is None or now - self._looked_at < STALLED_SECONDS / 10:
            return False
        self._looked_at = now
        # An engine that hangs while idle counts no request as running, but the sidecar does.
        progress = self._machine.metric(_terms(self._paths).port, *_PROGRESS)
        is_busy = progress is not None and server.sidecar_metric("dgxlens_open_exchanges")
        if not is_busy or progress != self._progress[0]:
            self._progress = progress, now
        return now - self._progress[1] >= STALLED_SECONDS

    def _mend(self, fault: str, has_crashed: bool) -> None:
        self._failed.add(self._start)
        self._has_given_up = len(self._failed) >= MOST_FAILURES
        if self._has_given_up:  # On a Spark each failed start can leak memory.
            print(f"Giving up after {MOST_FAILURES} failures in a row: {fault}.", flush=True)
            self._machine.run("systemctl", "stop", "--no-block", self._unit)
        elif not has_crashed:
            print(f"Restarting every rank: {fault}.", flush=True)
            self._machine.run("systemctl", "restart", "--no-block", self._unit)

    def _publish(self, configs: dict[str, str], expects_rdma: bool) -> None:
        write(cluster.reports_file(self._paths), json.dumps(self._reports), 0o600)
        lines = []
        for name, one in self._reports.items() if configs else ():
            node = f"node={json.dumps(name, ensure_ascii=False)}"
            link = f'{node},link="{self._node.interface}",transport="{one.transport or "unknown"}"'
            lines.append(f"dgxlens_rank_up{{{link}}} {int(one.state == 'running')}\n")
            if expects_rdma and one.transport == "TCP":
                lines.append(f"dgxlens_rank_fell_back{{{node}}} 1\n")
            if cause := self._blamed.get(name):
                lines.append(f'dgxlens_rank_failed{{{node},cause="{cause}"}} 1\n')
        with suppress(FileNotFoundError):  # the exporters come after the first rollout
            write(self._paths.root / self._node.metrics_file.lstrip("/"), "".join(sorted(lines)))


def _terms(paths: HostPaths) -> RolloutSettings:
    try:
        return Journal.load(paths).terms
    except UserError:
        return RolloutSettings()
