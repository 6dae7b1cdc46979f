"""`python -m dgxlens.web`, which `dgxlens proxy` starts on sockets that it has bound."""

import argparse
import os
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn

from dgxlens.web.app import admin_app


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m dgxlens.web", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--token-file", type=Path, required=True)
    parser.add_argument("--fd", type=int, action="append", required=True)
    parser.add_argument("--tls-cert")
    parser.add_argument("--tls-key")
    args = parser.parse_args()
    os.umask(0o077)
    token = args.token_file.read_text(encoding="utf-8-sig").strip()
    if not token:
        print(f"admin: {args.token_file} is empty. Put a token in it.", file=sys.stderr)
        return 2
    for unfinished in args.data.glob(".unsent-backup-*"):
        shutil.rmtree(unfinished, ignore_errors=True)
    config = uvicorn.Config(
        admin_app(args.data, token),
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        http="h11",  # it caps the size of a request's head
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
        ssl_certfile=args.tls_cert,
        ssl_keyfile=args.tls_key,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([socket.socket(fileno=fd) for fd in args.fd])
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
