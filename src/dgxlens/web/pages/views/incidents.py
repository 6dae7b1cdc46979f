"""Incidents, to read: the registry, and each one's seven steps."""

import shlex
from datetime import timedelta

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.datadir.deploys import deploy_history
from dgxlens.incidents import book
from dgxlens.incidents.report import details, postmortem, registry, rounds
from dgxlens.records.incident import State, Step
from dgxlens.records.phrases import roughly
from dgxlens.web.pages import links
from dgxlens.web.pages.links import asked_for, part_with
from dgxlens.web.pages.rendering import render

ROWS = 50
_PURPOSES = {
    Step.QUERY: "Bind the signal.",
    Step.CORRELATE: "Find the layer, and what changed just before.",
    Step.REASON: "State a hypothesis, and what would falsify it.",
    Step.IMPLEMENT: "Make the change.",
    Step.RESTART: "Prove that a new process runs.",
    Step.RERUN: "Send the original requests again.",
    Step.VERIFY: "See that the signal is absent.",
}


def get_incidents(request: Request) -> Response:
    listed = book.listing(request.app.state.data)
    found = sorted(listed.incidents, key=lambda each: each.state is not State.OPEN)
    part = part_with(asked_for(request, "row") or 1, len(found), ROWS)
    return render(
        request,
        "incidents.html",
        incidents=found[part.start : part.stop],
        unread=listed.unread,
        part=part,
        part_link=links.numbered("row", "incidents"),
        registry=registry(found),
        lasting=lambda seconds: roughly(timedelta(seconds=seconds)),
    )


def get_incident(request: Request) -> Response:
    found = book.incident(request.app.state.data, request.path_params["id"])
    return render(
        request,
        "incident.html",
        incident=found,
        rounds=list(rounds(found)),
        purposes=_PURPOSES,
        details=details,
        reach=_reach(request),
    )


def _reach(request: Request) -> str:
    """What a command needs to find this sidecar. It finds one that was deployed by itself."""
    history = deploy_history(request.app.state.data)
    if history.deploys or (history.live and history.live.managed is False):
        return ""
    return f" \\\n  --url {shlex.quote(str(request.base_url).rstrip('/'))}"


def get_postmortem(request: Request) -> Response:
    found = book.incident(request.app.state.data, request.path_params["id"])
    headers = {"Content-Disposition": 'attachment; filename="post-mortem.md"'}
    text = postmortem(found).encode(errors="backslashreplace")
    return Response(text, headers=headers, media_type="application/octet-stream")


ROUTES = [
    Route("/incidents", get_incidents),
    Route("/incidents/{id}", get_incident),
    Route("/incidents/{id}/post-mortem", get_postmortem),
]
