"""The admin port's routes, and who may call them."""

import asyncio
import hmac
from contextlib import nullcontext, suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dgxlens.errors import UserError
from dgxlens.store import DamagedExchange, StoreError, UnknownExchange
from dgxlens.web import api, metrics

MAX_QUERIES = 8  # at once; others wait, and /healthz and /metrics never wait behind them
_FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


def admin_app(data: Path, token: str) -> Starlette:
    app = Starlette(
        routes=[
            Route("/healthz", metrics.get_health),
            Route("/metrics", metrics.get_metrics),
            Mount("/api/v1", routes=api.ROUTES),
        ],
        middleware=[Middleware(_Guard, token=token)],
        exception_handlers={UserError: _explain, HTTPException: _explain},
    )
    app.state.data = data
    return app


class _Guard:
    """Closed by default: a new route needs the token until it is let through here."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()
        self._queries = asyncio.Semaphore(MAX_QUERIES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_inert(message: Message) -> None:
            if message["type"] == "http.response.start":  # bodies hold whatever a model wrote
                headers = MutableHeaders(scope=message)
                headers["Cache-Control"] = "no-store"
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        if self._admits(Request(scope)):
            async with self._queries if scope["path"].startswith("/api/") else nullcontext():
                await self._app(scope, receive, send_inert)
            return
        message = "the admin token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
        refusal = _problem(401, "unauthorized", message)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        await refusal(scope, receive, send_inert)

    def _admits(self, request: Request) -> bool:
        path = request.scope["path"]
        if path == "/healthz" or (path == "/metrics" and _from_loopback(request)):
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(
            given.strip().encode("latin-1"), self._token
        )


def _from_loopback(request: Request) -> bool:
    """A reverse proxy on this machine speaks from loopback on behalf of anyone."""
    if request.client and not any(name in request.headers for name in _FORWARDING_HEADERS):
        with suppress(ValueError):
            address = ip_address(request.client.host)
            mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
            return (mapped or address).is_loopback
    return False


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _problem(error.status_code, "no-such-route", "this sidecar has no such route.")
    if isinstance(error, UnknownExchange):
        return _problem(404, "unknown-exchange", str(error))
    if isinstance(error, DamagedExchange):
        return _problem(410, "damaged-exchange", str(error))
    if isinstance(error, StoreError):
        return _problem(503, error.problem, str(error))
    return _problem(400, "bad-request", str(error))


def _problem(status: int, code: str, message: str) -> Response:
    return api.as_json({"code": code, "error": message}, status)
