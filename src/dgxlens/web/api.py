"""`/api/v1`. Each handler runs in a thread, with a connection to the store of its own."""

import shutil
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, BinaryIO, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from dgxlens.errors import UserError
from dgxlens.records import Mute, Query
from dgxlens.store import Order, Side, StoreError
from dgxlens.store.database import FILE_NAME
from dgxlens.web.local import LocalLog

MAX_PAGE = 1000
_T = TypeVar("_T")


# A misspelt filter is refused: ignoring it would widen the answer, or an erasure.
class _Filters(Query, frozen=True, kw_only=True, forbid_unknown_fields=True):
    since: Annotated[datetime, Meta(tz=True)] | None = None
    until: Annotated[datetime, Meta(tz=True)] | None = None


class _Listing(_Filters, frozen=True):
    order: Order = Order.NEWEST
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 100
    cursor: str | None = None


class _Rescan(_Filters, frozen=True):
    dry_run: Literal["true", "false"] = "false"


class _Muted(Struct, forbid_unknown_fields=True):
    kind: str
    agent: str


def as_json(record: Struct | dict[str, object], status: int = 200) -> Response:
    return Response(msgspec.json.encode(record), status, media_type="application/json")


def list_exchanges(request: Request) -> Response:
    asked = _parameters(request, _Listing)
    with _log(request) as log:
        return as_json(log.page(asked, asked.order, asked.limit, asked.cursor))


def erase_exchanges(request: Request) -> Response:
    asked = _parameters(request, _Filters)
    with _log(request) as log:
        return as_json(log.erase(Query(**asdict(asked))))


def get_exchange(request: Request) -> Response:
    with _log(request) as log:
        return as_json(log.exchange(request.path_params["id"]))


def get_body(request: Request) -> Response:
    side: Side = "request" if request.url.path.endswith("/request") else "response"
    with _log(request) as log:
        body = log.body(request.path_params["id"], side)
    return Response(body, media_type="application/octet-stream")


def get_coverage(request: Request) -> Response:
    asked = _parameters(request, _Filters)
    with _log(request) as log:
        return as_json(log.coverage(asked.since, asked.until))


def list_patterns(request: Request) -> Response:
    asked = _parameters(request, _Filters)
    with _log(request) as log:
        return as_json({"patterns": log.patterns(asked)})


def list_mutes(request: Request) -> Response:
    with _log(request) as log:
        return as_json({"mutes": log.mutes()})


def add_mute(request: Request) -> Response:
    asked = _parameters(request, Mute)
    with _log(request) as log:
        return as_json({"mutes": log.mute(asked)})


def remove_mute(request: Request) -> Response:
    asked = _parameters(request, _Muted)
    with _log(request) as log:
        return as_json({"mutes": log.unmute(asked.kind, asked.agent)})


def rescan(request: Request) -> Response:
    asked = asdict(_parameters(request, _Rescan))
    dry_run = asked.pop("dry_run") == "true"
    with _log(request) as log:
        return as_json(log.rescan(Query(**asked), dry_run=dry_run))


def check(request: Request) -> Response:
    with _log(request) as log:
        return as_json(log.check(request.query_params.get("cursor")))


def get_backup(request: Request) -> Response:
    """The copy has lost its name before it is sent, so no client can leave it behind."""
    data: Path = request.app.state.data
    with _log(request) as log:
        if shutil.disk_usage(data).free < 1.2 * (data / FILE_NAME).stat().st_size:
            raise StoreError("disk-full", "the data folder has no room for a copy of the store")
        with tempfile.TemporaryDirectory(prefix=".unsent-backup-", dir=data) as folder:
            copy = Path(folder, FILE_NAME)
            log.back_up(copy)
            size, file = copy.stat().st_size, copy.open("rb")
    headers = {"Content-Length": str(size)}
    return StreamingResponse(_pieces(file), headers=headers, media_type="application/vnd.sqlite3")


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(2**20), b"")


def _log(request: Request) -> LocalLog:
    return LocalLog(request.app.state.data)


def _parameters(request: Request, shape: type[_T]) -> _T:
    try:
        given: dict[str, object] = dict(request.query_params)
        if "limit" in given:
            given["limit"] = msgspec.convert(given["limit"], int, strict=False)
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"bad parameter: {error}") from None


ROUTES = [
    Route("/exchanges", list_exchanges),
    Route("/exchanges", erase_exchanges, methods=["DELETE"]),
    Route("/exchanges/{id}", get_exchange),
    Route("/exchanges/{id}/request", get_body),
    Route("/exchanges/{id}/response", get_body),
    Route("/coverage", get_coverage),
    Route("/patterns", list_patterns),
    Route("/mutes", list_mutes),
    Route("/mutes", add_mute, methods=["PUT"]),
    Route("/mutes", remove_mute, methods=["DELETE"]),
    Route("/rescan", rescan, methods=["POST"]),
    Route("/check", check),
    Route("/backup", get_backup),
]
