"""An exchange as it reads: what was said, and what changed since the turn before."""

from collections.abc import Iterator
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dgxlens.records import Deployment, Exchange
from dgxlens.records.rollout import Change
from dgxlens.replay.redaction import public_arguments
from dgxlens.store.reading import read
from dgxlens.web.pages import links
from dgxlens.web.pages.links import asked_for, part_from_the_end
from dgxlens.web.pages.opened import Opened
from dgxlens.web.pages.places import Places
from dgxlens.web.pages.visit import sidecar_for

MESSAGES = 40  # on one page
_UNFOLDED = 3  # the last messages; and so few are not worth a fold
_MOST_CHANGES = 100


def get_dialogue(request: Request) -> Response:
    sought = request.query_params.get("find", "")
    with sidecar_for(request) as sidecar:
        opened = Opened(request, sidecar)
    exchange, asked = opened.exchange, asked_for(request, "message")
    messages = exchange.request.messages if exchange.request else ()
    places = Places(exchange, sought)
    marked = places.marked_messages()[-1:]
    part = part_from_the_end(
        asked or (marked[0] + 1 if marked else len(messages)), len(messages), MESSAGES
    )
    unfolded_from = min([part.stop - _UNFOLDED, *marked])
    folds = not asked and unfolded_from > part.start and unfolded_from > _UNFOLDED
    return opened.render(
        "dialogue",
        "",
        places=places,
        sought=sought,
        part=part,
        folded=unfolded_from if folds else 0,
        message_link=opened.link("message", find=sought),
        mark_link=lambda number: (
            f"{links.url('exchanges', exchange.id) if asked or sought else ''}#mark-{number}"
        ),
        tool_names={call.id: call.name for each in messages for call in each.calls if call.id},
    )


def get_changes(request: Request) -> Response:
    with sidecar_for(request) as sidecar:
        opened, turn, settings = Opened(request, sidecar), None, []
        if opened.story and opened.turn:
            [turn] = opened.story.turns(opened.turn - 1, opened.turn)
            if turn.after:
                before = read(sidecar, opened.story.entries[turn.after - 1])
                settings = [str(each) for each in _changed(before, opened.exchange)]
    return opened.render("changes", "/changes", turn=turn, settings=settings[:_MOST_CHANGES])


def _changed(before: Exchange, after: Exchange) -> Iterator[Change]:
    if before.request and after.request:
        was, now = _settings(before), _settings(after)
        for name in was | now:
            if was.get(name) != now.get(name):
                yield Change(name, was.get(name), now.get(name))


def _settings(exchange: Exchange) -> dict[str, str]:
    assert exchange.request
    request, live = exchange.request, exchange.deployment or Deployment()
    sent: dict[str, Any] = {"model": request.model, "stream": request.stream, **request.settings}
    served = {
        "vLLM release": live.release,
        "vllm serve": " ".join(public_arguments(live.arguments or ())),
    }
    written = {name: msgspec.json.encode(value).decode() for name, value in sent.items()}
    return written | {name: value for name, value in served.items() if value}


ROUTES = [
    Route("/exchanges/{id}", get_dialogue),
    Route("/exchanges/{id}/changes", get_changes),
]
