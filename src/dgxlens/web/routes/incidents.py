"""Incidents and their registry. What acts is imported late: the detectors are slow to load."""

from collections.abc import Iterator
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from starlette.responses import Response

from dgxlens.incidents import book
from dgxlens.incidents.report import postmortem, registry
from dgxlens.records.incident import (
    Closing,
    Incident,
    Listing,
    Note,
    Opening,
    Outside,
    Registry,
    State,
)
from dgxlens.web.endpoints import Call, Endpoint, Right

_MARKDOWN = "text/markdown"


def list_incidents(call: Call) -> Listing:
    return book.listing(call.data)


def get_incident(call: Call) -> Incident:
    return book.incident(call.data, call.path["id"])


def get_postmortem(call: Call) -> Response:
    return Response(postmortem(get_incident(call)), media_type=_MARKDOWN)


def get_registry(call: Call) -> Registry:
    return registry(book.incidents(call.data))


def open_incident(call: Call) -> Incident:
    from dgxlens.incidents import opening

    return opening.open_incident(call.data, call.body, call.token_name)


def enter_incident(call: Call) -> Incident:
    from dgxlens.incidents import opening

    return opening.enter_incident(call.data, call.body, call.token_name)


def add_note(call: Call) -> Incident:
    from dgxlens.incidents import opening

    return opening.add_note(call.data, call.path["id"], call.body, call.token_name)


def close_incident(call: Call) -> Incident:
    from dgxlens.incidents import closing

    return closing.close_incident(call.data, call.path["id"], call.body, call.token_name)


def metrics(data: Path) -> Iterator[Metric]:
    """A scrape is a read, so it reopens an incident whose signal is back while nobody looks."""
    listed = book.listing(data)
    still_open = sum(each.state is State.OPEN for each in listed.incidents) + len(listed.unread)
    yield GaugeMetricFamily(
        "dgxlens_incidents_open",
        "Incidents that are open. One whose file cannot be read counts as open.",
        still_open,
    )


ENDPOINTS = [
    Endpoint(
        "GET",
        "/incidents",
        list_incidents,
        needs=Right.READ,
        summary="Every incident, the latest first",
        answers=Listing,
    ),
    Endpoint(
        "GET",
        "/incidents/{id}",
        get_incident,
        needs=Right.READ,
        summary="One incident, with the artefacts of its steps",
        answers=Incident,
    ),
    Endpoint(
        "GET",
        "/incidents/{id}/postmortem",
        get_postmortem,
        needs=Right.READ,
        summary="One incident as Markdown",
        answers=str,
        media_type=_MARKDOWN,
    ),
    Endpoint(
        "GET",
        "/registry",
        get_registry,
        needs=Right.READ,
        summary="Time to detection, and how often the first suspect was wrong",
        answers=Registry,
    ),
    Endpoint(
        "POST",
        "/incidents",
        open_incident,
        needs=Right.OPERATE,
        summary="Open an incident on a signal, or get the one that it has",
        body=Opening,
        answers=Incident,
    ),
    Endpoint(
        "POST",
        "/registry",
        enter_incident,
        needs=Right.OPERATE,
        summary="Enter an incident that the wire did not show",
        body=Outside,
        answers=Incident,
    ),
    Endpoint(
        "POST",
        "/incidents/{id}/notes",
        add_note,
        needs=Right.OPERATE,
        summary="Add a hypothesis, a change or a remark",
        body=Note,
        answers=Incident,
    ),
    Endpoint(
        "POST",
        "/incidents/{id}/close",
        close_incident,
        needs=Right.OPERATE,
        summary="Try the proof. If it is refused, the state stays open and the verdict says why",
        body=Closing,
        answers=Incident,
    ),
]
