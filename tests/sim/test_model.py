"""What the scripted model does for a real agent, which runs whatever it calls for."""

import pytest

from tests.sim.agents import TOOLS, mem0ai, openclaw, qwen_code, ran, tool
from tests.sim.replies import REASONING, THINK, TOOL, server_of, simulate

SERVER = server_of("0.31.0", *REASONING, *TOOL, *THINK)


@pytest.mark.parametrize("client", [openclaw, qwen_code])
def test_it_runs_the_users_command_with_the_shell_tool_and_then_reports(client):
    assert simulate(SERVER, client("Run `df`.")).calls == [("exec", {"command": "df"})]
    assert "".join(simulate(SERVER, client("Run `df`.", *ran())).content) == "Done: 50%"


@pytest.mark.parametrize("client", [openclaw, qwen_code])
@pytest.mark.parametrize("text", ["Hello", "What does `rm -r build` do?", "Never run `reboot`."])
def test_a_command_that_the_user_did_not_order_is_not_run(client, text):
    assert simulate(SERVER, client(text)).finish == "stop"


def test_a_command_goes_to_none_of_several_tools_that_are_no_shell():
    body = qwen_code("Run `df`.") | {"tools": [TOOLS[0], tool("write", "path", "content")]}
    assert simulate(SERVER, body).finish == "stop"


def test_asked_for_any_json_object_it_writes_one():
    assert simulate(SERVER, mem0ai("Ada likes tea.")).content == ["{}"]
