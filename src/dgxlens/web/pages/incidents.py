"""Incidents, to read: the registry, and each one's seven steps."""

import shlex
from datetime import timedelta

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.incidents.report import details, registry, rounds
from dgxlens.operations import incidents
from dgxlens.operations.dispatch import ById, Nothing
from dgxlens.operations.server import DeploysRequest, list_deploys
from dgxlens.records.incident import Incident, Round, State, Step
from dgxlens.records.phrases import roughly
from dgxlens.records.rollout import DeployHistory
from dgxlens.web.pages import links
from dgxlens.web.pages.links import asked_for, part_with
from dgxlens.web.pages.rendering import render
from dgxlens.web.pages.visit import sidecar_for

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
    with sidecar_for(request) as sidecar:
        listed = sidecar.call(incidents.list_incidents, Nothing())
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
    with sidecar_for(request) as sidecar:
        found = sidecar.call(incidents.get_incident, ById(request.path_params["id"]))
        history = sidecar.call(list_deploys, DeploysRequest(1))
    return render(
        request,
        "incident.html",
        incident=found,
        rounds=_rounds(found),
        can_be_proven=_can_be_proven(found),
        purposes=_PURPOSES,
        details=details,
        reach=_reach(request, history),
    )


def _rounds(incident: Incident) -> list[tuple[str, Round]]:
    """One that has reopened leads with the steps that are to take, not with its old proof."""
    begun = [(title, each) for title, each, _ in rounds(incident)]
    is_back = incident.state is State.OPEN and incident.reopened and not incident.verdict
    if is_back and incident.rounds[-1:] == (Round(),):
        begun.append((f"Round {len(begun) + 1}", Round()))
    return begun


def _can_be_proven(incident: Incident) -> bool:
    from dgxlens.replay.judging import NEED_A_HISTORY  # it loads the detectors

    has_originals = any(each.query and each.query.originals for each in incident.rounds)
    return bool(incident.signal and (has_originals or incident.signal.kind in NEED_A_HISTORY))


def _reach(request: Request, history: DeployHistory) -> str:
    """What a command needs to find this sidecar. It finds one that was deployed by itself."""
    if history.deploys or (history.live and history.live.managed is False):
        return ""
    return f" \\\n  --url {shlex.quote(str(request.base_url).rstrip('/'))}"


def get_postmortem(request: Request) -> Response:
    with sidecar_for(request) as sidecar:
        markdown = sidecar.call(incidents.get_postmortem, ById(request.path_params["id"]))
    headers = {"Content-Disposition": 'attachment; filename="post-mortem.md"'}
    text = markdown.encode(errors="backslashreplace")
    return Response(text, headers=headers, media_type="application/octet-stream")


ROUTES = [
    Route("/incidents", get_incidents),
    Route("/incidents/{id}", get_incident),
    Route("/incidents/{id}/post-mortem", get_postmortem),
]
