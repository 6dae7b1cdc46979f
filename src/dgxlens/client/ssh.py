"""The deployed hosts' sidecars, each at the far end of an SSH tunnel."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

from dgxlens.client.fleet import Fleet
from dgxlens.client.http import HttpClient
from dgxlens.deploy.hosts import DeployedHost, deployed_hosts, former_hosts
from dgxlens.deploy.tunnel import NeedsAPerson
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import USER_HEADER, user_name

_MOST_AT_ONCE = 32


class NothingDeployed(UserError):
    pass


class SshClient(HttpClient):
    """It answers nothing until `connect` has succeeded.

    All who deploy share the host's admin token, so it also says who is using that.
    """

    def __init__(self, host: DeployedHost) -> None:
        super().__init__(host.name, host.admin_url, token="")
        self.host = host
        self._tunnel = ExitStack()

    @property
    def exact_name(self) -> str:
        """A host's name alone stands for all of its servers."""
        return f"{self.name}/default" if (self.host.folder / "servers").exists() else self.name

    def connect(self, *, prompting: bool = False) -> None:
        self.close()
        try:
            headers = {
                "Authorization": f"Bearer {self.host.admin_token()}",
                USER_HEADER: quote(user_name(), errors="replace"),
            }
            socket = self._tunnel.enter_context(self.host.admin_tunnel(prompting=prompting))
            self._open(headers, socket)
            super().connect()
        except UserError:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        self._tunnel.close()


@contextmanager
def deployed_fleet(wanted: str | None, warn: Callable[[str], None]) -> Iterator[Fleet]:
    """The hosts that were deployed from here, or those of them that are `wanted`."""
    hosts, damaged = _chosen_hosts(wanted)
    with ExitStack() as stack:
        clients = [stack.enter_context(SshClient(host)) for host in hosts]
        fleet = Fleet([*clients], warn)
        for error in damaged:
            warn(f"a host is missing from this answer: {error}")
            fleet.failures.append(("unknown host", str(error)))
        for client, error in _unreachable(clients):
            fleet.lose(client, error)
        yield fleet


def _chosen_hosts(wanted: str | None) -> tuple[list[DeployedHost], list[UserError]]:
    """HOST is all of its servers, and HOST/SERVER is one. Also gives the unreadable records."""
    damaged: list[UserError] = []
    hosts = deployed_hosts(on_damage=damaged.append)
    chosen = [host for host in hosts if wanted in (None, host.host, f"{host.host}/{host.server}")]
    if chosen:
        return chosen, [] if wanted else damaged
    if damaged:
        raise damaged[0]
    if not hosts:
        raise NothingDeployed(
            f"{_why_no_host()} Give a sidecar's folder as --data DIR,"
            " or its admin port as --url URL."
        )
    known = ", ".join(host.name for host in hosts)
    raise UserError(f"{wanted} is not among the deployed hosts: {known}.")


def _why_no_host() -> str:
    if former := former_hosts():
        return (
            f"no host is deployed any more. The log of {', '.join(former)} remains there,"
            " in /var/lib/dgxlens/wirelog*, and a copy of it can be read."
        )
    return "no host has been deployed from here."


def _unreachable(clients: list[SshClient]) -> Iterator[tuple[SshClient, UserError]]:
    """Connects to all at once. Those for which ssh has a question then ask it in turn."""
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        failures = list(pool.map(_failure_of, clients))
    for client, failure in zip(clients, failures, strict=True):
        if isinstance(failure, NeedsAPerson) and sys.stderr.isatty():
            failure = _failure_of(client, prompting=True)
        if failure:
            yield client, failure


def _failure_of(client: SshClient, *, prompting: bool = False) -> UserError | None:
    try:
        client.connect(prompting=prompting)
    except UserError as error:
        return error
    return None
