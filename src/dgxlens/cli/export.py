"""`dgxlens export`: exchanges with their bodies, for other tools.

Each JSON line is that of `dgxlens show`, with the bodies in `request_body.text`
and `response_body.text`. A body that is not UTF-8 has `"encoding": "base64"`.
Secrets are masked unless you give `--exact`. The exit status is 1 if a damaged
exchange was left out.
"""

import argparse
import base64
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from http.client import responses as status_texts
from pathlib import Path
from urllib.parse import parse_qsl

from msgspec.structs import asdict

from dgxlens import __version__
from dgxlens.cli import flags, sources
from dgxlens.cli.answers import Answer
from dgxlens.client.fleet import Fleet
from dgxlens.errors import UserError
from dgxlens.records import Body, Exchange, Headers
from dgxlens.store import DamagedExchange, UnknownExchange
from dgxlens.text.terminal import as_json, counted, note
from dgxlens.wire import header
from dgxlens.wire.encodings import expand
from dgxlens.wire.limits import Undecodable

Whole = tuple[Exchange, bytes, bytes]

_CREATOR = {"name": "dgxlens", "version": __version__}
OPENING = f'{{"log":{{"version":"1.2","creator":{as_json(_CREATOR)},"entries":['
CLOSING = "]}}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("jsonl", "json", "har"),
        default="jsonl",
        help="JSON Lines (jsonl or json, the default) or HAR 1.2",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a new file, for its owner's eyes only"
    )
    parser.add_argument("--exact", action="store_true", help="leave the secrets in the bodies")
    flags.add_arguments(parser, hide_own=True)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    query, left_out = flags.query_of(args), list[str]()
    with sources.opened(args) as fleet:
        answer = Answer(fleet, query, flags.zone_of(args))
        exchanges = _wholes(answer, fleet, left_out, exact=args.exact)
        _write(_har(exchanges) if args.format == "har" else _json_lines(exchanges), args.output)
        for reason in left_out:
            note(f"warning: left out: {reason}")
        answer.say_what_it_covers()
        return fleet.exit_status or int(bool(left_out))


def _wholes(answer: Answer, fleet: Fleet, left_out: list[str], *, exact: bool) -> Iterator[Whole]:
    masked = 0
    for sidecar, entry in answer.oldest_first():
        if sidecar in fleet.missing:
            continue
        try:
            exchange = sidecar.exchange(entry.id)
            masked += bool(exchange.request_body.masked or exchange.response_body.masked)
            request, response = (
                sidecar.exact_body(exchange, side) if exact else sidecar.body(entry.id, side)
                for side in ("request", "response")
            )
            yield exchange, request, response
        except DamagedExchange as error:
            left_out.append(str(error))
        except UnknownExchange:
            continue  # retention has taken it since it was listed
        except UserError as error:
            fleet.lose(sidecar, error)
    if masked and not exact:
        note(f"secrets are masked in {counted(masked, 'exchange')}; --exact leaves them in")


def _json_lines(exchanges: Iterator[Whole]) -> Iterator[str]:
    for exchange, request, response in exchanges:
        bodies = {
            "request_body": asdict(exchange.request_body) | embedded(request),
            "response_body": asdict(exchange.response_body) | embedded(response),
        }
        yield as_json(asdict(exchange) | bodies) + "\n"


def _har(exchanges: Iterator[Whole]) -> Iterator[str]:
    yield OPENING
    for index, whole in enumerate(exchanges):
        yield f"{',' if index else ''}\n{as_json(har_entry(*whole))}"
    yield f"\n{CLOSING}\n"


def _write(pieces: Iterator[str], output: Path | None) -> None:
    if output is None:
        sys.stdout.writelines(pieces)
        return
    try:
        with open(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.writelines(pieces)
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}. Name a new file.") from None


def embedded(body: bytes) -> dict[str, str]:
    """Bytes inside JSON: as text where they are UTF-8, else as base64."""
    try:
        return {"text": body.decode()}
    except UnicodeError:
        return {"text": base64.b64encode(body).decode(), "encoding": "base64"}


def har_entry(exchange: Exchange, request: bytes, response: bytes) -> dict[str, object]:
    """HAR has no place for the fields that begin with `_`, and allows them under such names."""
    total = exchange.duration_ms
    wait = min(exchange.chunks[0][0], total) if exchange.chunks else total
    target = "?".join(filter(None, (exchange.path, exchange.query)))
    posted = _content(request, exchange.request_headers, exchange.request_body)
    return {
        "startedDateTime": exchange.started_at,
        "time": total,
        "request": {
            "method": exchange.method,
            "url": exchange.server.rstrip("/") + target,
            "queryString": _pairs(tuple(parse_qsl(exchange.query, keep_blank_values=True))),
            **_message(request, exchange.request_headers),
            **({"postData": posted} if request else {}),
        },
        "response": {
            "status": exchange.status or 0,
            "statusText": status_texts.get(exchange.status or 0, ""),
            "redirectURL": header(exchange.response_headers, "location"),
            **_message(response, exchange.response_headers),
            "content": _content(response, exchange.response_headers, exchange.response_body),
        },
        "cache": {},
        "timings": {"send": 0, "wait": wait, "receive": total - wait},
        "_id": exchange.id,
        "_agent": exchange.agent,
        "_conversation": exchange.conversation,
        "_outcome": exchange.outcome,
        "_findings": exchange.findings,
    }


def _message(body: bytes, headers: Headers) -> dict[str, object]:
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _pairs(headers),
        "headersSize": -1,
        "bodySize": len(body),
    }


def _content(body: bytes, headers: Headers, stored: Body) -> dict[str, object]:
    with suppress(Undecodable):  # HAR holds bodies with their content encoding undone
        body = expand(body, header(headers, "content-encoding"))
    comment = {"comment": stored.omitted} if stored.omitted else {}
    return {
        "size": len(body),
        "mimeType": header(headers, "content-type"),
        **embedded(body),
        **comment,
    }


def _pairs(pairs: Headers) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]
