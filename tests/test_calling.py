import pytest

from dgxlens.calling import judged
from dgxlens.records import Exchange
from tests.recorder.wirelog import wirelog  # noqa: F401
from tests.wire.traffic import CHAT, DONE, EXEC, LEAK, event, events, request, user

ASKED, STREAM = request(user("Disk?"), tools=[EXEC]), events("Half full.")


@pytest.mark.parametrize(
    ("status", "chunks", "in_the_log", "as_a_proof"),
    [
        (200, STREAM, "ok", "ok"),
        (200, events(LEAK), "wrong", "wrong"),
        (200, STREAM[:2], "interrupted", "interrupted"),
        (200, [*STREAM[:2], event({"error": "dead"}), DONE], "interrupted", "interrupted"),
        (200, [b'{"error": "bad"}'], "failed", "failed"),
        (502, [b"<html>"], "failed", "failed"),
        (307, [b""], "ok", "failed"),
    ],
)
def test_a_call_is_judged_as_by_the_recorder_and_must_also_be_2xx(
    wirelog,  # noqa: F811
    status,
    chunks,
    in_the_log,
    as_a_proof,
):
    called = judged(Exchange(path=CHAT, status=status), ASKED, b"".join(chunks))
    recorded = wirelog.recorded(ASKED, chunks, status=status)
    assert (recorded.outcome, called.outcome) == (in_the_log, as_a_proof)
