"""`dgxlens mcp`: serve one sidecar's tools on standard input and output.

It speaks the Model Context Protocol for one sidecar. With `--url` the agent has
the rights of its token, and otherwise all of yours.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from dgxlens.cli import sources
from dgxlens.client import SidecarClient
from dgxlens.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.token_file and args.url is None:  # nobody would see a warning here
        raise UserError("only --url limits an agent to a token's rights. Give the admin port.")

    @contextmanager
    def connect() -> Iterator[SidecarClient]:
        """Anew for each call, since an agent outlives any tunnel."""
        with sources.opened(args) as fleet:
            yield fleet.only("an MCP server speaks for one sidecar")

    with connect() as sidecar:
        sidecar.connect()

    import anyio

    from dgxlens.mcp.server import serve_stdio

    anyio.run(serve_stdio, connect)
    return 0
