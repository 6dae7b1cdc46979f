"""The action log."""

from typing import Annotated

from msgspec import Meta, Struct

from dgxlens.datadir import audit
from dgxlens.web.endpoints import Call, Endpoint, Right


class ActionsAsked(Struct):
    by: str | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class Actions(Struct):
    actions: list[audit.Action]


def list_actions(call: Call) -> Actions:
    return Actions(audit.latest(call.data, call.query.limit, call.query.by))


ENDPOINTS = [
    Endpoint(
        "GET",
        "/actions",
        list_actions,
        needs=Right.READ,
        summary="Who did what, the newest first",
        query=ActionsAsked,
        answers=Actions,
    ),
]
