"""Small agents. Like real ones, they trust any reply that has status 200."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import httpx

from dgxlens.demo import StoryBroke
from dgxlens.demo.configs import CLOUD
from dgxlens.records import Choice, Exchange, ToolCall
from dgxlens.wire import decode

CHAT = "/v1/chat/completions"
_EXEC = {
    "type": "function",
    "function": {
        "name": "exec",
        "description": "Run a shell command.",
        "parameters": {"type": "object", "properties": {"command": {"type": "string"}}},
    },
}


@dataclass(frozen=True)
class Agent:
    name: str
    task: str
    streams: bool
    outputs: dict[str, str] = field(default_factory=dict)  # by command; none is really run
    earlier: tuple[tuple[str, str], ...] = ()  # its conversation so far, by role and content
    retries: int = 0
    has_a_clock: bool = False  # at the top of its system prompt
    upstream: str = "default"

    def work(self, client: httpx.Client, model: str) -> Iterator[Choice]:
        """Yield each of the model's replies, until one calls no tool."""
        said = (*self.earlier, ("user", self.task))
        messages: list[dict[str, Any]] = [{"role": role, "content": text} for role, text in said]
        body: dict[str, Any] = {"model": model, "messages": messages, "stream": self.streams}
        if self.outputs:
            body["tools"] = [_EXEC]
        if self.streams:
            body["stream_options"] = {"include_usage": True}
        for turn in range(len(self.outputs) + self.retries + 1):
            if self.has_a_clock:
                messages[0]["content"] = f"The time is 09:{turn:02}.\n{said[0][1]}"
            reply = self._ask(client, body)
            yield reply
            if not reply.calls:
                return
            messages += self._answer(reply.calls[0])

    def _ask(self, client: httpx.Client, body: dict[str, Any]) -> Choice:
        try:
            response = client.post(f"/agent/{self.name}/upstream/{self.upstream}{CHAT}", json=body)
        except httpx.TransportError as error:
            raise StoryBroke(f"agent {self.name} could not reach the sidecar: {error}") from None
        head = Exchange(path=CHAT, response_headers=tuple(response.headers.items()))
        reply = decode(head, b"", response.content).reply
        if response.status_code != 200 or not reply or not reply.choices:
            raise StoryBroke(f"agent {self.name} got {response.status_code}: {response.text}")
        return reply.choices[0]

    def _answer(self, call: ToolCall) -> list[dict[str, Any]]:
        function = {"name": call.name, "arguments": call.arguments}
        sent = {"id": call.id, "type": "function", "function": function}
        return [
            {"role": "assistant", "content": None, "tool_calls": [sent]},
            {"role": "tool", "tool_call_id": call.id, "content": self.outputs[command_of(call)]},
        ]


def command_of(call: ToolCall) -> str:
    return str(json.loads(call.arguments)["command"])


def _morning_round() -> Iterator[tuple[str, str]]:
    yield "system", "You look after the lab's servers. Be brief."
    for host, days in (("atlas", 41), ("birch", 7), ("cedar", 112)):
        for question, answer in (
            (f"How long has {host} been up?", f"{days} days."),
            ("What is its load?", f"{days % 5}.{days % 7}, on 16 cores."),
            ("Any updates pending?", f"{days // 3} packages, none of them urgent."),
            ("When was its last backup?", f"At 02:{days % 50:02} last night."),
            ("Does its certificate expire soon?", f"No, in {200 - days} days."),
            ("Anything in its kernel log?", f"Nothing since {host} started."),
        ):
            yield from (("user", question), ("assistant", answer))


AGENTS = (
    Agent("chat", "How full is the disk?", streams=True),
    Agent(
        "nightly",
        "Run `restic backup /data`, then `restic check`.",
        streams=False,
        outputs={"restic backup /data": "snapshot saved", "restic check": "no errors were found"},
    ),
    Agent(
        "ops",
        "Run `df -h /data`, then see what fills it with `du -sh *`.",
        streams=True,
        outputs={"df -h /data": "50% used", "du -sh *": "1.7T models"},
        earlier=tuple(_morning_round()),
    ),
)
_SHELVES = "\n".join(f"Shelf {n} holds part {n * 37 % 101}." for n in range(600))
DAWDLER = Agent(
    "stock",
    "Run `count 7`, then `count 8`, then `count 9`.",
    streams=True,
    outputs={"count 7": "12 left", "count 8": "3 left", "count 9": "none left"},
    earlier=(("system", f"You keep the stock.\n{_SHELVES}"),),
    has_a_clock=True,
)
_PAPERS = "\n".join(f"Paper {n} cites paper {n * 53 % 601}." for n in range(600))
SPENDER = Agent(
    "research",
    "Run `cite 7`, then `cite 8`, then `cite 9`.",
    streams=True,
    outputs={"cite 7": "371", "cite 8": "424", "cite 9": "477"},
    earlier=(("system", f"You survey the field.\n{_PAPERS}"),),
    upstream=CLOUD,
)
CIRCLER = Agent(
    "release",
    "Run `git push origin main` until it works.",
    streams=True,
    outputs={"git push origin main": "rejected: main is a protected branch"},
    retries=7,
)
