"""Which sidecars a command asks: --data, --url or the deployed hosts."""

import argparse
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dgxlens.client import LocalClient
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.inputs import parse_url, read_text
from dgxlens.operations.dispatch import PREFIX
from dgxlens.text.terminal import note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("which log (default: the hosts last deployed, through SSH)")
    place = group.add_mutually_exclusive_group()
    place.add_argument(
        "--data", type=Path, metavar="DIR", help="a data folder or a backup (or $DGXLENS_DATA)"
    )
    place.add_argument(
        "--url", help="a sidecar's admin port; only here does a token limit your rights"
    )
    place.add_argument("--host", metavar="NAME", help="just this host, or HOST/SERVER")
    group.add_argument(
        "--token-file", type=Path, metavar="FILE", help="the token for --url (or $DGXLENS_TOKEN)"
    )


def as_flags(args: argparse.Namespace) -> str:
    """The choice of log, for another command to make the same."""
    given = {
        "--data": args.data,
        "--url": args.url,
        "--host": args.host,
        "--token-file": args.url and args.token_file,
    }
    return shlex.join(f"{flag}={value}" for flag, value in given.items() if value)


def folder_of(args: argparse.Namespace) -> Path | None:
    named = args.data or (args.host is None and args.url is None and os.environ.get("DGXLENS_DATA"))
    return Path(named) if named else None


@contextmanager
def opened(args: argparse.Namespace, *, folder_takes_token: bool = False) -> Iterator[Fleet]:
    data = folder_of(args)
    if args.token_file and args.url is None and not (data and folder_takes_token):
        note("warning: without --url, --token-file is not used, and this has all of your rights")
    if args.url is not None:
        from dgxlens.client.http import HttpClient  # httpx is slow to import, and --data needs none

        url = parse_url(args.url, "--url", "http://HOST:8002", bare=True)
        root = url._replace(path=url.path.rstrip("/").removesuffix(PREFIX)).geturl()
        with HttpClient(args.url, root, token_from(args.token_file)) as remote:
            yield Fleet([remote])
    elif data:
        with LocalClient(data) as local:
            local.connect()
            yield Fleet([local])
    else:
        from dgxlens.client.ssh import deployed_fleet

        with deployed_fleet(args.host, note) as fleet:
            yield fleet


def token_from(file: Path | None) -> str:
    token = (read_text(file) if file else os.environ.get("DGXLENS_TOKEN", "")).strip()
    if not token or not (token.isascii() and token.isprintable()):
        raise UserError(
            "--url is a sidecar's admin port, and needs a token in $DGXLENS_TOKEN or alone on one"
            " line of --token-file. A sidecar that was given none wrote read-token, operator-token"
            " and admin-token in its data folder."
        )
    return token
