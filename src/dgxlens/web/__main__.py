"""`python -m dgxlens.web`, which `dgxlens proxy` starts on sockets that it has bound."""

import argparse
import os
import shutil
import socket
import ssl
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.monitor.budget.reading import live_budget
from dgxlens.sidecar.addresses import parse_scrapes
from dgxlens.sidecar.files import GENERATED, Token, read_keys, read_secret, read_tokens
from dgxlens.web.api import UNSENT
from dgxlens.web.app import admin_app
from dgxlens.web.optional_tls import protocol_with

_BUDGET_SECONDS = 2


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m dgxlens.web", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--token-file", type=Path, required=True)
    parser.add_argument("--tokens", type=Path)
    parser.add_argument("--generated-token", type=Path, action="append", default=[])
    parser.add_argument("--keys", type=Path)
    parser.add_argument("--name", action="append", default=[])
    parser.add_argument("--scrape", action="append", default=[])
    parser.add_argument("--private-metrics", action="store_true")
    parser.add_argument("--fd", type=int, action="append", required=True)
    parser.add_argument("--tls-cert")
    parser.add_argument("--tls-key")
    args = parser.parse_args()
    os.umask(0o077)
    try:
        app = _app(args)
    except UserError as error:
        print(f"admin: {error}", file=sys.stderr)
        return 2
    for unfinished in args.data.glob(f"{UNSENT}*"):
        shutil.rmtree(unfinished, ignore_errors=True)
    threading.Thread(target=_pass_the_budget_on, args=[args.data], daemon=True).start()
    config = uvicorn.Config(
        app,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        http=protocol_with(_tls(args))
        if args.tls_cert
        else "h11",  # h11 caps the size of a request's head
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([socket.socket(fileno=fd) for fd in args.fd])
    return 0


def _pass_the_budget_on(folder: Path) -> None:
    """The recorder heeds its names and its pause rules, and cannot read it."""
    data = DataDir(folder)
    while True:
        time.sleep(_BUDGET_SECONDS)
        with suppress(UserError, OSError):
            data.reserve_names(live_budget(data))


def _app(args: argparse.Namespace) -> Starlette:
    tokens = read_tokens(args.tokens) if args.tokens else []
    tokens += [Token(*GENERATED[path.name], read_secret(path)) for path in args.generated_token]
    return admin_app(
        args.data,
        read_secret(args.token_file),
        tokens=tokens,
        keys=read_keys(args.keys) if args.keys else (),
        names=args.name,
        scrapes=parse_scrapes(args.scrape),
        private_metrics=args.private_metrics,
    )


def _tls(args: argparse.Namespace) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(args.tls_cert, args.tls_key, password="")
    return context


if __name__ == "__main__":
    raise SystemExit(main())
