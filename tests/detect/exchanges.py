"""Exchanges made to order, and real ones."""

import csv
from pathlib import Path

from dgxlens.detect import findings_in
from dgxlens.records import Api, Choice, Exchange, Message, Reply, Request, Tool
from dgxlens.wire import decode

_FOLDER = Path(__file__).parents[1] / "captures"
CAPTURES = {
    row["request"].removesuffix(".request.json"): row
    for row in csv.DictReader((_FOLDER / "index.csv").read_text().splitlines())
}

GEMMA = "google/gemma-4-31B-it"
GEMMA_CALL = '<|tool_call>call:exec{command:<|"|>ls<|"|>}<tool_call|>'
GEMMA_THOUGHT = "<|channel>thought\nThe user wants a number.<channel|>Four."


def exchange_of(
    content="",
    *,
    model=GEMMA,
    history=(("user", "How full is the disk?"),),
    tools=("exec",),
    api=Api.CHAT,
    stream=True,
    settings=None,
    deployment=None,
    **choice,
):
    request = Request(
        api=api,
        model=model,
        stream=stream,
        messages=tuple(Message(role=role, content=text) for role, text in history),
        tools=tuple(Tool(name=name) for name in tools),
        settings=settings or {},
    )
    reply = Reply(streamed=stream, choices=(Choice(content=content, **choice),))
    return Exchange(status=200, request=request, reply=reply, deployment=deployment)


def kinds_in(content="", **details):
    return [finding.kind for finding in findings_in(exchange_of(content, **details))]


def captured(name, *, deployment=None, rewrite=lambda response: response):
    row = CAPTURES[name]
    media = "text/event-stream" if row["file"].endswith(".sse") else "application/json"
    sent = Exchange(
        path=row["path"],
        status=int(row["status"]),
        response_headers=(("content-type", media),),
        deployment=deployment,
    )
    response = rewrite((_FOLDER / row["file"]).read_text())
    exchange = decode(sent, (_FOLDER / row["request"]).read_bytes(), response.encode())
    assert exchange.request
    assert exchange.reply
    return exchange
