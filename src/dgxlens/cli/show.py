"""`dgxlens show`: one exchange, to be read or as its exact bytes.

It prints what was said, each finding with its cause and fix, and where the time
went. Secrets in the bodies are masked, except with `--raw`.

In `timing`, `held_ms` is the wait for a planned restart, and `queue_ms`,
`prefill_ms` and `decode_ms` add up to the duration. Their `source` is `server`
if vLLM 0.25.0 or later ran with `--enable-per-request-metrics`, and otherwise
`estimated`.

`dgxlens manual slow` explains what it says of the prefix cache.
"""

import argparse
import sys

from dgxlens.cli import flags, sources
from dgxlens.client import SidecarClient
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import ById
from dgxlens.operations.speed import get_circumstances
from dgxlens.records import Exchange
from dgxlens.store import Side
from dgxlens.store.ids import split_id
from dgxlens.text.terminal import as_json, block, note, say
from dgxlens.text.transcript import transcript


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="as `dgxlens log` lists it")
    parser.add_argument(
        "--raw", choices=("request", "response"), help="that body's exact bytes, secrets too"
    )
    parser.add_argument("--full", action="store_true", help="the whole history, and the headers")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    zone = flags.zone_of(args)
    if split_id(args.id) is None:
        raise UserError(f"{args.id!r} is not an id. `dgxlens log` lists them, as 3f9a1c2be4d0-17.")
    with sources.opened(args) as fleet:
        sidecar, exchange = fleet.find_exchange(args.id)
        if args.raw:
            _write_body(sidecar, exchange, args.raw)
        elif args.format == "json":
            say(as_json(exchange))
        else:
            circumstances = None
            if exchange.timing:  # which an older sidecar has not, nor this operation
                circumstances = sidecar.call(get_circumstances, ById(exchange.id))
            for row in transcript(exchange, circumstances, zone, full=args.full):
                say(row)
    return 0


def _write_body(sidecar: SidecarClient, exchange: Exchange, side: Side) -> None:
    stored = exchange.request_body if side == "request" else exchange.response_body
    body = sidecar.exact_body(exchange, side)
    text = body.decode(errors="backslashreplace") if sys.stdout.isatty() else ""
    if text and (block(text) != text or text.encode() != body):
        say(block(text))
        note("control characters are spelt out for the terminal; a pipe gets the exact bytes")
    else:
        sys.stdout.buffer.write(body)
    if stored.omitted:
        note(f"warning: this is not the whole {side} ({stored.omitted})")
