"""The flags of `dgxlens proxy` that are for its admin port and its exporter of traces.

Secrets stay in their files: a child is given the path, and reads it when it starts.
"""

import argparse
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dgxlens.errors import UserError
from dgxlens.inputs import parse_url
from dgxlens.records.budget import Budget
from dgxlens.relay.settings import Key
from dgxlens.sidecar.addresses import host_of, parse_scrapes
from dgxlens.sidecar.files import (
    GENERATED,
    generated_secret_file,
    read_headers,
    read_secret,
    read_tokens,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
    many: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument_group("the admin port").add_argument
    add("--admin-token-file", **file, help="default: made in DIR/admin-token")
    add(
        "--tokens",
        **file,
        help="lines of NAME read|operate|scrape TOKEN (default: DIR/read-token and operator-token)",
    )
    add(
        "--admin-name",
        **many,
        metavar="NAME",
        help="a name or URL that it goes by; repeatable, and links use the first",
    )
    add("--scrape", **many, metavar="JOB=URL", help="serve that URL at /scrape/JOB; repeatable")
    add("--budget", **file, help="the error budget (YAML)")

    add = parser.add_argument_group("OpenTelemetry traces").add_argument
    add("--otlp-url", metavar="URL", help="send exchanges to this OTLP/HTTP receiver")
    add("--otlp-headers-file", **file, help="send it these too; lines of NAME: VALUE")
    add("--otlp-content", action="store_true", help="include prompts and replies")


def check(args: argparse.Namespace, keys: list[Key]) -> None:
    """A child that would not start must fail the redeploy, while the old one still runs."""
    admin = [read_secret(args.admin_token_file)] if args.admin_token_file else []
    taken = {*admin, *(key.secret for key in keys)}
    for token in read_tokens(args.tokens) if args.tokens else ():
        if token.secret in taken:
            raise UserError(
                f"{args.tokens}: the token of {token.name} is also the admin token or an API key."
                " Give each its own."
            )
    for name in args.admin_name:
        host_of(name)
    parse_scrapes(args.scrape)
    budget_of(args)
    if args.otlp_url is not None:
        parse_url(args.otlp_url, "--otlp-url")
    elif args.otlp_headers_file or args.otlp_content:
        raise UserError("--otlp-headers-file and --otlp-content need --otlp-url.")
    if args.otlp_headers_file:
        read_headers(args.otlp_headers_file)


def budget_of(args: argparse.Namespace) -> Budget:
    """Without a file there is nothing to check, and no name to reserve."""
    if args.budget is None:
        return Budget()
    from dgxlens.monitor.budget import read_budget  # slow to import

    return read_budget(args.budget)


def admin_flags(args: argparse.Namespace, data: Path) -> list[str]:
    made = [] if args.tokens else [generated_secret_file(data / name) for name in GENERATED]
    return [
        *_file_flags({"--tokens": args.tokens, "--keys": args.keys}),
        *(f"--generated-token={path}" for path in made),
        *(f"--name={host_of(name)}" for name in args.admin_name),
        *(f"--scrape={entry}" for entry in args.scrape),
    ]


def otlp_flags(args: argparse.Namespace) -> list[str]:
    if args.otlp_url is None:
        return []
    flags = [f"--url={args.otlp_url}", *_file_flags({"--headers-file": args.otlp_headers_file})]
    flags.append(f"--since={datetime.now(UTC).isoformat()}")  # the relay has yet to start
    return flags + ["--content"] * args.otlp_content


def _file_flags(files: dict[str, Path | None]) -> list[str]:
    return [f"{flag}={path.absolute()}" for flag, path in files.items() if path]
