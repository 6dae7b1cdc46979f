"""`/api/v1`: a route for each operation. It runs in a thread, with a `DataDir` of its own."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec import inspect
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.inputs import decode_text
from dgxlens.operations import every_operation
from dgxlens.operations.dispatch import (
    Caller,
    Nothing,
    Operation,
    Right,
    authorize,
    dispatch,
    operation,
)
from dgxlens.store import StoreError
from dgxlens.web.openapi import described
from dgxlens.web.problems import as_json

UNSENT = ".unsent-backup-"  # begins the name of a folder in which a file is made ready

_NOT_TEXT = (inspect.IntType, inspect.FloatType, inspect.BoolType)


@operation("GET /openapi.json", Right.READ)
def get_description(data: DataDir, caller: Caller, request: Nothing) -> dict[str, Any]:
    """This description, in OpenAPI 3.1."""
    return description()


@cache
def description() -> dict[str, Any]:
    return described([*every_operation(), get_description])


def routes() -> list[Route]:
    return [
        Route(op.path, partial(_answer, op), methods=[op.method], name=op.name)
        for op in [*every_operation(), get_description]
    ]


def _answer(op: Operation[Any, Any], request: Request) -> Response:
    caller = request.state.caller
    with DataDir(request.app.state.data) as data:
        authorize(op, data, caller, request.path_params)
        fields = _in_query(op, request) | _in_body(op, request) | request.path_params
        if op.response is Path:
            return _as_file(op, data, caller, fields)
        answer = dispatch(op, data, caller, fields)
    if isinstance(answer, bytes | str):
        return Response(answer, media_type=op.media_type)
    return as_json(answer)


def _as_file(
    op: Operation[Any, Path], data: DataDir, caller: Caller, fields: dict[str, Any]
) -> Response:
    """It has lost its name before it is sent, so no client can leave it behind."""
    _ = data.log  # a store that is missing is said first
    if not fields.get("no_bodies") and shutil.disk_usage(data.path).free < 1.2 * data.store_size():
        raise StoreError("disk-full", "the data folder has no room for a copy of the store")
    with tempfile.TemporaryDirectory(prefix=UNSENT, dir=data.path) as folder:
        made = dispatch(op, data, replace(caller, output=Path(folder, "file")), fields)
        headers, file = {"Content-Length": str(made.stat().st_size)}, made.open("rb")
    return StreamingResponse(_pieces(file), headers=headers, media_type=op.media_type)


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(2**20), b"")


def _in_query(op: Operation[Any, Any], request: Request) -> dict[str, Any]:
    """A misspelt parameter is refused: ignoring it would widen an answer, or an erasure."""
    kinds, given = _fields(op), request.query_params
    known = [name for name in kinds if not op.has_body and name not in op.path_fields]
    for name in (name for name in given if name not in known):
        takes = ", ".join(known) or "none"
        raise UserError(f"bad parameter: unknown field `{name}`. This route takes: {takes}.")
    return {name: _value(given.getlist(name), kinds[name]) for name in given}


def _in_body(op: Operation[Any, Any], request: Request) -> dict[str, Any]:
    """No body is the same as `{}`."""
    try:
        text = decode_text(request.state.body).strip() if op.has_body else ""
        fields = msgspec.json.decode(text or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise UserError(f"bad JSON body: {error}") from None
    for name in fields.keys() & op.path_fields:
        raise UserError(f"bad JSON body: `{name}` belongs in the path alone.")
    return fields


@cache
def _fields(op: Operation[Any, Any]) -> dict[str, inspect.Type]:
    described = inspect.type_info(op.request)
    assert isinstance(described, inspect.StructType)
    return {field.encode_name: field.type for field in described.fields}


def _value(texts: list[str], kind: inspect.Type) -> object:
    """Only numbers and truths are read loosely. A time read so would take `1` for 1970."""
    if isinstance(kind, inspect.Metadata):
        return _value(texts, kind.type)
    if isinstance(kind, inspect.UnionType):
        return _value(texts, next(t for t in kind.types if not isinstance(t, inspect.NoneType)))
    if isinstance(kind, inspect.CollectionType):
        return [_value([text], kind.item_type) for text in texts]
    if isinstance(kind, _NOT_TEXT):
        try:
            return msgspec.json.decode(texts[-1].lower(), type=int | float | bool)
        except ValueError:
            pass  # the conversion will say what was expected
    return texts[-1]
