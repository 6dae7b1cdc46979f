"""Exchanges made to order, and real ones."""

import csv
import json
import shlex
from pathlib import Path

from dgxlens.detect import findings_in
from dgxlens.records import (
    Api,
    Choice,
    Deployment,
    Exchange,
    Message,
    Reply,
    Request,
    Tool,
    ToolCall,
)
from dgxlens.wire import decode

_FOLDER = Path(__file__).parents[1] / "captures"
CAPTURES = {
    row["request"].removesuffix(".request.json"): row
    for row in csv.DictReader((_FOLDER / "index.csv").read_text().splitlines())
}

LEAKS = ("tool-call-leaked", "reasoning-leaked")
BOTH_PARSERS = "--reasoning-parser gemma4 --tool-call-parser gemma4 --enable-auto-tool-choice"
THINKING = {"chat_template_kwargs": {"enable_thinking": True}, "skip_special_tokens": False}
GEMMA = "google/gemma-4-31B-it"
GEMMA_CALL = '<|tool_call>call:exec{command:<|"|>ls<|"|>}<tool_call|>'
GEMMA_THOUGHT = "<|channel>thought\nThe user wants a number.<channel|>Four."


def exchange_of(
    content="",
    *,
    model=GEMMA,
    history=(("user", "How full is the disk?"),),
    tools=("exec",),
    schema=None,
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
        tools=tuple(Tool(name=name, parameters=schema) for name in tools),
        settings=settings or {},
    )
    choice.setdefault("finish_reason", "tool_calls" if choice.get("calls") else "stop")
    reply = Reply(streamed=stream, choices=(Choice(content=content, **choice),))
    return Exchange(status=200, request=request, reply=reply, deployment=deployment)


def call(arguments='{"command": "ls"}', name="exec"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(id="call-1", name=name, arguments=text)


def deployed(release, flags=BOTH_PARSERS, model=GEMMA, **more):
    return Deployment(release=release, model=model, arguments=(model, *shlex.split(flags)), **more)


def kinds_of(exchange, **options):
    return [finding.kind for finding in findings_in(exchange, **options)]


def kinds_in(content="", **details):
    return kinds_of(exchange_of(content, **details))


def leaks_in(content="", **details):
    """Of calls and thoughts, without the control tokens that they bring along."""
    return kinds_of(exchange_of(content, **details), kinds=LEAKS)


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
