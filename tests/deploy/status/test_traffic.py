"""The thinking settings that each agent really sends, from a real log."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from dgxlens.cli import main
from dgxlens.client import LocalClient
from dgxlens.datadir import DataDir
from dgxlens.datadir.state import SidecarAddress
from dgxlens.deploy.status import traffic as status_traffic
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.findings import add_mute
from dgxlens.operations.server import get_status
from dgxlens.records import Mute
from tests.recorder.wirelog import Wirelog
from tests.wire import traffic

THINKING = {"chat_template_kwargs": {"enable_thinking": True}, "skip_special_tokens": False}
NOT_THINKING = THINKING | {"chat_template_kwargs": {"enable_thinking": False}}
LIVE = {
    "release": "0.31.0",
    "model": "google/gemma-4-E4B-it",
    "arguments": ["google/gemma-4-E4B-it", "--reasoning-parser", "gemma4"],
    "request": THINKING,
}


@pytest.fixture
def wirelog(tmp_path):
    (live := tmp_path / "deployment.json").write_text(json.dumps(LIVE))
    (data := tmp_path / "data").mkdir()
    with Wirelog(data) as wirelog:
        DataDir(data).address.write(
            SidecarAddress(relay_url="", relay_key="", deployment_file=str(live))
        )
        yield wirelog


def send(wirelog, agent, settings):
    wirelog.send(traffic.request(traffic.user("Hello"), **settings), agent=agent, deployment=LIVE)
    wirelog.record()


def test_each_agents_settings_are_compared_with_those_deployed(wirelog):
    for agent, settings in [
        ("good", THINKING),
        ("good", THINKING | {"temperature": 0}),
        ("mixed", THINKING),
        ("mixed", NOT_THINKING),
        ("silent", {}),
    ]:
        send(wirelog, agent, settings)
    agents = LocalClient(wirelog.data).call(get_status, Nothing()).agents
    assert [(one.agent, one.requests, one.thinks, one.differs) for one in agents] == [
        ("good", 2, True, ()),
        ("mixed", 1, False, ("chat_template_kwargs.enable_thinking",)),
        ("mixed", 1, True, ()),
        ("silent", 1, False, ("chat_template_kwargs.enable_thinking", "skip_special_tokens")),
    ]


def test_agents_beyond_the_limit_are_said_to_be_left_out(wirelog, monkeypatch):
    monkeypatch.setattr(status_traffic, "MOST_AGENTS", 1)
    for agent in ("busy", "busy", "quiet"):
        send(wirelog, agent, {})
    seen = LocalClient(wirelog.data).call(get_status, Nothing())
    assert [one.agent for one in seen.agents] == ["busy"]
    assert seen.unchecked == ("Agents beyond the 1 busiest.",)


def test_what_a_client_sends_stays_text_on_the_terminal(wirelog, capsys):
    send(wirelog, "odd", {"chat_template_kwargs": {"enable_thinking": "\x1b[2J"}})
    main(["status", "--data", str(wirelog.data)])
    shown = capsys.readouterr().out
    assert ("odd: " in shown, "\x1b" in shown) == (True, False)


def test_status_says_what_a_mute_is_hiding(wirelog, capsys):
    def status():
        main(["status", "--data", str(wirelog.data)])
        return capsys.readouterr().out

    send(wirelog, "chat", THINKING)
    assert "muted" not in status()
    until = datetime.now(UTC) + timedelta(hours=3)
    mute = Mute(kind="empty-answer", agent="chat", reason="known", until=until)
    LocalClient(wirelog.data).call(add_mute, mute)
    assert "Findings of empty-answer for chat, which are muted" in status()
