import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import msgspec
import pytest

from dgxlens import calling
from dgxlens.cli import main
from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.records.replay import PinRequest
from dgxlens.records.rollout import RolloutMarker
from dgxlens.records.verdict import KEPT_VERDICTS, Reason, Result, Verdict, VerifyRequest
from dgxlens.replay.pins import add_pin, remove_pin
from dgxlens.store import Log
from dgxlens.verify.here import record, verify_here
from tests.sidecar.running import Sidecar
from tests.verify.servers import Said, Status, after_tool, serving, sound, where

FIELDS = {"chat_template_kwargs": {"enable_thinking": True}, "skip_special_tokens": False}
TIMER = VerifyRequest(reason=Reason.TIMER, give_way=True, wait=0)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    live = tmp_path_factory.mktemp("live")
    (live / "deployment.json").write_text(json.dumps({"served_name": "ours", "request": FIELDS}))
    data = tmp_path_factory.mktemp("sidecar") / "data"
    with (
        serving(models=[{"id": "an-adapter"}, {"id": "ours"}]) as server,
        Sidecar(server.url, data, "--deployment", live / "deployment.json") as sidecar,
    ):
        yield SimpleNamespace(server=server, sidecar=sidecar, data=data, live=live)


@pytest.fixture
def host(started):
    vars(started.server).update(reply=sound, running=None, bodies=[])
    (started.data / "verdicts.json").unlink(missing_ok=True)
    return started


def test_it_sends_what_was_deployed_and_each_probe_names_its_exchange(host, monkeypatch):
    monkeypatch.setattr(calling, "_RECORDER_SECONDS", 120)  # it has only just been started
    verdict = verify_here(DataDir(host.data), VerifyRequest())
    assert (verdict.result, list(DataDir(host.data).verdicts.read().verdicts)) == (
        Result.PASS,
        [verdict],
    )
    with Log(host.data) as log:
        logged = {probe.name: log.exchange(probe.exchange) for probe in verdict.probes}
    assert {(each.agent, each.model) for each in logged.values()} == {("dgxlens-verify", "ours")}
    assert logged["plain/deployed/whole"].request.settings.items() >= FIELDS.items()
    assert logged["tool-call/off/streamed"].reply.choices[0].calls


def test_a_failure_by_the_api_reaches_the_metrics_and_needs_more_than_a_reader(host, capsys):
    host.server.reply = where(after_tool, Said(reasoning="It is half full."))
    asked = ["verify", "--url", host.sidecar.admin_url, "--token-file"]
    assert main([*asked, str(host.data / "read-token")]) == 2
    assert main([*asked, str(host.data / "operator-token")]) == 1
    assert "answer-in-reasoning" in capsys.readouterr().out
    metrics = host.sidecar.metrics()
    assert metrics['dgxlens_verify_result{result="fail"}'] == 1
    assert metrics['dgxlens_verify_probe_failed{probe="call-after-tool/deployed/whole"}'] == 1
    assert not [series for series in metrics if "/off/" in series or "verify_last_pass" in series]


SECRET = "the merger with Initech"
PINNED_LEAK = Said(f"<think>{SECRET}</think>No.")


def to_the_pin(reply):
    return where(lambda body: SECRET in str(body), reply)


@pytest.fixture(scope="module")
def leak(started):
    body = {"model": "ours", "messages": [{"role": "user", "content": f"Sum up {SECRET}."}]}
    started.server.reply = to_the_pin(PINNED_LEAK)
    httpx.post(f"{started.sidecar.url}/agent/legal/v1/chat/completions", json=body, trust_env=False)
    return started.sidecar.wait_for_log(1, "--agent", "legal")[0]["id"]


@pytest.mark.parametrize(
    ("reply", "result", "kind"),
    [
        (PINNED_LEAK, Result.FAIL, "reasoning-leaked"),
        (Said(f"No to {SECRET}.<|im_end|>"), Result.FAIL, "control-token-leaked"),
        (Said(f"As to {SECRET}, I", finish="length"), Result.INCONCLUSIVE, "truncated"),
        (Status(404, f"no model for {SECRET}"), Result.INCONCLUSIVE, None),
        (Said(f"No to {SECRET}."), Result.PASS, None),
    ],
    ids=["back", "another leak", "the model's fault", "an error", "mended"],
)
def test_a_pin_decides_the_verdict_and_leaves_no_text_in_it(leak, host, reply, result, kind):
    host.server.reply = to_the_pin(reply)
    add_pin(DataDir(host.data), PinRequest(name="merger", exchange=leak), by="test")
    try:
        verdict = verify_here(DataDir(host.data), VerifyRequest())
    finally:
        remove_pin(DataDir(host.data), "merger")
    [pin] = [probe for probe in verdict.probes if probe.name == "pin/merger"]
    assert (verdict.result, pin.result, pin.kind) == (result, result, kind)
    assert SECRET not in (host.data / "verdicts.json").read_text()


def test_a_server_that_is_never_idle_is_verified_at_the_fourth_time(host):
    host.server.running = lambda: 3
    results = [verify_here(DataDir(host.data), TIMER).result for _ in range(4)]
    assert results == [*[Result.DEFERRED] * 3, Result.PASS]


def test_the_timer_gives_way_to_a_deploy_and_the_deploy_does_not(host):
    now = datetime.now(UTC)
    marker = RolloutMarker(id="d", stage="starting", started_at=now, expires_at=now + timedelta(1))
    (host.live / "rollout.json").write_bytes(msgspec.json.encode(marker))
    try:
        assert (verify_here(DataDir(host.data), TIMER).result, host.server.bodies) == (
            Result.DEFERRED,
            [],
        )
        assert (
            verify_here(DataDir(host.data), VerifyRequest(reason=Reason.DEPLOY)).result
            is Result.PASS
        )
    finally:
        (host.live / "rollout.json").unlink()


def verdict_of(result):
    return Verdict(result=result, summary="", started_at=datetime.now(UTC))


def test_the_history_is_bounded_and_remembers_the_last_pass(tmp_path):
    passed = verdict_of(Result.PASS)
    for verdict in [
        passed,
        *[verdict_of(Result.FAIL)] * KEPT_VERDICTS,
        verdict_of(Result.DEFERRED),
    ]:
        record(DataDir(tmp_path), verdict)
    past = DataDir(tmp_path).verdicts.read()
    assert (len(past.verdicts), past.last_pass) == (KEPT_VERDICTS, passed.started_at)
    assert past.standing.result is Result.FAIL


def test_a_damaged_history_is_set_aside_and_a_newer_one_left_alone(tmp_path):
    path = tmp_path / "verdicts.json"
    path.write_text('{"format": 1, "verd')
    record(DataDir(tmp_path), verdict_of(Result.PASS))
    assert path.with_suffix(".damaged").read_text() == '{"format": 1, "verd'
    path.write_text('{"format": 2}')
    with pytest.raises(UserError, match="Upgrade dgxlens"):
        record(DataDir(tmp_path), verdict_of(Result.PASS))
    assert path.read_text() == '{"format": 2}'
