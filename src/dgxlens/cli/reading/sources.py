"""Which logs a command asks."""

import argparse
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias
from urllib.parse import urlsplit

from dgxlens.cli.reading.terminal import note
from dgxlens.errors import UserError
from dgxlens.records import Exchange
from dgxlens.store import UnknownExchange
from dgxlens.web.local import LocalLog

if TYPE_CHECKING:
    from dgxlens.web.remote import RemoteLog

Source: TypeAlias = "LocalLog | RemoteLog"


@dataclass
class Sources:
    logs: list[Source] = field(default_factory=list)
    unreached: int = 0

    @property
    def exit_status(self) -> int:
        """An answer that lacks a host is printed, and is still a job not done."""
        return 2 if self.unreached else 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("which log (default: the hosts last deployed, through SSH)")
    place = group.add_mutually_exclusive_group()
    place.add_argument(
        "--data", type=Path, metavar="DIR", help="a data folder or a backup (or $DGXLENS_DATA)"
    )
    place.add_argument("--url", help="a sidecar's admin port")
    place.add_argument("--host", metavar="NAME", help="just this one of the deployed hosts")
    group.add_argument(
        "--token-file", type=Path, metavar="FILE", help="the token for --url (or $DGXLENS_TOKEN)"
    )


@contextmanager
def opened(args: argparse.Namespace) -> Iterator[Sources]:
    data = args.data or (None if args.host else os.environ.get("DGXLENS_DATA"))
    with ExitStack() as stack:
        if args.url is not None:
            log = _remote(args.url, _checked(args.url), _token(args.token_file))
            yield Sources([stack.enter_context(closing(log))])
        elif data:
            yield Sources([stack.enter_context(LocalLog(Path(data)))])
        else:
            yield _deployed(args.host, stack)


def find_exchange(logs: list[Source], exchange_id: str) -> tuple[Source, Exchange]:
    unknown: UserError = UserError("no host could be asked.")
    for log in logs:
        try:
            return log, log.exchange(exchange_id)
        except UnknownExchange as error:
            unknown = error
    raise unknown


def _deployed(wanted: str | None, stack: ExitStack) -> Sources:
    from dgxlens.deploy.hosts import deployed_hosts

    hosts, sources = deployed_hosts(), Sources()
    chosen = [host for host in hosts if wanted in (None, host.name)]
    if not chosen:
        known = ", ".join(host.name for host in hosts)
        raise UserError(
            f"{wanted} is not among the deployed hosts: {known}."
            if hosts
            else "no host has been deployed from here. Give --data DIR or --url URL."
        )
    for host in chosen:
        try:
            socket = stack.enter_context(host.admin_tunnel())
            log = _remote(host.name, host.admin_url, host.admin_token(), socket)
            stack.enter_context(closing(log)).coverage(None, None)
            sources.logs.append(log)
        except UserError as error:
            if len(chosen) == 1:
                raise
            note(f"{host.name} is missing from this answer: {error}")
            sources.unreached += 1
    if not sources.logs:
        raise UserError("no host answered, so nothing is known of the log.")
    return sources


def _remote(name: str, url: str, token: str, socket: str | None = None) -> "RemoteLog":
    from dgxlens.web.remote import RemoteLog  # httpx is slow to import, and --data needs none

    return RemoteLog(name, url, token, socket)


def _checked(url: str) -> str:
    whole = url if "://" in url else f"http://{url}"
    try:
        parts = urlsplit(whole)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in whole or not whole.isprintable():
        raise UserError("--url must be like http://HOST:8002, with no name or password in it.")
    return whole


def _token(file: Path | None) -> str:
    try:
        given = file.read_text("utf-8-sig") if file else os.environ.get("DGXLENS_TOKEN", "")
    except (OSError, UnicodeError) as error:
        raise UserError(f"cannot read --token-file: {error}") from None
    token = given.strip()
    if not token or not (token.isascii() and token.isprintable()):
        raise UserError(
            "--url needs the admin token, alone on one line of --token-file or in $DGXLENS_TOKEN."
            " A sidecar that was given none wrote one to DIR/admin-token."
        )
    return token
