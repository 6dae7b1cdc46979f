"""An exchange as it passed: its chunks, its heads and bodies, and any of its texts in full."""

from collections.abc import Iterator
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.errors import NotFound
from dgxlens.records import Deployment, Exchange
from dgxlens.replay.redaction import public_arguments
from dgxlens.replay.stored import StoredRequest
from dgxlens.web.pages.charts import staircase
from dgxlens.web.pages.excerpts import runs
from dgxlens.web.pages.exchange import Opened
from dgxlens.web.pages.links import Part, asked_for, part_with
from dgxlens.web.pages.places import SIDES, Places, body_text, matches
from dgxlens.web.pages.rendering import load
from dgxlens.web.pages.visit import sidecar_for
from dgxlens.wire.decoder import header

CHUNKS, CHARACTERS = 200, 50_000  # on one page
_LARGEST_PASTED = 200_000  # bytes of a request
_MOST_FOUND = 500

_LONGEST = 1500  # bytes shown of one chunk


def get_stream(request: Request) -> Response:
    with sidecar_for(request) as sidecar:
        opened = Opened(request, sidecar)
        body = sidecar.body(opened.exchange.id, "response")
    exchange = opened.exchange
    part = part_with(asked_for(request, "chunk") or 1, len(exchange.chunks), CHUNKS)
    encoding = header(exchange.response_headers, "content-encoding").strip().lower()
    return opened.render(
        "stream",
        "/stream",
        part=part,
        chunks=chunks_of(exchange, body, part),
        chunk_link=opened.link("chunk", "stream"),
        curve=exchange.chunks and staircase(exchange.chunks, exchange.duration_ms),
        pause=longest_pause(exchange),
        encoding=encoding if encoding != "identity" else "",
    )


def get_wire(request: Request) -> Response:
    from dgxlens.replay.curl import as_sent, for_publishing

    with sidecar_for(request) as sidecar:
        opened = Opened(request, sidecar)
        stored = load(lambda: StoredRequest.read(sidecar, opened.exchange.id, exact=False))
    pasted = stored.value if opened.exchange.request_body.size <= _LARGEST_PASTED else None
    return opened.render(
        "wire",
        "/wire",
        problem=stored.problem,
        curl=pasted and as_sent(pasted),
        published=pasted and for_publishing(pasted),
        arguments=public_arguments((opened.exchange.deployment or Deployment()).arguments or ()),
    )


def get_text(request: Request) -> Response:
    """One text or one body, whole, a part at a time."""
    name, sought = request.path_params["place"], request.query_params.get("find", "")
    with sidecar_for(request) as sidecar:
        opened = Opened(request, sidecar)
        places = Places(opened.exchange)
        text = (
            body_text(sidecar, opened.exchange, SIDES[name])
            if name in SIDES
            else places.texts.get(name)
        )
    if text is None:
        raise NotFound("this exchange has no such text.")
    found = matches(sought, text)
    at = asked_for(request, "at") or (found[0].start + 1 if found else 1)
    part = part_with(at, len(text), CHARACTERS)
    here = [mark for mark in found if part.start < mark.end and mark.start < part.stop]
    marks = [*places.marks.get(name, ()), *here[:_MOST_FOUND]]
    return opened.render(
        "text",
        None,
        place=name,
        part=part,
        runs=[run._replace(begins=()) for run in runs(text, marks, part.start, part.stop)],
        text_link=opened.link("at", "text", name, find=sought),
        sought=sought,
        found=len(found),
        next_found=next((mark.start + 1 for mark in found if mark.start >= part.stop), None),
    )


def get_download(request: Request) -> Response:
    """The name is made of ours alone, and the type is one that no browser would show."""
    from dgxlens.replay.curl import as_sent

    what, is_exact = request.path_params["what"], request.method == "POST"  # an operator's
    if what != "curl" and what not in SIDES:
        raise NotFound("an exchange has a request, a response and a curl command to download.")
    with sidecar_for(request) as sidecar:
        name = sidecar.exchange(request.path_params["id"]).id
        content = (
            sidecar.body(name, SIDES[what], exact=is_exact)
            if what in SIDES
            else as_sent(StoredRequest.read(sidecar, name, exact=is_exact)).encode()
        )
    ending = "sh" if what == "curl" else "txt"
    headers = {"Content-Disposition": f'attachment; filename="{name}.{what}.{ending}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


ROUTES = [
    Route("/exchanges/{id}/stream", get_stream),
    Route("/exchanges/{id}/wire", get_wire),
    Route("/exchanges/{id}/text/{place}", get_text),
    Route("/exchanges/{id}/download/{what}", get_download),
    Route("/exchanges/{id}/download/{what}", get_download, methods=["POST"]),
]


class Chunk(NamedTuple):
    """Its text is `same`, `news` and `same_again`: the envelope repeats, so the eye can skip it."""

    number: int
    at_ms: int
    pause_ms: int
    size: int
    same: str
    news: str
    same_again: str
    line_ends: str  # those at its end, spelt out
    rest_at: int | None  # if it is cut, the character of the body that comes next, from 1


def chunks_of(exchange: Exchange, body: bytes, part: Part) -> Iterator[Chunk]:
    offsets = [0, *accumulate(size for _, size in exchange.chunks)]

    def text_of(index: int) -> str:
        end = min(offsets[index + 1], offsets[index] + _LONGEST)
        return body[offsets[index] : end].decode(errors="backslashreplace")

    for index in range(part.start, part.stop):
        at, size = exchange.chunks[index]
        pause = at - exchange.chunks[index - 1][0] if index else at
        text, before = text_of(index), text_of(index - 1) if index else ""
        told_apart = _news(before.rstrip("\r\n"), text.rstrip("\r\n"))
        line_ends = text[len("".join(told_apart)) :].encode("unicode_escape").decode()
        rest_at = _characters(body, offsets[index] + _LONGEST) + 1 if size > _LONGEST else None
        yield Chunk(index + 1, at, pause, size, *told_apart, line_ends, rest_at)


def longest_pause(exchange: Exchange) -> tuple[int, int] | None:
    """The number of the chunk that ended it, and its milliseconds."""
    pauses = [after[0] - before[0] for before, after in pairwise(exchange.chunks)]
    return (pauses.index(max(pauses)) + 2, max(pauses)) if pauses else None


def _characters(body: bytes, size: int) -> int:
    return len(body[:size].decode(errors="backslashreplace"))


def _news(before: str, text: str) -> tuple[str, str, str]:
    """Cut only at quotes, so that a token which starts like the last one still stands whole."""
    start = _shared(before, text)
    rest = text[start:]
    tail = _shared(before[start:][::-1], rest[::-1])
    return text[:start], rest[: len(rest) - tail], rest[len(rest) - tail :]


def _shared(one: str, other: str) -> int:
    """The length of their common start, up to its last quote."""
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return one.rfind('"', 0, sum(1 for _ in alike)) + 1
