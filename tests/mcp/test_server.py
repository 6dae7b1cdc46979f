"""The official client, over both transports, against a real sidecar."""

import re
from contextlib import ExitStack, contextmanager

import httpx
import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from dgxlens.datadir import DataDir
from tests.cli.stage import (
    CLEAN,
    LEAKED,
    MODEL,
    Agent,
    Upstream,
    after_a_tool,
    forty_messages,
)
from tests.sidecar.running import DGXLENS, Sidecar, wait_until
from tests.speed.turns import RULES
from tests.wire.traffic import assistant, system, user

PRIVATE = "the okapi's paddock"
OF_A_WATCHER = {"health", "search", "top", "lint"}
OF_A_READER = OF_A_WATCHER | {"exchange", "trace", "why_slow", "read_incidents"}
OF_AN_OPERATOR = OF_A_READER | {"replay", "rehearse", "work_incident", "pause"}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Upstream() as upstream, Sidecar(upstream.url, tmp_path_factory.mktemp("mcp")) as sidecar:
        wait_until(sidecar.healthy, "the recorder")
        yield upstream, sidecar


@pytest.fixture
def upstream(running):
    running[0].reset()
    return running[0]


@pytest.fixture
def sidecar(running, upstream):
    return running[1]


class OnCall:
    def __init__(self, portal, client):
        self._portal, self._client, self.answers = portal, client, []

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def __call__(self, name, /, *, fails=False, **arguments):
        result = self._portal.call(self._client.call_tool, name, arguments)
        self.answers.append(result.content[0].text)
        assert result.is_error == fails, self.answers[-1]
        return self.answers[-1]


@contextmanager
def on_call(sidecar, token, transport="http", **options):
    file = sidecar.data / f"{token}-token"
    if transport == "stdio":
        words = [*DGXLENS, "mcp", "--url", sidecar.admin_url, "--token-file", str(file)]
        server = StdioServerParameters(command=words[0], args=words[1:])
    else:
        headers = {"Authorization": f"Bearer {file.read_text().strip()}"}
        http = httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False)
        server = streamable_http_client(f"{sidecar.admin_url}/mcp", http_client=http)
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        client = stack.enter_context(portal.wrap_async_context_manager(Client(server, **options)))
        yield OnCall(portal, client)


def id_in_next_step(answer):
    return re.search(r'\nNext: .*id="([\w-]+)"', answer)[1]


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_leak_goes_from_what_is_wrong_to_a_closed_incident(tmp_path, upstream, transport):
    with Sidecar(upstream.url, tmp_path) as sidecar, on_call(sidecar, "operator", transport) as ask:
        Agent("ops", sidecar).send(forty_messages())
        health = ask("health")
        assert "Something is wrong" in health
        leak = id_in_next_step(health)
        assert f"Finding {LEAKED}" in ask("exchange", id=leak)
        assert "Turn 1" in ask("trace", id=leak)
        incident = id_in_next_step(ask("work_incident", action="open", id=leak))
        assert "open, at" in ask("work_incident", action="close", id=incident)

        with on_call(sidecar, "read") as lesser:
            assert "needs an operator" in lesser(
                "work_incident", action="close", id=incident, fails=True
            )
        upstream.restart(CLEAN)
        assert "absent in 5 of 5" in ask("replay", id=leak)
        assert f"{incident}  fixed" in ask("work_incident", action="close", id=incident)
        assert "fixed" in ask("read_incidents")
        assert "Something is wrong" not in ask("health")

    closings = [each for each in DataDir(tmp_path).audit.latest() if each.what.endswith("/close")]
    logged = [(each.by, each.result) for each in closings]
    assert logged == [("operator", "done"), ("reader", "refused"), ("operator", "failed")]


@pytest.mark.parametrize(
    ("token", "names"),
    [("watch", OF_A_WATCHER), ("read", OF_A_READER), ("operator", OF_AN_OPERATOR)],
)
def test_a_token_sees_only_the_tools_that_it_may_use(sidecar, token, names):
    with on_call(sidecar, token, mode="legacy") as ask:
        tools = ask.tools()
    assert set(tools) == names
    for tool in tools.values():
        assert tool.annotations.read_only_hint == (tool.name in OF_A_READER)
        assert tool.input_schema["type"] == "object"
        assert "$ref" not in str(tool.input_schema)
        assert not {"url", "against", "path", "key"} & set(tool.input_schema["properties"])


def test_a_watcher_sees_the_fault_and_none_of_its_text(sidecar):
    request = after_a_tool(PRIVATE)
    request["messages"][0]["content"] = "Run `df`, then `okapi`."
    leak = Agent("watched", sidecar).send(request)
    with on_call(sidecar, "read") as ask:
        assert "okapi" in ask("health")
        assert f"{leak} " in ask("search", text=PRIVATE)
    with on_call(sidecar, "watch") as ask:
        assert LEAKED in ask("health")
        assert f"{leak} " in ask("search", finding=LEAKED)
        ask("search", text=PRIVATE, fails=True)
        ask("exchange", id=leak, fails=True)
        ask("trace", id=leak, fails=True)
    assert "okapi" not in "".join(ask.answers)


def test_a_long_exchange_comes_in_pages_and_a_long_list_in_parts(sidecar):
    agent = Agent("wordy", sidecar)
    long = agent.send(after_a_tool(f"{'word ' * 800}THE END", stream=False))
    for _ in range(15):
        httpx.get(f"{sidecar.url}/agent/wordy/v1/models", trust_env=False)
    wait_until(lambda: len(agent.ids()) == 16)
    with on_call(sidecar, "read") as ask:
        first = ask("exchange", id=long, full=True)
        assert ("page=2" in first, "THE END" in first) == (True, False)
        assert "THE END" in ask("exchange", id=long, full=True, page=2)
        newest = ask("search", agent="wordy")
        assert ("skip=15" in newest, f"{long} " in newest) == (True, False)
        assert f"{long} " in ask("search", agent="wordy", skip=15)


def test_top_leads_to_the_line_that_loses_the_cache(sidecar):
    agent, history = Agent("clocked", sidecar), []
    for minute in range(3):
        history.append(user(f"Question {minute}"))
        messages = [system(f"It is 9:0{minute} now.\n{RULES}"), *history]
        agent.send({"model": MODEL, "messages": messages}, headers={"X-Session-Id": "one"})
        history.append(assistant("Done."))
    with on_call(sidecar, "read") as ask:
        slow = ask("why_slow", id=id_in_next_step(ask("top")))
    assert re.search(r"clocked +3 ", ask.answers[0])
    assert re.search(r"before +It is 9:01 now.\n +after +It is 9:02 now.", slow)


def test_an_agent_is_paused_and_resumed(sidecar):
    def status():
        url = f"{sidecar.url}/agent/looping/v1/chat/completions"
        return httpx.post(url, json=after_a_tool(), trust_env=False).status_code

    whom = {"what": "agent", "name": "looping"}
    with on_call(sidecar, "operator") as ask:
        assert "may stop nobody" in ask("pause", action="pause", length="1h", **whom)
        wait_until(lambda: status() != 200, "the pause")
        assert "the agent looping (by operator)" in ask("health")
        assert "Nothing is paused" in ask("pause", action="resume", **whom)
        wait_until(lambda: status() == 200, "the end of the pause")


def test_a_rehearsal_leads_with_its_verdict(sidecar):
    Agent("rehearsed", sidecar).send(after_a_tool(stream=False))
    with on_call(sidecar, "operator") as ask:
        assert re.search(r">\nSAME in .* For 1 agent", ask("rehearse", agent="rehearsed"))


@pytest.mark.parametrize(
    ("name", "arguments", "says"),
    [
        ("erase", {}, "no such tool"),
        ("replay", {"id": "a-1", "against": "http://127.0.0.1:9"}, "unknown field `against`"),
        ("exchange", {"id": "nonsense"}, "no exchange has the id"),
        ("trace", {"id": ""}, "no such conversation"),
        ("search", {"since": "soonish"}, "cannot read 'soonish' as a time"),
        ("search", {"finding": "leak"}, "is no kind of finding"),
        ("work_incident", {"action": "dismiss", "id": "inc-1"}, "Invalid enum value"),
    ],
)
def test_a_bad_call_says_what_is_wrong_with_it(sidecar, name, arguments, says):
    with on_call(sidecar, "operator") as ask:
        assert says in ask(name, fails=True, **arguments)


def test_the_route_needs_a_token(sidecar):
    for headers in ({}, {"Authorization": "Bearer guess"}):
        reply = httpx.post(f"{sidecar.admin_url}/mcp", json={}, headers=headers, trust_env=False)
        assert (reply.status_code, reply.json()["code"]) == (401, "unauthorized")
