"""Verify the server behind a data folder's sidecar: through it, with its pins, and on record.

A pin's reply may quote a user, so none of its text goes into a verdict.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from dgxlens.calling import ModelEndpoint, logged_ids, own_relay
from dgxlens.datadir import DataDir
from dgxlens.datadir.json_files import DamagedFile
from dgxlens.datadir.state import SidecarAddress
from dgxlens.detect import spoil_the_reply
from dgxlens.errors import UserError
from dgxlens.records import Exchange, Finding
from dgxlens.records.replay import Presence
from dgxlens.records.verdict import (
    KEPT_VERDICTS,
    ProbeResult,
    Reason,
    Result,
    Verdict,
    VerdictHistory,
    VerifyRequest,
)
from dgxlens.replay.pins import Pin, pinned
from dgxlens.verify.attribution import Blame
from dgxlens.verify.judging import ProbeRun
from dgxlens.verify.ruling import Venue, verify
from dgxlens.verify.trial import Trial

_MOST_DEFERRALS = 3  # in a row; a server that is never idle must be verified all the same

# In the place of the pinned finding, these fail a pin too. Any other may be the model's doing.
_THE_SERVERS = {"tool-call-leaked", "tool-call-lost", "reasoning-leaked", "control-token-leaked"}


def verify_here(data: DataDir, asked: VerifyRequest) -> Verdict:
    """A verdict on another model or other settings than those deployed is not recorded."""
    sidecar = data.address.read()
    verdict = _deferral_to_a_deploy(data, asked, since=None)
    if verdict is None:
        verdict = verify(own_relay(data), asked, venue=_Sidecar(data, sidecar))
        verdict = _deferral_to_a_deploy(data, asked, since=verdict.started_at) or verdict
    verdict = replace(verdict, host=sidecar.host_name)
    with suppress(UserError):  # a pin's reply may repeat a secret of its request
        verdict = data.log.masker().record(verdict) if data.pins.names() else verdict
    if asked.model is None and asked.thinking is None:
        try:
            record(data, verdict)
        except UserError as error:  # a full disk must not hide a verdict that was reached
            verdict = replace(verdict, unchecked=(*verdict.unchecked, f"Not recorded: {error}"))
    return verdict


def record(data: DataDir, verdict: Verdict) -> None:
    with (file := data.verdicts).locked():
        try:
            before = file.read()
        except DamagedFile:
            file.path.replace(file.path.with_suffix(".damaged"))
            before = VerdictHistory()
        last_pass = verdict.started_at if verdict.result is Result.PASS else before.last_pass
        kept = (verdict, *before.verdicts[: KEPT_VERDICTS - 1])
        file.write(VerdictHistory(verdicts=kept, last_pass=last_pass))


def _deferral_to_a_deploy(
    data: DataDir, asked: VerifyRequest, since: datetime | None
) -> Verdict | None:
    """A planned restart is no fault, and the deploy gives a verdict of its own."""
    if asked.reason is not Reason.TIMER:
        return None
    deploys, now = data.deploys(), datetime.now(UTC)
    restarts = (each.finished_at for each in deploys.deploys if each.restarted)
    is_restarting = deploys.under_way and deploys.under_way.disturbs_the_server
    if not is_restarting and not (since and any(at > since for at in restarts)):
        return None
    return Verdict(
        result=Result.DEFERRED,
        summary="A deploy was restarting the server, so the probes gave way.",
        started_at=since or now,
        reason=asked.reason,
    )


class _Sidecar(Venue):
    def __init__(self, data: DataDir, sidecar: SidecarAddress) -> None:
        self._data, self._sidecar = data, sidecar

    def engine(self, server: ModelEndpoint) -> ModelEndpoint:
        """Past the relay, so that waiting does not fill the log."""
        return (
            ModelEndpoint.at(self._sidecar.upstream_url) if self._sidecar.upstream_url else server
        )

    def may_defer(self) -> bool:
        try:
            latest = self._data.verdicts.read().verdicts[:_MOST_DEFERRALS]
        except UserError:
            return True
        return sum(each.result is Result.DEFERRED for each in latest) < _MOST_DEFERRALS

    def try_more(self, trial: Trial) -> list[str]:
        return try_pins(self._data, trial)

    def ids_of(self, calls: Sequence[Exchange]) -> list[str | None]:
        return logged_ids(self._data, calls)


def try_pins(data: DataDir, trial: Trial) -> list[str]:
    """Returns what could not be checked."""
    try:
        pins = pinned(data)
    except UserError as error:
        return [f"The pins: {error}"]
    for pin in pins:
        if not pin.problem:
            trial.settle(partial(_attempt, trial, pin))
    return [f"The pin {pin.name}: {pin.problem}" for pin in pins if pin.problem]


def _attempt(trial: Trial, pin: Pin) -> list[ProbeRun]:
    exchange = trial.caller.call(pin.path, pin.body, pin.headers, seconds=trial.seconds_for_a_reply)
    result, message, found = _judge(pin, exchange)
    judged = ProbeResult(
        name=f"pin/{pin.name}",
        result=result,
        message=message,
        kind=found.kind if found else None,
        cause=found.cause if found else None,
        duration_ms=exchange.duration_ms,
    )
    blame = Blame.SERVER if result is Result.FAIL else None  # the user has asked never to see it
    return [ProbeRun(judged, exchange, needed=True, blame=blame)]


def _judge(pin: Pin, exchange: Exchange) -> tuple[Result, str, Finding | None]:
    faults = {each.kind: each for each in exchange.findings if spoil_the_reply([each])}
    match pin.result_of(exchange):
        case Presence.ABSENT:
            return Result.PASS, "", None
        case Presence.PRESENT:
            found = next(each for each in exchange.findings if each.kind in pin.kinds)
            return Result.FAIL, f"The finding of {pin.exchange} is back.", found
        case Presence.REPLACED:
            sure = [kind for kind in faults if kind in _THE_SERVERS and "truncated" not in faults]
            message = f"Another fault has taken the place of the finding of {pin.exchange}."
            found = faults[[*sure, *faults][0]]
            return Result.FAIL if sure else Result.INCONCLUSIVE, message, found
        case Presence.UNJUDGED:
            return Result.INCONCLUSIVE, "The reply was sound, but could not show the finding.", None
    message = (
        f"No good reply came: it was {exchange.outcome}, with status {exchange.status or 'none'}."
        f" If the request no longer fits this server, run `dgxlens replay --unpin {pin.name}`."
    )
    return Result.INCONCLUSIVE, message, None
