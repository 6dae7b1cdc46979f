"""A real sidecar, and behind it the simulator in this process, where a test can meddle with it."""

import json
import socket
import threading
import time

import httpx
import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from dgxlens.records import Query
from dgxlens.sim.app import app_for
from dgxlens.sim.flags import server_from
from dgxlens.store import Log, Order
from tests.sidecar.running import wait_until
from tests.sim.replies import REASONING, TOOL
from tests.wire.traffic import CHAT, assistant, events, system, user

MODEL = "google/gemma-4-31B-it"
LEAKED = "tool-call-leaked"
LEAKY, ALSO_LEAKY, CLEAN = "0.19.0", "0.22.0", "0.31.0"


def tool(name):
    parameters = {"type": "object", "properties": {"command": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def ran(command, result):
    """A call and its result."""
    function = {"name": "exec", "arguments": json.dumps({"command": command})}
    call = {"id": f"call-{command}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def after_a_tool(result="50% used", **fields):
    """The incident's request: a second call is due, and it is streamed."""
    messages = [user("Run `df`, then `du`."), *ran("df", result)]
    return {"model": MODEL, "messages": messages, "tools": [tool("exec")], "stream": True} | fields


def forty_messages(**fields):
    messages = [system("You look after the servers.")]
    for day in range(9):
        messages += [user(f"Run `ls {day}`."), *ran(f"ls {day}", "a.log"), assistant("Done.")]
    messages += after_a_tool()["messages"]
    tools = [tool("exec"), tool("read"), tool("write")]
    return after_a_tool(messages=messages, tools=tools, temperature=0.2, **fields)


def saying(text):
    return Response(b"".join(events(text)), media_type="text/event-stream")


def failing(status=503):
    return Response('{"error": {"message": "the engine died"}}', status)


def in_turn(*replies):
    """For `Upstream.meddle`: these, and then the simulator's own. None is also its own."""
    left = iter(replies)
    return lambda _: next(left, None)


class Upstream:
    """`meddle` gets each request's body, and may give a response in the simulator's place."""

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.reset()
        config = uvicorn.Config(self, log_level="error", lifespan="off", ws="none", log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()

    def reset(self):
        self.restart(LEAKY)
        self.started_at -= 3600
        self.requests, self.tells_its_start = [], True

    def restart(self, release):
        self._app = app_for(server_from(["--release", release, MODEL, *REASONING, *TOOL]))
        self.started_at, self.meddle = time.time(), in_turn()

    @property
    def bodies(self):
        return [body for _, body in self.requests]

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        body, instead = await request.body(), None
        if request.method == "POST":
            self.requests.append((request, body))
            instead = self.meddle(body)
        elif scope["path"] == "/metrics":
            start = f"process_start_time_seconds {self.started_at}\n"
            instead = PlainTextResponse(start * self.tells_its_start)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again():
            return unread.pop() if unread else await receive()

        await (instead or self._app)(scope, receive_again, send)


class Agent:
    """One name under which a test sends, so that tests can share a sidecar."""

    def __init__(self, name, sidecar):
        self.name, self._sidecar = name, sidecar

    def send(self, request=None, path=CHAT, headers=None):
        """Returns the exchange's id, once it is in the log."""
        before = self.ids()
        request = request or after_a_tool()
        httpx.post(
            self._sidecar.url + path,
            content=request if isinstance(request, bytes) else json.dumps(request),
            headers={"X-Dgxlens-Agent": self.name, "Content-Type": "application/json"}
            | (headers or {}),
            timeout=60,
            trust_env=False,
            verify=False,
        )
        [new] = wait_until(lambda: self.ids() - before, "the exchange")
        return new

    def ids(self):
        with Log(self._sidecar.data) as log:
            page = log.page(Query(agent=self.name), Order.NEWEST, 1000)
        return {entry.id for entry in page.exchanges if not entry.open}
