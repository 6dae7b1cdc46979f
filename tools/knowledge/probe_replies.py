"""Measure what the importable vLLM does with Gemma 4's settings: probe_replies.py MODEL FILE

It runs in vLLM's environment, against tools/vllm's scripted model, on loopback.
"""

import contextlib
import functools
import gc
import http.client
import importlib
import itertools
import json
import multiprocessing
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import scripted_vllm as script
from build_model import CONTROL_TOKENS
from scripted_model import ANSWER, COMMAND, OPEN_THOUGHT, THOUGHT
from transformers.utils.chat_template_utils import _compile_jinja_template

Json = dict[str, Any]

REASONING = ["--reasoning-parser", "gemma4"]
TOOLS = ["--tool-call-parser", "gemma4", "--enable-auto-tool-choice"]
THINKING = ["--default-chat-template-kwargs", '{"enable_thinking":true}']
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOL = {"name": "exec", "description": "Run a shell command.", "parameters": SCHEMA}

# The cue for the script, whether tools are offered, and whether a tool's result comes last.
SCENARIOS = {
    "plain": ("answer", False, False),
    "plain_with_tools": ("answer", True, False),
    "tool_call": ("call", True, False),
    "after_tool_answer": ("answer", True, True),
    "after_tool_call": ("call", True, True),
    "after_tool_text": ("call", True, True),  # The earlier call came with some text.
    "after_tool_ghost": ("ghost", True, True),  # The model writes an empty thought unasked.
    "after_tool_replay": ("answer", True, True),  # The client sends earlier reasoning back.
}


def request(scenario: str, stream: int, thinking: str = "unset", skip: str = "unset") -> Json:
    cue, offers_tools, follows_a_tool = SCENARIOS[scenario]
    messages: list[Json] = [{"role": "user", "content": f"How full is the disk? [{cue}]"}]
    body: Json = {"model": "standin", "messages": messages, "stream": bool(stream)}
    if follows_a_tool:
        function = {"name": "exec", "arguments": '{"command": "df"}'}
        call = {"id": "call_1", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        if scenario == "after_tool_replay":
            messages[-1]["reasoning"] = "I should look first."
        if scenario == "after_tool_text":
            messages[-1]["content"] = "Checking."
        messages.append({"role": "tool", "tool_call_id": "call_1", "content": "50% used"})
    if offers_tools:
        body["tools"] = [{"type": "function", "function": TOOL}]
    if thinking in ("false", "request"):
        body["chat_template_kwargs"] = {"enable_thinking": thinking == "request"}
    if skip != "unset":
        body["skip_special_tokens"] = skip == "true"
    return body


class Reply:
    """What a client holds once it has joined up a chat completion."""

    def __init__(self, status: int, raw: bytes) -> None:
        self.status = status
        self.content = self.reasoning = self.finish = ""
        self.has_error = False
        self._calls: dict[int, list[str]] = {}
        for event in map(json.loads, re.findall(rb"^data: (\{.*)$", raw, re.MULTILINE) or [raw]):
            self.has_error |= "error" in event
            for choice in event.get("choices", []):
                self._add(choice.get("delta") or choice.get("message") or {})
                self.finish = choice.get("finish_reason") or self.finish

    def _add(self, part: Json) -> None:
        self.content += part.get("content") or ""
        self.reasoning += part.get("reasoning") or ""
        for position, call in enumerate(part.get("tool_calls") or []):
            held = self._calls.setdefault(call.get("index", position), ["", ""])
            held[0] += call.get("function", {}).get("name") or ""
            held[1] += call.get("function", {}).get("arguments") or ""

    def outcome(self, wants_call: bool, thinks: bool) -> str:
        """Every fault in it, joined by "+"; or "ok"."""
        if self.status != 200:
            return f"http_{self.status}"
        if self.has_error:
            return "stream_error"
        if faults := [name for name, found in self._faults(wants_call, thinks).items() if found]:
            return "+".join(faults)
        expected = ("" if wants_call else ANSWER, THOUGHT if thinks else "")
        if (self.content, self.reasoning) != expected:
            return "text_differs"
        is_finished = self.finish == ("tool_calls" if wants_call else "stop")
        return "ok" if is_finished else f"finish_{self.finish}"

    def _faults(self, wants_call: bool, thinks: bool) -> dict[str, bool]:
        content, reasoning = self.content, self.reasoning
        try:
            calls = [(name, json.loads(arguments)) for name, arguments in self._calls.values()]
        except ValueError:
            calls = [("unreadable", None)]
        leaked_call, leaked_thought = "call:exec" in content, THOUGHT in content
        return {
            "tool_call_leaked": leaked_call,
            "tool_call_lost": wants_call and not calls and not leaked_call,
            "tool_call_corrupt": bool(calls) and calls != [("exec", {"command": COMMAND})],
            "reasoning_leaked": leaked_thought,
            "reasoning_lost": thinks and not leaked_thought and THOUGHT not in reasoning,
            "thought_label_leaked": not leaked_thought and content.startswith("thought"),
            "control_token_leaked": any(one in content for one in CONTROL_TOKENS),
            "control_token_in_reasoning": any(one in reasoning for one in CONTROL_TOKENS),
            "thought_label_in_reasoning": reasoning.startswith("thought"),
            "answer_in_reasoning": ANSWER in reasoning,
            "answer_lost": not wants_call and ANSWER not in content + reasoning,
        }


class Lab:
    def __init__(self, model: str) -> None:
        self.model = model
        os.environ["SCRIPTED_CORE"] = "1"  # So that chunks are the same on each run.
        gc.disable()  # Collecting among so many modules would be a fifth of the time.
        self.vllm = script.load_vllm()
        self.port = 0
        self.templates = {one.stem: one.read_text() for one in Path(model, "templates").iterdir()}
        for text in self.templates.values():
            _compile_jinja_template(text)  # It is cached, for every server.

    @contextlib.contextmanager
    def serving(self, *flags: str) -> Iterator[None]:
        """Each server is a fork, so that vLLM is imported once for all of them."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        argv = [self.model, f"--port={self.port}", "--served-model-name", "standin", *flags]
        ours, theirs = multiprocessing.Pipe()

        def serve() -> None:
            threading.Thread(target=lambda: theirs.send(theirs.recv() and [*sys.modules])).start()
            script.serve(*self.vllm, argv)

        server = multiprocessing.get_context("fork").Process(target=serve)
        gc.freeze()
        server.start()
        try:
            while not self._answers():
                if not server.is_alive():
                    sys.exit(f"vLLM did not start with {flags}")
                time.sleep(0.1)
            yield
            ours.send("which modules?")
            imported_late = ours.recv() if ours.poll(10) else []
        finally:
            server.kill()
            server.join()
        for name in imported_late:  # So that the next server starts quickly.
            with contextlib.suppress(Exception):
                importlib.import_module(name)

    def ask(self, body: Json) -> Reply:
        return Reply(*self._send("POST", "/v1/chat/completions", json.dumps(body)))

    def prompt(self, body: Json) -> tuple[int, ...]:
        return tuple(json.loads(self._send("POST", "/tokenize", json.dumps(body))[1])["tokens"])

    def _answers(self) -> bool:
        with contextlib.suppress(OSError):
            return self._send("GET", "/health")[0] == 200
        return False

    def _send(self, method: str, path: str, body: str | None = None) -> tuple[int, bytes]:
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        with contextlib.closing(link):
            link.request(method, path, body, {"Content-Type": "application/json"})
            response = link.getresponse()
            return response.status, response.read()


def matrix(lab: Lab) -> Iterator[Json]:
    """Every cell. Templates that give a conversation the same prompt share one request."""

    @functools.cache
    def prompt(template: str, scenario: str, thinks: bool) -> tuple[int, ...]:
        body = request(scenario, 0, "request" if thinks else "false")
        return lab.prompt(body | {"chat_template": lab.templates[template]})

    for parses_reasoning, parses_tools, by_default in itertools.product((True, False), repeat=3):
        flags = REASONING * parses_reasoning + TOOLS * parses_tools + THINKING * by_default
        switches = ["server"] if by_default else ["unset", "false", "request"]
        scenarios = SCENARIOS if parses_tools else ["plain"]  # vLLM refuses the others.
        skips = ("unset", "true", "false")
        cells = itertools.product(sorted(lab.templates), switches, skips, (0, 1), scenarios)
        replies: dict[tuple[Any, ...], Reply] = {}
        with lab.serving(*flags, "--trust-request-chat-template"):
            for template, thinking, skip, stream, scenario in cells:
                thinks = thinking in ("server", "request")
                key = (prompt(template, scenario, thinks), scenario, thinking, skip, stream)
                if key not in replies:
                    body = request(scenario, stream, thinking, skip)
                    replies[key] = lab.ask(body | {"chat_template": lab.templates[template]})
                yield {
                    "template": template,
                    "reasoning_parser": "gemma4" if parses_reasoning else "none",
                    "tool_parser": "gemma4" if parses_tools else "none",
                    "thinking": thinking,
                    "skip_special_tokens": skip,
                    "stream": stream,
                    "scenario": scenario,
                    "outcome": replies[key].outcome(SCENARIOS[scenario][0] == "call", thinks),
                }


def behaviours(lab: Lab) -> dict[str, bool]:
    with lab.serving("--override-generation-config", '{"skip_special_tokens":false}'):
        unparsed = lab.ask(request("plain", 0, "request")).content
        by_effort = lab.ask(request("plain", 0) | {"reasoning_effort": "high"}).content
    with lab.serving(*REASONING, *TOOLS, "--stream-interval", "64"):
        call = lab.ask(request("tool_call", 1, "request", "false"))
    return {
        "server-sets-skip": OPEN_THOUGHT in unparsed,
        "effort-sets-thinking": THOUGHT in by_effort,
        "interval-breaks-calls": call.outcome(wants_call=True, thinks=True) != "ok",
    }


if __name__ == "__main__":
    lab = Lab(sys.argv[1])
    measured = {"matrix": list(matrix(lab)), "behaviours": behaviours(lab)}
    Path(sys.argv[2]).write_text(json.dumps(measured))
