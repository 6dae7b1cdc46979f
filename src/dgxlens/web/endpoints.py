"""One call of the API, said once: its route, its right and its OpenAPI all come from this."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.datadir import audit
from dgxlens.web.parameters import decode_body, decode_query
from dgxlens.web.problems import require
from dgxlens.web.rights import Credential, Right

__all__ = ["PREFIX", "Call", "Endpoint", "Right", "detail_of"]

PREFIX = "/api/v1"
# Any other text in a body may be a prompt or a key, and stays out of the action log.
_NAMING = frozenset(
    {"exchange", "subject", "incident", "name", "finding", "pattern", "agent", "sent_to"}
)


@dataclass(frozen=True)
class Call:
    data: Path
    path: Mapping[str, Any]  # what stood for each {name} in the endpoint's path
    query: Any  # of the endpoint's `query` type
    body: Any  # of its `body` type
    credential: Credential
    request: Request

    @property
    def token_name(self) -> str:
        return self.credential.name


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str  # what follows /api/v1
    handler: Callable[[Call], object]  # runs in a thread; returns an `answers`, or a Response
    _: KW_ONLY
    needs: Right
    summary: str
    answers: Any
    query: type[Struct] | None = None
    body: type[Struct] | None = None
    media_type: str = "application/json"
    logged: bool = True  # in the action log, if it needs OPERATE or ADMIN

    def route(self) -> Route:
        return Route(self.path, self._answer, methods=[self.method], name=self.handler.__name__)

    def _answer(self, request: Request) -> Response:
        is_logged = self.logged and self.needs in (Right.OPERATE, Right.ADMIN)
        if is_logged:
            request.state.is_action = True
        credential = require(request.state.credential, self.needs)
        call = Call(
            data=request.app.state.data,
            path=request.path_params,
            query=self.query and decode_query(request.query_params, self.query),
            body=self.body and decode_body(request.state.body, self.body),
            credential=credential,
            request=request,
        )
        if not is_logged:
            return _as_response(self.handler(call))
        what = f"{request.method} {request.scope['path']}"
        detail = f"{request.query_params} {detail_of(msgspec.to_builtins(call.body or {}))}".strip()
        with audit.logged(call.data, what, detail, by=credential.name):
            return _as_response(self.handler(call))


def detail_of(fields: Mapping[str, object]) -> str:
    """The ids, names and numbers among the fields of a body or a form."""
    return " ".join(
        f"{name}={value}"
        for name, value in fields.items()
        if value and (name in _NAMING or isinstance(value, int | float))
    )


def _as_response(answer: object) -> Response:
    if isinstance(answer, Response):
        return answer
    return Response(msgspec.json.encode(answer), media_type="application/json")
