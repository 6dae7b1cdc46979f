"""Starts the children, starts them again when they die, and stops them in order."""

import logging
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from dgxlens import spool
from dgxlens.datadir import DataDir
from dgxlens.datadir.recorder_lock import is_read_only
from dgxlens.datadir.state import SidecarAddress
from dgxlens.errors import UserError
from dgxlens.relay.settings import CUT, HAND_OVER
from dgxlens.sidecar.addresses import address_of, host_of, public_url
from dgxlens.sidecar.resources import Config, InheritedResources, inheritable

RELAY, RECORDER, ADMIN, EXPORTER = "relay", "recorder", "admin", "exporter"
MODULES = {
    RELAY: "dgxlens.relay",
    RECORDER: "dgxlens.recorder",
    ADMIN: "dgxlens.web",
    EXPORTER: "dgxlens.sidecar.exporting",
}
SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, signal.SIGALRM}
# A terminal sends these to the whole process group, and the order of stopping is ours to keep.
KEPT_FROM_CHILDREN = {signal.SIGINT, signal.SIGHUP}
START_SECONDS = 60
STOP_SECONDS = 30  # for the recorder and the admin port; a relay has --drain-timeout
MAX_PAUSE_SECONDS = 10
DESCRIPTORS = 65536
# Or glibc hands a large request's buffers back to the kernel, and the next faults them in again.
MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(1 << 20), "MALLOC_TRIM_THRESHOLD_": str(8 << 20)}
MALLOC["MALLOC_ARENA_MAX"] = "1"  # or each thread of the admin port keeps its largest query's room

log = logging.getLogger(__name__)

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class Supervisor:
    """One thread, which takes its signals in turn with `sigwait`."""

    def __init__(self, config: Config, resources: InheritedResources) -> None:
        self._config = config
        self._resources = resources
        self._children = resources.children
        self._serving: dict[str, int] = {}  # the others among the children are on their way out
        self._started_at: dict[str, float] = {}
        self._pauses = dict.fromkeys(MODULES, 0.0)
        self._due: dict[str, float] = {}  # roles to start, and when
        self._kill_at: dict[int, float] = {}
        self._secrets_due: float | None = None

    def run(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)  # not every system queues an ignored signal
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        _allow_many_descriptors()
        self._take_over()
        while (received := self._wait()) not in (signal.SIGTERM, signal.SIGINT):
            if received == signal.SIGHUP:
                self._redeploy()
            if self._secrets_due:
                self._note_secrets()
            for role, due in list(self._due.items()):
                if due <= time.monotonic():
                    self._start(role)
        self._stop()

    def _take_over(self) -> None:
        predecessors = dict(self._children)
        self._note_secrets()
        listening = self._start(RELAY)
        if not listening and not predecessors:
            raise UserError("the relay did not start; its last lines are above.")
        _write_address(self._config, self._resources)
        for pid, role in predecessors.items():
            if role != RELAY:
                self._dismiss(pid)
        self._start(RECORDER)
        self._start(ADMIN)
        self._start(EXPORTER)
        if listening:
            announce(self._config, self._resources)
        else:
            log.error("the new relay did not start, so the old one goes on")

    def _note_secrets(self) -> None:
        """Those of earlier starts stay, in case the recorder has yet to read them."""
        file, self._secrets_due = DataDir(self._config.data).secrets, None
        earlier = []
        with suppress(UserError):
            earlier = file.read()
        try:
            if not self._config.secrets.issubset(earlier):
                file.write(sorted(self._config.secrets.union(earlier)))
        except UserError:  # nothing is recorded on that disk either, until it has room again
            self._secrets_due = time.monotonic() + 1

    def _start(self, role: str) -> bool:
        self._due.pop(role, None)
        self._started_at[role] = time.monotonic()
        try:
            if role == RELAY:
                return self._start_relay()
            if role == RECORDER:
                self._spawn(role, self._config.recorder_flags)
            elif role == EXPORTER:
                self._start_exporter()
            else:
                sockets = list(self._resources.admin.values())
                flags = [f"--token-file={self._config.admin_token_file}", *self._config.admin_flags]
                self._spawn(role, flags + [f"--fd={fd}" for fd in sockets], sockets)
        except OSError as error:
            log.error("cannot start the %s: %s", role, error)
            self._due[role] = time.monotonic() + MAX_PAUSE_SECONDS
            return False
        return True

    def _start_exporter(self) -> None:
        if self._config.otlp_flags:
            self._spawn(EXPORTER, self._config.otlp_flags)
        elif EXPORTER in self._children.values():  # it may still write its bookmark
            self._due[EXPORTER] = time.monotonic() + 0.1
        else:
            # Or a later export would send all that was recorded while it was switched off.
            with suppress(UserError):
                DataDir(self._config.data).bookmark.remove()

    def _start_relay(self) -> bool:
        """Earlier relays stop accepting only once this one does."""
        sockets = list(self._resources.listen.values())
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                stdio = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), number) for number in (0, 1)]
                new = self._spawn(RELAY, list(map(str, sockets)), sockets, stdio)
            with suppress(ConnectionError):
                ours.sendall(msgspec.json.encode(self._config.relay))
                ours.shutdown(socket.SHUT_WR)
                if not select.select([ours], [], [], START_SECONDS)[0]:
                    os.kill(new, signal.SIGKILL)
                elif ours.recv(64):
                    self._signal_relays(HAND_OVER, but=new)
                    return True
        return False

    def _spawn(
        self,
        role: str,
        flags: list[str],
        sockets: Sequence[int] = (),
        file_actions: Sequence[tuple[int, int, int]] = (),
    ) -> int:
        lifeline = self._resources.lifeline[0]
        argv = [sys.executable, "-P", "-m", "dgxlens.sidecar.child", str(lifeline), MODULES[role]]
        argv += flags if role == RELAY else [f"--data={self._config.data}", *flags]
        environment = {**MALLOC, **os.environ}
        with inheritable([lifeline, *sockets]):
            pid = os.posix_spawn(
                argv[0], argv, environment, file_actions=file_actions, setsigmask=KEPT_FROM_CHILDREN
            )
        self._children[pid] = role
        self._serving[role] = pid
        return pid

    def _wait(self) -> int:
        """For a signal or for the next thing that is due. Then see to the children."""
        times = [*self._due.values(), *self._kill_at.values(), *filter(None, [self._secrets_due])]
        delay = max(min(times) - time.monotonic(), 0.001) if times else 0
        signal.setitimer(signal.ITIMER_REAL, delay)
        received = signal.sigwait(SIGNALS)
        for pid in list(self._children):
            exited, status = os.waitpid(pid, os.WNOHANG)
            if exited:
                self._note_exit(pid, os.waitstatus_to_exitcode(status))
            elif self._kill_at.get(pid, float("inf")) <= time.monotonic():
                log.error("the %s did not stop; killing it", self._children[pid])
                os.kill(pid, signal.SIGKILL)
                del self._kill_at[pid]
        return received

    def _note_exit(self, pid: int, code: int) -> None:
        role = self._children.pop(pid)
        self._kill_at.pop(pid, None)
        if self._serving.get(role) != pid:
            return
        now = time.monotonic()
        failing = code != -signal.SIGKILL and now - self._started_at[role] < MAX_PAUSE_SECONDS
        pause = min(2 * self._pauses[role] + 0.1, MAX_PAUSE_SECONDS) if failing else 0
        self._pauses[role], self._due[role] = pause, now + pause
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        log.error("the %s %s; starting it again", role, how)

    def _redeploy(self) -> None:
        """Run our own command line again, once it has shown that it would start."""
        argv = [sys.executable, *sys.orig_argv[1:]]
        signal.setitimer(signal.ITIMER_REAL, 0)
        with self._resources.passed_on() as environment:
            try:
                trial = [*argv, "--check"]
                subprocess.run(
                    trial, env=environment, close_fds=False, check=True, timeout=START_SECONDS
                )
                log.warning("redeploying")
                os.execve(argv[0], argv, environment)
            except (OSError, subprocess.SubprocessError):
                log.error("not redeployed; the sidecar runs on as it was")

    def _stop(self) -> None:
        self._serving.clear()
        self._due.clear()
        self._secrets_due = None
        for descriptor in self._resources.listen.values():
            os.close(descriptor)
        self._signal_relays(signal.SIGTERM)
        while RELAY in self._children.values():
            if self._wait() == signal.SIGINT:
                self._signal_relays(CUT)
        for pid in self._children:
            self._dismiss(pid)
        self._wait_for_all()
        if spool.health(self._config.data).backlog_bytes:  # the recorder was down, or just starting
            last = self._spawn(RECORDER, [*self._config.recorder_flags, "--once"])
            self._serving.clear()
            self._kill_at[last] = time.monotonic() + STOP_SECONDS
            self._wait_for_all()

    def _wait_for_all(self) -> None:
        while self._children:
            if self._wait() == signal.SIGINT:
                self._kill_at = dict.fromkeys(self._children, 0.0)

    def _dismiss(self, pid: int) -> None:
        os.kill(pid, signal.SIGTERM)
        os.kill(pid, signal.SIGCONT)
        self._kill_at[pid] = time.monotonic() + STOP_SECONDS

    def _signal_relays(self, number: int, but: int | None = None) -> None:
        for pid, role in self._children.items():
            if role == RELAY and pid != but:
                os.kill(pid, number)


def _allow_many_descriptors() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, DESCRIPTORS)
    with suppress(ValueError, OSError):  # the relay then takes fewer connections
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _write_address(config: Config, resources: InheritedResources) -> None:
    settings, admin = config.relay, _from_here(resources.admin.values())
    name, port = config.public_name, int(admin.rpartition(":")[2])
    address = SidecarAddress(
        host_name=settings.host_name,
        relay_url=f"{_scheme(config)}://{_from_here(resources.listen.values())}",
        relay_key=settings.own_key or "",
        upstream_url=settings.upstream.url,
        deployment_file=settings.deployment_file,
        budget_file=config.budget_file,
        agents_url=_for_agents(config, resources.listen.values()),
        alertmanager_url=config.alertmanager_url,
        admin_url=f"http://{admin}",
        public_url=public_url(name, port, _scheme(config)) if name else f"http://{admin}",
    )
    try:
        DataDir(config.data).address.write(address)
    except UserError as error:  # a full disk must not stop the traffic
        log.error("%s Replays may fail.", error)


def announce(config: Config, resources: InheritedResources) -> None:
    settings = config.relay
    lines = [f"relay {_scheme(config)}://{_address(fd)}" for fd in resources.listen.values()]
    lines += [f"admin http://{_address(fd)}" for fd in resources.admin.values()]
    recording = "unable to record" if is_read_only(config.data) else "recording"
    lines.append(f"ready: relaying to {settings.upstream.url}, {recording} in {settings.data}")
    with suppress(OSError):  # nobody may be reading any more
        os.write(1, os.fsencode("\n".join(lines) + "\n"))


def _for_agents(config: Config, descriptors: Iterable[int]) -> str:
    """A relay that listens on every address goes by the admin port's name."""
    host, _, port = _address(next(iter(descriptors))).rpartition(":")
    if host in ("0.0.0.0", "[::]"):
        name = host_of(config.public_name) if config.public_name else config.relay.host_name
        host = f"[{name}]" if ":" in name and "[" not in name else name
    return f"{_scheme(config)}://{host}:{port}"


def _scheme(config: Config) -> str:
    return "https" if config.relay.tls_cert else "http"


def _from_here(descriptors: Iterable[int]) -> str:
    """Loopback if there is one: another address may belong to an interface that is down."""
    bound = (_address(descriptor).rpartition(":") for descriptor in descriptors)
    addresses = [f"{_LOOPBACK_FOR.get(host, host)}:{port}" for host, _, port in bound]
    return min(addresses, key=lambda address: not address.startswith(("127.", "[::1]")))


def _address(descriptor: int) -> str:
    with socket.socket(fileno=os.dup(descriptor)) as listener:
        return address_of(listener)
