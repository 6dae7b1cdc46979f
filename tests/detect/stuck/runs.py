"""Agent runs as lists of turns, and the monitor's opinion of each."""

import json
from datetime import UTC, datetime, timedelta

from dgxlens.detect.stuck import Monitor
from dgxlens.records import Body, Choice, Exchange, Message, Reply, Request, Tool, ToolCall, Usage

START = datetime(2026, 12, 1, 9, tzinfo=UTC)
USAGE = Usage(prompt=900, completion=100)


def call(tool, result, **arguments):
    """One turn: a call and its result."""
    return together((tool, result, arguments))


def together(*calls):
    """One turn of several calls, each (tool, result, arguments)."""
    planned = [
        ToolCall(id=f"c{index}", name=tool, arguments=json.dumps(arguments))
        for index, (tool, _, arguments) in enumerate(calls)
    ]
    results = [
        Message(role="tool", content=result, call_id=f"c{index}")
        for index, (_, result, _) in enumerate(calls)
    ]
    return [Message(role="assistant", calls=tuple(planned)), *results]


def answer(text, then):
    """One turn: a reply in words, and what the user says to it."""
    return [Message(role="assistant", content=text), Message(role="user", content=then)]


def exchanges(turns, task="Please see to it.", *, name="a", tools=(), usage=USAGE):
    """One a minute, each continuing the one before."""
    history = [Message(role="user", content=task)]
    for number, (reply, *answers) in enumerate(turns, 1):
        yield Exchange(
            id=f"{name}-{number}",
            parent=f"{name}-{number - 1}" if number > 1 else None,
            started_at=START + timedelta(minutes=number),
            request=Request(messages=tuple(history), tools=tuple(Tool(name=n) for n in tools)),
            request_body=Body(size=4000),
            reply=Reply(choices=(Choice(content=reply.content, calls=reply.calls),)),
            usage=usage,
        )
        history += [reply, *answers]


class Watch:
    """A monitor, and a log for it to recall from."""

    def __init__(self, **options):
        self.log, self._options = {}, options
        self.restart()

    def restart(self):
        self.monitor = Monitor(self.log.get, **self._options)

    def see(self, exchange):
        exchange.findings = self.monitor.findings_in(exchange)
        self.log[exchange.id] = exchange
        return next(iter(exchange.findings), None)


def findings(turns, *arguments, **options):
    """By the number of the turn, from 1."""
    seen = map(Watch().see, exchanges(turns, *arguments, **options))
    return {number: finding for number, finding in enumerate(seen, 1) if finding}


def flagged(turns, *arguments, **options):
    return list(findings(turns, *arguments, **options))
