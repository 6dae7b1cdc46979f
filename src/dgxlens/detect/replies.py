"""What the detectors of leaks share: which replies to read, and how to cite one."""

from collections.abc import Iterator

from dgxlens.records import Api, Choice, Evidence, Exchange, Request

_LONGEST_EVIDENCE = 200


def parsed_choices(exchange: Exchange) -> Iterator[tuple[Request, int, Choice]]:
    """The choices that the server should have parsed. A raw completion is meant to be raw."""
    request = exchange.request or _unread_request(exchange.path)
    if exchange.reply and request.api != Api.COMPLETIONS:
        for index, choice in enumerate(exchange.reply.choices):
            yield request, index, choice


def _unread_request(path: str) -> Request:
    """A request may be too large to keep, and its reply can leak all the same."""
    raw = path.rstrip("/").endswith("/v1/completions")
    return Request(api=Api.COMPLETIONS if raw else Api.CHAT)


def evidence_at(text: str, offset: int, *, field: str, choice: int) -> Evidence:
    excerpt = text[offset : offset + _LONGEST_EVIDENCE]
    return Evidence(text=excerpt, field=field, offset=offset, choice=choice)
