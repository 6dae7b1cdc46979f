"""Puts in the action log what a known caller tried to change, and was not allowed to."""

import time

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dgxlens.datadir import audit
from dgxlens.web.guard import SAFE_METHODS

MOST_A_MINUTE = 10  # for each name, since each costs a write to the disk


class Refusals:
    """Outside of the guard, which refuses some of them. Nothing of a refused body is kept."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._minutes: dict[str, tuple[float, int]] = {}  # by name: its start, and the count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        request.state.credential = None
        request.state.is_action = request.method not in SAFE_METHODS  # an `Endpoint` may add to it

        async def note_and_send(message: Message) -> None:
            if (
                message.get("status") == 403
                and request.state.credential
                and request.state.is_action
            ):
                await self._note(request, request.state.credential.name)
            await send(message)

        await self._app(scope, receive, note_and_send)

    async def _note(self, request: Request, name: str) -> None:
        now = time.monotonic()
        began, count = self._minutes.get(name, (now, 0))
        began, count = (began, count + 1) if now - began < 60 else (now, 1)
        self._minutes[name] = began, count
        if count <= MOST_A_MINUTE:
            what = f"{request.method} {request.scope['path']}"
            detail = "(any more in this minute are not logged)" * (count == MOST_A_MINUTE)
            await run_in_threadpool(audit.refused, request.app.state.data, what, detail, by=name)
