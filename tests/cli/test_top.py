import json
import os
import pty
import subprocess
import time

from dgxlens.cli import main
from dgxlens.records.own import VERIFY
from tests.sidecar.running import DGXLENS
from tests.speed.turns import RULES, Turns, with_a_clock
from tests.wire import traffic


def printed(wirelog, capsys, *words):
    wirelog.record()
    assert main([*words, "--data", str(wirelog.data)]) == 0
    return capsys.readouterr().out


def test_each_agent_has_a_line_and_the_heaviest_comes_first(wirelog, capsys):
    steady = Turns(wirelog, "steady")
    steady.take(0), steady.take(3984), Turns(wirelog, VERIFY).take(0)
    with_a_clock(wirelog)
    wirelog.send(traffic.request(traffic.user(RULES)), traffic.events("Yes."), agent="\x1b[2Jhog")

    lines = printed(wirelog, capsys, "top", "--format=json").splitlines()
    loads = {load["agent"]: load for load in map(json.loads, lines)}
    fields = "requests", "prompt_tokens", "cached_tokens", "completion_tokens", "cost_usd"
    assert [loads["steady"][name] for name in fields] == [2, 9000, 3984, 10, None]
    assert (next(iter(loads)), len(loads), loads["stock"]["first_token_ms"]) == ("stock", 3, 2100)

    table = printed(wirelog, capsys, "top")
    rows = {row.split()[0][-3:]: row.split() for row in table.splitlines()}
    assert (rows["ady"][3], rows["hog"][2][0], rows["ock"][-1]) == ("44%", "~", "~3.3s")
    assert "\x1b" not in table
    assert printed(wirelog, capsys, "top", "--until=1h") == ""


def test_a_wait_for_a_provider_is_no_share_of_the_servers_time(wirelog, capsys):
    with_a_clock(wirelog, agent="local")
    with_a_clock(wirelog, agent="cloud", upstream_name="anthropic")

    def shares(*flags):
        lines = printed(wirelog, capsys, "top", "--format=json", *flags).splitlines()
        return {load["agent"]: load["share"] for load in map(json.loads, lines)}

    assert shares() == {"local": 1, "cloud": 0}
    assert shares("--upstream=anthropic") == {"cloud": 1}


def test_each_day_has_its_own_first_token_times(wirelog, capsys):
    wirelog.send(agent="stock", started_at=time.time() - 86400)
    with_a_clock(wirelog)
    lines = printed(wirelog, capsys, "top", "--daily", "--since=3d", "--format=json").splitlines()
    assert [json.loads(line)["first_token_ms"] for line in lines] == [None, 2100]


def test_on_a_terminal_it_follows_the_traffic(wirelog):
    wirelog.recorded(agent="first")
    ours, theirs = pty.openpty()
    with subprocess.Popen([*DGXLENS, "top", "--data", wirelog.data], stdout=theirs) as top:
        os.close(theirs)
        with open(ours) as screen:
            assert any("first" in row for row in screen)
            wirelog.recorded(agent="second")
            assert any("second" in row for row in screen)
            top.terminate()


def test_show_draws_the_time_and_has_the_line_before_and_after(wirelog, capsys):
    *_, last = with_a_clock(wirelog)
    shown = " ".join(printed(wirelog, capsys, "show", last.id).split())
    assert f"[..{'#' * 47}{'=' * 7}] . queue 100ms # prefill 2.0s = decode 300ms" in shown
    assert "the system prompt, line 2, since" in shown
    assert "before It is 10:01. after It is 10:02." in shown
