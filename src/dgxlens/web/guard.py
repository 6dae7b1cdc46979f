"""The door. It is closed by default: a new route needs a token until it is let through here.

It leaves in `request.state` the caller's `credential`, the session's `csrf` token, the `body`, and
the `form` that the body holds.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from secrets import compare_digest
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dgxlens.web import login, origins
from dgxlens.web.guesses import LoginThrottle
from dgxlens.web.problems import Refusal, require, unauthorized
from dgxlens.web.rights import Credential, Right
from dgxlens.web.sessions import Sessions

MAX_BODY = 1 << 20
MAX_STRANGERS_BODY = 16 << 10
BODY_SECONDS = 30
SAFE_METHODS = ("GET", "HEAD")


class Guard:
    def __init__(
        self, app: ASGIApp, guesses: LoginThrottle, sessions: Sessions, names: Collection[str]
    ) -> None:
        self._app, self._guesses, self._sessions, self._names = app, guesses, sessions, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            await self._admit(request)
        except Refusal as refusal:
            await login.explain(request, refusal)(scope, receive, send)
        except ClientDisconnect:
            pass
        else:
            await self._app(scope, _replaying(request.state.body, receive), send)

    async def _admit(self, request: Request) -> None:
        state, secret = request.state, _offered_secret(request)
        state.credential, state.csrf = None, ""
        harmless = secret is not None or request.scope["path"] == "/healthz"
        if secret is not None:
            state.credential = await self._guesses.holder_of(secret, request)
            harmless = state.credential is not None or not _is_open(request)
        origins.check_host(request, self._names, rebinding_matters=not harmless)
        session = self._sessions.of(request) if secret is None else None
        if session:
            state.credential, state.csrf = session.credential, session.csrf
        if not _is_open(request):
            _check_right(request, state.credential)

        state.body = await _body(request, MAX_BODY if state.credential else MAX_STRANGERS_BODY)
        state.form = _form(request, state.body)
        if request.method not in SAFE_METHODS and secret is None:
            origins.check_same_origin(request)
            if session and request.scope["path"] != "/login":
                _check_csrf(request, session.csrf)


def _is_open(request: Request) -> bool:
    path = request.scope["path"]
    if path == "/metrics":
        return origins.from_loopback(request)
    styles_the_login = path.startswith("/static/") and request.method in SAFE_METHODS
    return path in ("/healthz", "/login") or styles_the_login


def _check_right(request: Request, credential: Credential | None) -> None:
    path = request.scope["path"]
    if credential is None:
        raise unauthorized()
    if path == "/metrics" or path.startswith("/scrape/"):
        require(credential, Right.SCRAPE)
    elif not path.startswith("/api/"):  # there, each endpoint names its own
        reading = request.method in SAFE_METHODS or path in login.PATHS
        require(credential, Right.READ if reading else Right.OPERATE)


def _offered_secret(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret if scheme.lower() == "bearer" else request.headers.get("x-api-key")


def _check_csrf(request: Request, expected: str) -> None:
    given = request.state.form.pop("csrf", "") or request.headers.get("x-csrf-token", "")
    if not compare_digest(given.encode(errors="replace"), expected.encode()):
        raise Refusal(403, "stale-form", "this form is out of date. Load its page again.")


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    with suppress(TimeoutError):
        async with asyncio.timeout(BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > limit:
                    message = f"a body can be {limit >> 10:,} KiB at most."
                    raise Refusal(413, "too-large", message)
        return bytes(body)
    raise Refusal(408, "too-slow", f"the body did not arrive within {BODY_SECONDS} seconds.")


def _form(request: Request, body: bytes) -> dict[str, str]:
    if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        return {}
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def _replaying(body: bytes, receive: Receive) -> Receive:
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay
