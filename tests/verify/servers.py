"""An OpenAI-compatible server that is not vLLM. A test gives it one fault, or one kind of model."""

import contextlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dgxlens.calling import ModelEndpoint
from dgxlens.records.verdict import VerifyRequest
from dgxlens.verify.ruling import verify

ANSWER = "Half of it is in use."
THOUGHT = "The user asks about a disk, and forty is half of eighty."


@dataclass
class Said:
    content: str = ""
    reasoning: str = ""
    calls: list[tuple[str, str]] = field(default_factory=list)  # name, arguments
    finish: str | None = ""  # "" is whatever fits
    tokens: int = 20


@dataclass
class Status:
    code: int
    message: str = "something broke"


class Silence:
    """The headers come, and then nothing."""


def thinks(body):
    return bool(body.get("chat_template_kwargs", {}).get("enable_thinking"))


def after_tool(body):
    return body["messages"][-1]["role"] == "tool"


def streams(body):
    return bool(body.get("stream"))


def sound(body):
    """What a capable model says on a sound server."""
    task = next(message["content"] for message in body["messages"] if message["role"] == "user")
    due = re.findall("`(.+?)`", task)[after_tool(body) :] if "tools" in body else []
    calls = [("exec", json.dumps({"command": command})) for command in due]
    answer = '{"percent_used": 50, "state": "fine"}' if "response_format" in body else ANSWER
    calls = calls if "at once" in task else calls[:1]
    return Said("" if calls else answer, THOUGHT * thinks(body), calls)


def where(condition, reply):
    """Sound, but for the requests that meet the condition."""
    return lambda body: reply if condition(body) else sound(body)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self._is_refused():
            return
        if self.path == f"{self.server.prefix}/models" and self.server.models:
            self._send(200, json.dumps({"data": self.server.models}))
        elif self.path == "/metrics" and self.server.running:
            self._send(200, f'vllm:num_requests_running{{engine="0"}} {self.server.running():.1f}')
        elif self.path.startswith("/moved"):
            self._send(302, "", Location="/login?token=secret")
        elif self.path.startswith("/endless"):
            self._send(200, "")
            with contextlib.suppress(OSError):
                while True:
                    self.wfile.write(bytes(2**20))
        else:
            self._send(404, "<h1>Not Found</h1>")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self._is_refused():
            return
        self.server.bodies.append(body)
        is_chat = self.path == f"{self.server.prefix}/chat/completions"
        match self.server.reply(body) if is_chat else Status(404, "no such route"):
            case Status(code, message):
                self._send(code, json.dumps({"error": {"message": message}}))
            case Silence():
                self._send(200, "")
                self.server.closing.wait()
            case said:
                self._send(200, (_stream if body.get("stream") else _whole)(said))

    def _is_refused(self):
        refused = self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}"
        if refused:
            self._send(401, '{"error": "Unauthorized"}')
        return refused

    def _send(self, status, text, **headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _document(said, part):
    calls = [
        {"index": index, "id": f"c{index}", "function": {"name": name, "arguments": arguments}}
        for index, (name, arguments) in enumerate(said.calls)
    ]
    message = {"content": said.content, "reasoning_content": said.reasoning, "tool_calls": calls}
    finish = ("tool_calls" if calls else "stop") if said.finish == "" else said.finish
    usage = {"completion_tokens": said.tokens}
    return json.dumps({"choices": [{part: message, "finish_reason": finish}], "usage": usage})


def _whole(said):
    return _document(said, "message")


def _stream(said):
    return f"data: {_document(said, 'delta')}\n\n" + "data: [DONE]\n\n" * (said.finish is not None)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextlib.contextmanager
def serving(reply=sound, *, models=({"id": "house-model"},), key=None, prefix="/v1", running=None):
    """Yields the server, with its `url` and the `bodies` that it was sent."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        vars(server).update(reply=reply, models=models, key=key, prefix=prefix, running=running)
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.bodies, server.closing = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def verdict_on(reply, *, request=None, deployment=None, models=({"id": "house-model"},), **order):
    with serving(reply, models=models) as server:
        return verify(
            ModelEndpoint.at(server.url, deployment=deployment), VerifyRequest(**order), request
        )
