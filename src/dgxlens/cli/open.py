"""`dgxlens open`: the sidecar's page in a browser, logged in.

For a deployed host it holds a tunnel on this machine's loopback until Ctrl-C.
With several servers it shows one home page for all of them. The browser gets a
link that works once, and never the token. Other users of this machine can see a
browser's command line, so on a shared one use `--no-browser`.
"""

import argparse
import os
import re
import sys
import webbrowser
from pathlib import Path

from dgxlens.cli import sources
from dgxlens.client import SidecarClient
from dgxlens.client.fleet import Fleet
from dgxlens.client.http import HttpClient, login_link
from dgxlens.client.ssh import SshClient
from dgxlens.datadir import DataDir
from dgxlens.deploy.hosts import DeployedHost, deployed_grafanas
from dgxlens.errors import UserError
from dgxlens.records import Query
from dgxlens.store import Order
from dgxlens.store.ids import split_id
from dgxlens.text.terminal import note, say

_CONVERSATION = re.compile(r"[0-9a-f]{12}")
_TOKENS_IN_A_FOLDER = ("operator-token", "admin-token")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="an exchange or a conversation to show")
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    parser.add_argument("--grafana", action="store_true", help="open Grafana instead")
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.grafana:
        return _open_grafana(args)
    with sources.opened(args, folder_takes_token=True) as fleet:
        if args.id is None and fleet.several:
            return _open_every_host(fleet, args)
        if args.id is None:
            sidecar, target = fleet.sidecars[0], "/"
        else:
            sidecar, target = _holder_of(args.id.strip().lower(), fleet)
        if sidecar.folder:
            with _admin_port_of(sidecar.folder, args.token_file) as port:
                _visit(port, port.url, target, args)
        elif isinstance(sidecar, SshClient) and not sidecar.host.is_this_machine:
            with sidecar.host.page_tunnel() as (url, wait):
                _visit(sidecar, url, target, args)
                note(f"{sidecar.name} is at {url} through SSH, until Ctrl-C")
                wait()
        else:
            assert isinstance(sidecar, HttpClient)
            _visit(sidecar, sidecar.url, target, args)
    return 0


def _open_every_host(fleet: Fleet, args: argparse.Namespace) -> int:
    from dgxlens.web.credentials import CODE_SECONDS  # the web's modules are slow to import
    from dgxlens.web.fleet import serve

    def on_ready(link: str) -> None:
        _follow(link, CODE_SECONDS, args)
        note("every host is on that page, until Ctrl-C")

    serve(fleet, on_ready)
    return 0


def _open_grafana(args: argparse.Namespace) -> int:
    if args.id or args.data or args.url:
        raise UserError("--grafana opens the Grafana of a deployed host. Choose one with --host.")
    host = _grafana_of(args.host)

    def visit(url: str) -> None:
        say(url)
        note(f"log in as admin, with the password in {host.folder / 'grafana-password'}")
        if not args.no_browser and _has_a_desktop():
            webbrowser.open(url)

    if host.is_this_machine:
        visit(host.admin_url)
    else:
        with host.page_tunnel() as (url, wait):
            visit(url)
            note(f"{host.name}'s Grafana is there through SSH, until Ctrl-C")
            wait()
    return 0


def _grafana_of(wanted: str | None) -> DeployedHost:
    known = deployed_grafanas()
    if not known:
        raise UserError("no Grafana is deployed from here. Run `dgxlens deploy`.")
    chosen = [host for host in known if wanted in (None, host.name)]
    if len(chosen) != 1:
        raise UserError(f"choose a Grafana with --host: {', '.join(host.name for host in known)}.")
    return chosen[0]


def _holder_of(name: str, fleet: Fleet) -> tuple[SidecarClient, str]:
    if split_id(name):
        return fleet.find_exchange(name)[0], f"/exchanges/{name}"
    if not _CONVERSATION.fullmatch(name):
        raise UserError(f"{name!r} is not an id. A host is chosen with --host.")
    for sidecar, _ in fleet.entries(Query(conversation=name), Order.NEWEST, 1):
        return sidecar, f"/conversations/{name}"
    raise UserError(f"the log has no conversation {name}. `dgxlens show ID` names one.")


def _admin_port_of(data: DataDir, token_file: Path | None) -> HttpClient:
    if data.is_backup or not data.health().relay_alive:
        raise UserError(f"no sidecar is running on {data.path}. See `dgxlens proxy`.")
    if not token_file and not os.environ.get("DGXLENS_TOKEN"):
        made = (data.path / name for name in _TOKENS_IN_A_FOLDER)
        token_file = next((path for path in made if path.exists()), None)
        if token_file is None:
            raise UserError(f"{data.path} holds no token. Give one as --token-file.")
    url = data.address.read().admin_url
    return HttpClient(url, url, sources.token_from(token_file))


def _visit(sidecar: HttpClient, url: str, target: str, args: argparse.Namespace) -> None:
    """The browser gets a code that works once, and never the token."""
    login = sidecar.login_code()
    _follow(login_link(url, login.code, target), login.seconds, args)


def _follow(link: str, seconds: int, args: argparse.Namespace) -> None:
    say(link)
    if args.no_browser or not _has_a_desktop() or not webbrowser.open(link):
        note(f"open this link within {seconds // 60} minutes. It works once.")


def _has_a_desktop() -> bool:
    """Without one, `webbrowser` would hand this terminal to a text browser."""
    names = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform != "linux" or any(map(os.environ.get, names))
