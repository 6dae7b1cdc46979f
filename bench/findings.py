"""False alarms on public agent runs, and what the detectors cost.

    python bench/findings.py [RUNS.jsonl]

Exits 1 if a healthy run gets a finding.
"""

import argparse
import json
import timeit
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dgxlens.detect import findings_in
from dgxlens.records import Choice, Exchange, Reply
from dgxlens.wire import decode

# With thinking on and a stream, every way of looking for a leak is in play.
SETTINGS = {"model": "main", "stream": True, "chat_template_kwargs": {"enable_thinking": True}}
AWKWARD = [
    "<|tool_call>call:x{",
    "<tool_call>a>",
    " <think> a",
    "`</think>` ",
    "``` ",
    "[",
    "a.It ",
]


def exchange_of(history, message, tools):
    request = {**SETTINGS, "messages": history, "tools": tools}
    response = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    bodies = (json.dumps(body).encode() for body in (request, response))
    return decode(Exchange(path="/v1/chat/completions", status=200), *bodies)


def turns_of(messages):
    names = {call["function"]["name"] for each in messages for call in each.get("tool_calls") or []}
    tools = [{"type": "function", "function": {"name": name}} for name in sorted(names)]
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            yield exchange_of(messages[:index], message, tools)


def microseconds(exchange):
    return min(timeit.repeat(partial(findings_in, exchange), number=1, repeat=5)) * 1e6


def saying(exchange, content):
    return replace(exchange, reply=Reply(streamed=True, choices=(Choice(content=content),)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="?", type=Path, default="../shared/data/agent-runs.jsonl")
    runs = map(json.loads, parser.parse_args().runs.read_bytes().splitlines())
    healthy = [run["messages"] for run in runs if run["label"] == "healthy"]
    turns = [turn for messages in healthy for turn in turns_of(messages)]
    alarms = sum(len(findings_in(turn)) for turn in turns)
    print(f"{len(healthy)} healthy runs, {len(turns)} replies, {alarms} findings")
    print(f"mean cost of a reply: {sum(map(microseconds, turns)) / len(turns):.0f} us")

    turn = max(turns, key=lambda each: len(each.reply.choices[0].content))
    short, long = (
        replace(turn, request=replace(turn.request, messages=turn.request.messages[-2:] * count))
        for count in (50, 500)
    )
    print(f"500 turns of history against 50: {microseconds(long) / microseconds(short):.2f}x")

    small, large = (
        max(microseconds(saying(turn, text * (size // len(text)) + ".")) for text in AWKWARD)
        for size in (100_000, 1_000_000)
    )
    print(f"worst awkward reply: {large / 1000:.0f} ms for 1 MB, {large / small:.1f}x of 0.1 MB")
    return int(alarms > 0)


if __name__ == "__main__":
    raise SystemExit(main())
