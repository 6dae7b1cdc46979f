"""Exchanges made to order."""

from dgxlens.detect import findings_in
from dgxlens.records import Api, Choice, Exchange, Message, Reply, Request, Tool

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
