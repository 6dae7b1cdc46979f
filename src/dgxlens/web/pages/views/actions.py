"""What an operator can do from an exchange. No form names a server: there is only the upstream."""

import secrets
from collections import deque
from datetime import UTC, datetime

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dgxlens.errors import NotFound
from dgxlens.operations.incidents import open_incident
from dgxlens.operations.replays import replay_exchange
from dgxlens.records.incident import Opening
from dgxlens.records.own import REPLAY
from dgxlens.records.replay import Replay, ReplayRequest
from dgxlens.web.pages.links import url
from dgxlens.web.pages.opened import Opened
from dgxlens.web.pages.visit import sidecar_for

# So that a result has a URL, and reloading it sends nothing. The tries themselves are in the log.
_RESULTS: deque[tuple[str, datetime, Replay]] = deque(maxlen=200)


def post_replay(request: Request) -> Response:
    with sidecar_for(request) as sidecar:
        replay = sidecar.call(replay_exchange, ReplayRequest(exchange=request.path_params["id"]))
    name = secrets.token_hex(6)
    _RESULTS.append((name, datetime.now(UTC), replay))
    return RedirectResponse(url("exchanges", replay.exchange, "replays", name), 303)


def get_replay(request: Request) -> Response:
    with sidecar_for(request) as sidecar:
        opened = Opened(request, sidecar)
    for name, at, replay in list(_RESULTS):
        if name == request.path_params["name"] and replay.exchange == opened.exchange.id:
            return opened.render("replay", None, replay=replay, replayed_at=at)
    raise NotFound(f"this result is no longer kept. Its tries are in the log, as agent `{REPLAY}`.")


def post_incident(request: Request) -> Response:
    finding = request.state.form.get("finding") or None
    opening = Opening(subject=request.path_params["id"], finding=finding)
    with sidecar_for(request) as sidecar:
        incident = sidecar.call(open_incident, opening)
    return RedirectResponse(url("incidents", incident.id), 303)


ROUTES = [
    Route("/exchanges/{id}/replay", post_replay, methods=["POST"]),
    Route("/exchanges/{id}/replays/{name}", get_replay),
    Route("/exchanges/{id}/incident", post_incident, methods=["POST"]),
]
