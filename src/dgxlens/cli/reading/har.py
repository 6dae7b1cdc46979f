"""Exchanges as HAR 1.2, which browsers' tools and mitmproxy open."""

import base64
from contextlib import suppress
from http.client import responses as status_texts
from urllib.parse import parse_qsl

from dgxlens import __version__
from dgxlens.cli.reading.terminal import as_json
from dgxlens.records import Body, Exchange, Headers
from dgxlens.wire import header
from dgxlens.wire.encodings import expand
from dgxlens.wire.limits import Undecodable

_CREATOR = {"name": "dgxlens", "version": __version__}
OPENING = f'{{"log":{{"version":"1.2","creator":{as_json(_CREATOR)},"entries":['
CLOSING = "]}}"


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
