"""Errors as the API words them: a status, and `{code, error}`."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.responses import Response

from dgxlens.errors import Conflict, Forbidden, NotFound, UserError
from dgxlens.store import DamagedExchange, StoreError, UnknownExchange

_KINDS: dict[type[UserError], tuple[int, str]] = {
    UnknownExchange: (404, "unknown-exchange"),
    DamagedExchange: (410, "damaged-exchange"),
    Forbidden: (403, "forbidden"),
    NotFound: (404, "not-found"),
    Conflict: (409, "conflict"),
    UserError: (400, "bad-request"),
}


class Problem(Struct):
    code: str
    error: str  # the cause and the fix, in words


class Refusal(UserError):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, dict(headers or {})

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        if isinstance(error, HTTPException):
            message = "this sidecar has no such route."
            return cls(error.status_code, "no-such-route", message, error.headers)
        if isinstance(error, StoreError):
            return cls(503, error.problem, str(error))
        for kind, (status, code) in _KINDS.items():
            if isinstance(error, kind):
                return cls(status, code, str(error))
        return cls(500, "internal-error", "a fault in dgxlens. The sidecar's output has its trace.")

    def as_json(self) -> Response:
        problem = Problem(self.code, str(self).encode(errors="replace").decode())
        return Response(msgspec.json.encode(problem), self.status, self.headers, "application/json")


def as_json(record: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(record), status, media_type="application/json")


def unauthorized() -> Refusal:
    message = "the admin port's token is missing or wrong. Send `Authorization: Bearer TOKEN`."
    return Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
