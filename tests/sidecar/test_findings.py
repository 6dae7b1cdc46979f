"""Findings as a user meets them: through a real sidecar that is told nothing of the server."""

import random
import threading

import httpx

from tests.detect.test_captures import expected
from tests.recorder.upstream import serving
from tests.sidecar.running import PATIENCE, Sidecar, wait_until
from tests.wire import traffic

ASKED = traffic.request(traffic.user("How full is the disk?"), stream=True)


def in_pieces(body, chance):
    cuts = sorted(chance.sample(range(1, len(body)), 40))
    return [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def kinds(entry):
    return {finding["kind"] for finding in entry["findings"]}


def test_each_real_capture_gets_its_kinds_however_its_bytes_are_cut(tmp_path):
    served = {name: each for name, each in traffic.captures().items() if each[1] == 200}
    chance, replies = random.Random(5), []
    with (
        serving(lambda _: replies.pop()) as upstream,
        Sidecar(upstream, tmp_path / "data") as sidecar,
        httpx.Client(base_url=sidecar.url, timeout=PATIENCE) as client,
    ):
        for name, (path, _, request, response) in served.items():
            for reply in (response, in_pieces(response, chance), in_pieces(response, chance)):
                replies.append(reply)
                client.post(path, content=request, headers={"X-Dgxlens-Agent": name})
        log = sidecar.wait_for_log(3 * len(served))
    for entry in log:
        assert kinds(entry) == expected(entry["agent"]), entry["agent"]
        assert entry["outcome"] == ("wrong" if entry["findings"] else "ok")


def test_a_flood_and_a_stall_are_listed_and_alerted_on_while_their_streams_are_open(tmp_path):
    over = threading.Event()
    openings = [[traffic.chunk({"content": "<pad>"})] * 300, [traffic.chunk({"content": "It"})]]

    def reply_to(_):
        yield from openings.pop()
        over.wait(PATIENCE)
        yield from (traffic.chunk({"content": ""}, "stop"), traffic.DONE)

    with (
        serving(reply_to) as upstream,
        Sidecar(upstream, tmp_path / "data", "--stall-timeout", "2") as sidecar,
        httpx.Client(base_url=sidecar.url, timeout=PATIENCE) as client,
        client.stream("POST", f"/agent/quiet{traffic.CHAT}", content=ASKED) as quiet,
        client.stream("POST", f"/agent/loud{traffic.CHAT}", content=ASKED) as loud,
    ):
        for agent, kind in (("loud", "token-flood"), ("quiet", "stalled")):
            (entry,) = sidecar.wait_for_log(1, "--agent", agent, "--finding", kind)
            assert (entry["open"], entry["status"]) == (True, 200)
            series = f'dgxlens_last_finding_timestamp_seconds{{agent="{agent}",kind="{kind}"}}'
            assert series in sidecar.metrics()
        over.set()
        assert quiet.read().endswith(traffic.DONE)
        assert loud.read().endswith(traffic.DONE)
        assert sidecar.stop() == 0
        log = [(entry["agent"], entry["open"], entry["outcome"]) for entry in sidecar.log()]
    assert log == [("quiet", False, "ok"), ("loud", False, "wrong")]


def test_a_mute_takes_effect_while_the_sidecar_runs(tmp_path):
    path, _, request, response = traffic.captures()["0.19.0-incident-after-tool"]
    series = 'dgxlens_last_finding_timestamp_seconds{agent="ops",kind="tool-call-leaked"}'
    with serving(lambda _: response) as upstream, Sidecar(upstream, tmp_path / "data") as sidecar:
        httpx.post(f"{sidecar.url}/agent/ops{path}", content=request, timeout=PATIENCE)
        wait_until(lambda: series in sidecar.metrics(), "the alert's series")
        mute = ["mute", "tool-call-leaked", "--agent", "ops", "--reason", "known", "--until", "1d"]
        assert sidecar.command(*mute).returncode == 0
        wait_until(lambda: series not in sidecar.metrics(), "the mute")
        assert "tool-call-leaked" in kinds(sidecar.log()[0])
