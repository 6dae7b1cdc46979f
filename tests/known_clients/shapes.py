"""Requests in the shapes that real clients give them, in our own words.

Only the marks by which the table knows a client are theirs. tests/clients runs the real ones.
"""

import json
from itertools import count

from tests.wire import traffic
from tests.wire.traffic import assistant, system, user

BEGIN, END = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>", "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
HIDDEN = ("memory_get", "memory_search", "sessions_spawn")
CATALOGUE = "Available deferred-schema tools:" + "".join(f"\n- {n} (core): Use it." for n in HIDDEN)
TOOLS = ("read", "write", "edit", "exec", "openclaw", "tool_call", "tool_search", "tool_describe")
_numbers = count()


def tools(*names):
    return [{"type": "function", "function": {"name": name}} for name in names]


def calling(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": f"c{next(_numbers)}", "function": function}]}


def wrapped(name, /, **arguments):
    return calling("tool_call", id=name, args=arguments)


def envelope(name, result):
    content = [{"type": "text", "text": json.dumps(result, indent=2)}]
    inside = {"content": content, "details": result}
    return json.dumps({"tool": {"id": f"openclaw:core:{name}", "name": name}, "result": inside})


def refusal(words):
    return json.dumps({"status": "error", "tool": "tool_call", "error": words}, indent=2)


class Session:
    """Any client's conversation, on chat completions."""

    def __init__(self, wirelog, prompt="You help.", offered=("read", "write"), **options):
        self.wirelog, self.prompt, self.offered, self.options = wirelog, prompt, offered, options
        self.history = []

    def ask(self, question, reply="Done."):
        self.history.append(user(question))
        return self._send(reply)

    def answer(self, result, reply="Done."):
        call_id = self.history[-1]["tool_calls"][0]["id"]
        self.history.append({"role": "tool", "tool_call_id": call_id, "content": result})
        return self._send(reply)

    def messages(self):
        return [system(self.prompt), *self.history]

    def _send(self, reply):
        reply = assistant(reply) if isinstance(reply, str) else reply
        sent = traffic.request(*self.messages(), tools=tools(*self.offered), stream=True)
        self.history.append(reply)
        return self.wirelog.recorded(sent, traffic.events(reply), **self.options)


class OpenClaw(Session):
    """All of its agents share one prompt, and every request ends with a message of context."""

    def __init__(self, wirelog, agent, *, name="", key="main", files="", **options):
        prompt = f"You are a helper on a gateway.\n{CATALOGUE}\n\nSearch for more.\n{files}"
        super().__init__(wirelog, prompt, TOOLS, **options)
        named = f"name={name} | " if name else ""
        session = f"session=agent:{agent}:{key} | sessionId=s{next(_numbers)}"
        self.runtime = f"Runtime: {named}agent={agent} | {session} | host=spark"
        self.context = "Nothing is running."

    def messages(self):
        first, *rest = self.history
        opening = user(f"{first['content']}\n\n{self.runtime}")
        return [system(self.prompt), opening, *rest, user(f"{BEGIN}\n{self.context}\n{END}")]

    def compact(self):
        """The request for a summary names no agent, and quotes the dialogue as text."""
        transcript = "\n\n".join(map(_quoted, self.history))
        sent = traffic.request(
            system("You are a context summarization assistant. Be brief."),
            user(f"<conversation>\n{transcript}\n</conversation>\n\nSum it up."),
        )
        summary = f"Summary {next(_numbers)}."
        self.history = [user(f"So far: {summary}")]
        return self.wirelog.recorded(sent, traffic.whole(summary), **self.options)


def _quoted(message):
    if "tool_calls" not in message:
        speaker = {"user": "User", "assistant": "Assistant", "tool": "Tool result"}[message["role"]]
        return f"[{speaker}]: {message['content']}"
    function = message["tool_calls"][0]["function"]
    given = json.loads(function["arguments"]).items()
    arguments = ", ".join(f"{name}={json.dumps(value)}" for name, value in given)
    return f"[Assistant tool calls]: {function['name']}({arguments})"


def kinds(exchange):
    return [finding.kind for finding in exchange.findings]
