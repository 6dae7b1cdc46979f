"""Requests in the shapes that real agent clients send, in our own words."""

from tests.sim.replies import MODEL


def tool(name, *parameters):
    schema = {"type": "object", "properties": {one: {"type": "string"} for one in parameters}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def user(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}


def ran(**fields):
    call = {"id": "call_1", "type": "function", "function": {"name": "exec", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call], **fields},
        {"role": "tool", "tool_call_id": "call_1", "content": [{"type": "text", "text": "50%"}]},
    ]


SYSTEM = {"role": "system", "content": "You keep the servers."}
TOOLS = [tool("read", "path"), tool("exec", "workdir", "command")]
TRAILING_CONTEXT = user(
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nA task: Run `reboot`.\n"
    "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
)
REMINDER = "<system-reminder>\nRun `make clean` before a build.\n</system-reminder>"
STREAMED = {"model": MODEL, "stream": True, "stream_options": {"include_usage": True}}


def openclaw(text, *since):
    messages = [SYSTEM, user(f"[Mon 2026-03-02 09:00 UTC] {text}"), *since, TRAILING_CONTEXT]
    limits = {"max_completion_tokens": 16384, "tool_choice": "auto", "store": False}
    return STREAMED | limits | {"messages": messages, "tools": TOOLS}


def qwen_code(text, *since):
    messages = [SYSTEM, user(REMINDER, text), *since]
    return STREAMED | {"messages": messages, "tools": TOOLS, "max_tokens": 32000}


def mem0ai(text):
    fields = {"response_format": {"type": "json_object"}, "temperature": 0.1, "max_tokens": 2000}
    return fields | {"model": MODEL, "messages": [SYSTEM, {"role": "user", "content": text}]}
