"""Bodies as clients and vLLM write them."""

import csv
import json
import re
from pathlib import Path

CAPTURES = Path(__file__).parents[1] / "captures"
CHAT = "/v1/chat/completions"
LEAK = '<|tool_call>call:exec{command:<|"|>df -h<|"|>}<tool_call|>'
EXEC = {"type": "function", "function": {"name": "exec", "parameters": {"type": "object"}}}
DONE = b"data: [DONE]\n\n"


def captures():
    """Each real capture by name: its path, status and both bodies."""
    with (CAPTURES / "index.csv").open() as index:
        return {
            row["file"].split(".response")[0]: (
                row["path"],
                int(row["status"]),
                (CAPTURES / row["request"]).read_bytes(),
                (CAPTURES / row["file"]).read_bytes(),
            )
            for row in csv.DictReader(index)
        }


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def request(*messages, **fields):
    return json.dumps({"model": "gemma", "messages": messages, **fields}).encode()


def whole(message, name="chatcmpl-1"):
    """A reply that is not streamed."""
    message = assistant(message) if isinstance(message, str) else message
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
    usage = {"prompt_tokens": 32, "total_tokens": 59, "completion_tokens": 27}
    return _compact({**_envelope(name, "chat.completion"), "choices": [choice], "usage": usage})


def events(message, name="chatcmpl-1"):
    """A streamed reply, an event for each word or so."""
    message = assistant(message) if isinstance(message, str) else message
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"content": token} for token in _tokens(message.get("content") or "")]
    for index, call in enumerate(message.get("tool_calls") or []):
        function = call["function"]
        pieces = [{**call, "function": {"name": function["name"]}}]
        pieces += [{"function": {"arguments": token}} for token in _tokens(function["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    return [*(chunk(delta, name=name) for delta in deltas), chunk({}, finish, name=name), DONE]


def chunk(delta, finish=None, index=0, name="chatcmpl-1"):
    choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": finish}
    return event({**_envelope(name, "chat.completion.chunk"), "choices": [choice]})


def event(document):
    return b"data: " + _compact(document) + b"\n\n"


def _envelope(name, kind):
    return {"id": name, "object": kind, "created": 1798186786, "model": "gemma"}


def _tokens(text):
    return re.findall(r"(?s) ?\w{1,8}|.", text)


def _compact(document):
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()
