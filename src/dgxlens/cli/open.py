"""`dgxlens open`: the sidecar's page in a browser, logged in."""

import argparse
import os
import re
import sys
import webbrowser
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from dgxlens.cli import sources
from dgxlens.cli.fleet import HostLog
from dgxlens.cli.sources import Source
from dgxlens.cli.text.terminal import note, say
from dgxlens.datadir import recorder_lock
from dgxlens.datadir.whereabouts import SidecarAddress
from dgxlens.errors import UserError
from dgxlens.records import Query
from dgxlens.store import Order
from dgxlens.store.ids import split_id
from dgxlens.web.local import LocalLog
from dgxlens.web.remote import RemoteLog

_CONVERSATION = re.compile(r"[0-9a-f]{12}")
_TOKENS_IN_A_FOLDER = ("operator-token", "admin-token")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="an exchange or a conversation to show")
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with sources.opened(args, folder_takes_token=True) as opened:
        if args.id is None:
            log, target = opened.only("each server has a page of its own"), "/"
        else:
            log, target = _holder_of(args.id.strip().lower(), opened.logs)
        if isinstance(log, LocalLog):
            with closing(_admin_port_of(log.data, args.token_file)) as port:
                _visit(port, port.url, target, args)
        elif isinstance(log, HostLog) and not log.host.is_this_machine:
            with log.host.page_tunnel() as (url, wait):
                _visit(log, url, target, args)
                note(f"{log.name} is at {url} through SSH, until Ctrl-C")
                wait()
        else:
            _visit(log, log.url, target, args)
    return 0


def _holder_of(name: str, logs: list[Source]) -> tuple[Source, str]:
    if split_id(name):
        return sources.find_exchange(logs, name)[0], f"/exchanges/{name}"
    if not _CONVERSATION.fullmatch(name):
        raise UserError(f"{name!r} is not an id. A host is chosen with --host.")
    for log in logs:
        if log.page(Query(conversation=name), Order.NEWEST, 1).exchanges:
            return log, f"/conversations/{name}"
    raise UserError(f"the log has no conversation {name}. `dgxlens show ID` names one.")


def _admin_port_of(data: Path, token_file: Path | None) -> RemoteLog:
    if not data.is_dir() or not recorder_lock.health(data).relay_alive:
        raise UserError(f"no sidecar is running on {data} to serve the page. See `dgxlens proxy`.")
    if not token_file and not os.environ.get("DGXLENS_TOKEN"):
        made = (data / name for name in _TOKENS_IN_A_FOLDER)
        token_file = next((path for path in made if path.exists()), None)
        if token_file is None:
            raise UserError(f"{data} holds no token. Give one of the sidecar's as --token-file.")
    url = SidecarAddress.read(data).admin_url
    return RemoteLog(url, url, sources.token_from(token_file))


def _visit(log: RemoteLog, url: str, target: str, args: argparse.Namespace) -> None:
    """The browser gets a code that works once, and never the token."""
    code, seconds = log.login_code()
    link = f"{url}/login?{urlencode({'code': code, 'next': target}, safe='/')}"
    say(link)
    if args.no_browser or not _has_a_desktop() or not webbrowser.open(link):
        note(f"open this link within {seconds // 60} minutes. It works once.")


def _has_a_desktop() -> bool:
    """Without one, `webbrowser` would hand this terminal to a text browser."""
    names = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform != "linux" or any(map(os.environ.get, names))
