"""Agents: who uses the server, and where its time goes."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.operations.findings import list_patterns
from dgxlens.operations.speed import LoadsRequest, list_loads
from dgxlens.records import Query
from dgxlens.records.finding import CACHE_MISSED
from dgxlens.records.phrases import cost
from dgxlens.records.speed import by_day
from dgxlens.records.times import moment_of
from dgxlens.web.pages.charts import Box
from dgxlens.web.pages.rendering import render
from dgxlens.web.pages.visit import Visit, sidecar_for

WINDOWS = ("1h", "24h", "7d", "30d")


def get_agents(request: Request) -> Response:
    visit, typed = Visit(request), request.query_params.get("since") or "24h"
    since = moment_of(typed, visit.now, visit.zone)
    with sidecar_for(request) as sidecar:
        loads = sidecar.call(list_loads, LoadsRequest(since)).loads
        daily = LoadsRequest(since, daily=True, first_tokens=False)
        days = by_day(sidecar.call(list_loads, daily).loads) if cost(*loads) else {}
        advice = sidecar.call(list_patterns, Query(since=since, finding=CACHE_MISSED)).patterns
        coverage = sidecar.coverage(since, None)
    return render(
        request,
        "agents.html",
        since=typed,
        windows=WINDOWS,
        loads=loads,
        days=days,
        advice=sorted(advice, key=lambda pattern: -(pattern.lost_ms_a_day or 0)),
        coverage=coverage,
        gauge=lambda share: [Box("fill-track", 0, 1), Box("fill-prefill", 0, share)],
    )


ROUTES = [Route("/agents", get_agents)]
