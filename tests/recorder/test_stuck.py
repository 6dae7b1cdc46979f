import os
import signal
from itertools import product

import httpx
import pytest

from dgxlens import spool
from tests.detect.stuck.runs import answer, call
from tests.detect.stuck.test_catches_and_spares import CIRCLES, HEALTHY
from tests.recorder.upstream import serving
from tests.sidecar.running import Sidecar
from tests.wire import dialects, traffic

IN_VAIN = [call("search", "No results.", query="tide tables")] * 8


def send(wirelog, api, turns, *, keep=None, restart_at=(), **options):
    """Returns the circle of each turn that has one, by the turn's number."""
    circles = {}
    for number, bodies in enumerate(dialects.bodies(api, turns, keep=keep), 1):
        if number in restart_at:
            wirelog.restart_recorder()
        exchange = wirelog.recorded(*bodies, target=dialects.PATHS[api], **options)
        if circle := next((each.circle for each in exchange.findings if each.circle), None):
            circles[number] = circle
    return circles


@pytest.mark.parametrize(
    ("api", "keep"),
    [*product(dialects.PATHS, (None, 2)), ("chat", 1), ("messages", 1)],
)
def test_every_api_is_judged_alike_whatever_is_trimmed_or_restarted(wirelog, api, keep):
    def flagged(turns, agent):
        return list(send(wirelog, api, turns, keep=keep, restart_at=(4, 7), agent=agent))

    assert flagged(IN_VAIN, "exact") == [6, 7, 8]
    assert flagged(CIRCLES["rephrased, and the same page comes back"], "rephrased") == [6, 7, 8]
    assert flagged(CIRCLES["a cycle of two"][:8], "cycle") == [7, 8]
    assert flagged(HEALTHY["polling a percentage"][:8], "polling") == []


def test_a_long_circle_keeps_its_start_and_its_tokens_through_a_restart(wirelog):
    circles = send(wirelog, "chat", IN_VAIN * 5, restart_at=[38])
    assert circles[40].since == wirelog.entries()[1].started_at
    assert (circles[40].turns, circles[40].tokens) == (39, 39 * 59)


@pytest.mark.parametrize("headers", [{}, {"X-Session-Id": "nightly"}])
def test_a_scheduled_job_that_starts_afresh_is_spared(wirelog, headers):
    job = [*IN_VAIN[:3], answer("No news.", "")]
    assert not any(send(wirelog, "chat", job, headers=headers) for _ in range(10))


def test_retries_while_the_model_server_is_down_are_spared(wirelog):
    *earlier, (request, response) = dialects.bodies("chat", IN_VAIN[:5])
    for bodies in earlier:
        wirelog.send(*bodies)
    for _ in range(10):
        wirelog.send(request, b'{"error": "down"}', status=502, ending=spool.Ending.NO_REPLY)
    wirelog.send(request, response)
    assert wirelog.ids(finding="stuck") == []


def test_a_sidecar_whose_recorder_is_killed_still_counts_the_whole_circle(tmp_path):
    requests, responses = zip(*dialects.bodies("chat", IN_VAIN), strict=True)
    replies = iter(responses)
    with serving(lambda _: next(replies)) as url, Sidecar(url, tmp_path / "data") as sidecar:
        for number, request in enumerate(requests, 1):
            httpx.post(sidecar.url + traffic.CHAT, content=request, timeout=60)
            if number == 4:
                sidecar.wait_for_log(4)
                os.kill(sidecar.pid("recorder"), signal.SIGKILL)
        log = sidecar.wait_for_log(8)
        traced = sidecar.command("trace", log[0]["id"]).stdout.decode()
    turns = [finding["circle"]["turns"] for entry in log for finding in entry["findings"]]
    assert turns == [5, 6, 7]
    assert traced.count("stuck: Circling on") == 3
