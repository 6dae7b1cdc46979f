"""The exchange of a request's path, and what all its tabs show."""

from starlette.requests import Request
from starlette.responses import Response

from dgxlens.client import SidecarClient
from dgxlens.records.own import REPLAY, REPLAY_HEADER
from dgxlens.records.replay import TRIES
from dgxlens.store.ids import split_id
from dgxlens.web.pages import links
from dgxlens.web.pages.rendering import render
from dgxlens.web.pages.storyline import Storyline
from dgxlens.wire.decoder import header


class Opened:
    def __init__(self, request: Request, sidecar: SidecarClient) -> None:
        self._request = request
        self.exchange = exchange = sidecar.exchange(request.path_params["id"])
        self.story = Storyline(sidecar, exchange.conversation) if exchange.conversation else None
        self.turn = self.story.numbers.get(exchange.id, 0) if self.story else 0

    def link(self, parameter: str, *below: str, **parameters: object) -> links.Link:
        return links.numbered(parameter, "exchanges", self.exchange.id, *below, **parameters)

    def render(self, template: str, tab: str | None, **values: object) -> Response:
        exchange, entries = self.exchange, self.story.entries if self.story else []
        original = header(exchange.request_headers, REPLAY_HEADER.lower())
        return render(
            self._request,
            f"exchange/{template}.html",
            exchange=exchange,
            story=self.story,
            turn_number=self.turn,
            neighbour=lambda by: (
                links.url("exchanges", entries[self.turn - 1 + by].id) + (tab or "")
            ),
            original=original if exchange.agent == REPLAY and split_id(original) else None,
            tries=TRIES,
            tab=tab,
            **values,
        )
