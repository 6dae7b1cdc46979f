"""One reply ▶ pass, fail or inconclusive."""

import re
from typing import NamedTuple

import httpx

from dgxlens.detect import spoil_the_reply
from dgxlens.detect.context import STALL_SECONDS
from dgxlens.detect.kinds import stalled
from dgxlens.detect.replies import evidence_at
from dgxlens.records import Cause, Exchange, Finding, Outcome
from dgxlens.records.verdict import ProbeResult, Result
from dgxlens.verify import attribution
from dgxlens.verify.attribution import Blame, Conduct, choice_of
from dgxlens.verify.probes import Probe

ERROR_STATUS, NO_REPLY = "error-status", "no-reply"

_BUSY = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)
_NOT_OFFERED = re.compile(r"not support|unsupported|not implemented|requires --", re.IGNORECASE)
_TOOLS = re.compile("tool|function", re.IGNORECASE)
_OUR_CHOICE = re.compile(r"stream_options|max_tokens|context (length|size|window)")
_SERVER_ERROR = Cause(
    summary="The server could not answer a plain request.", fix="read the server's log at that time"
)


class ProbeRun(NamedTuple):
    judged: ProbeResult
    exchange: Exchange
    needed: bool = False  # the verdict cannot be `pass` unless this is
    blame: Blame | None = None  # for a failure


def judge(probe: Probe, exchange: Exchange, conduct: Conduct) -> ProbeRun:
    result, finding = _judge(probe, exchange, conduct)
    has_failed = result is Result.FAIL
    judged = ProbeResult(
        name=probe.name,
        result=result,
        message=finding.message,
        kind=finding.kind or None,
        evidence=finding.evidence,
        cause=attribution.cause(finding, probe, exchange, conduct) if has_failed else None,
        duration_ms=exchange.duration_ms,
        advisory=probe.advisory,
    )
    blame = attribution.blame(finding, probe, exchange, conduct) if has_failed else None
    return ProbeRun(judged, exchange, probe.is_essential, blame)


def is_refusal(exchange: Exchange) -> bool:
    """Whether the server declined the request, as against failing at it."""
    status = exchange.status or 0
    if exchange.outcome is not Outcome.FAILED or status in _BUSY:
        return False
    declines = httpx.codes.is_client_error(status) or status == httpx.codes.NOT_IMPLEMENTED
    return declines or bool(_NOT_OFFERED.search(exchange.note or ""))


def refuses_tools(exchange: Exchange) -> bool:
    return is_refusal(exchange) and bool(_TOOLS.search(exchange.note or ""))


def _judge(probe: Probe, exchange: Exchange, conduct: Conduct) -> tuple[Result, Finding]:
    if exchange.outcome is Outcome.FAILED:
        return _judge_error(probe, exchange, conduct)
    findings = [
        attribution.named_for_a_probe(each) for each in exchange.findings if spoil_the_reply([each])
    ]
    if exchange.outcome is Outcome.ABANDONED:
        return _judge_timeout(probe, exchange)
    if exchange.outcome is Outcome.INTERRUPTED:
        broken = (finding for finding in findings if finding.kind == "stream-broken")
        return Result.FAIL, next(broken, _trouble(NO_REPLY, exchange))
    if unmarked := attribution.unmarked_thought(probe, exchange, conduct):
        findings.append(unmarked)
    excuses = [attribution.excuse(finding, probe, exchange, conduct) for finding in findings]
    if faults := [each for each, excuse in zip(findings, excuses, strict=True) if not excuse]:
        gravest = max(faults, key=lambda each: attribution.blame(each, probe, exchange, conduct))
        return Result.FAIL, gravest
    if findings:
        first = findings[0]
        return Result.INCONCLUSIVE, Finding(
            kind=first.kind, message=excuses[0] or "", evidence=first.evidence
        )
    return _judge_sound_reply(probe, exchange)


def _judge_error(probe: Probe, exchange: Exchange, conduct: Conduct) -> tuple[Result, Finding]:
    """An error is never a pass. But a server need not offer more than every agent needs."""
    finding = _trouble(ERROR_STATUS if exchange.status else NO_REPLY, exchange)
    if is_refusal(exchange):
        is_fault = probe.is_essential and not _OUR_CHOICE.search(exchange.note or "")
    else:
        is_fault = exchange.status not in _BUSY and not attribution.will_not_try(probe, conduct)
    return Result.FAIL if is_fault else Result.INCONCLUSIVE, finding


def _judge_timeout(probe: Probe, exchange: Exchange) -> tuple[Result, Finding]:
    """A lone stream shows whether tokens were still coming. Any other may only have been slow."""
    late = _trouble(stalled.KIND, exchange, stalled.USUALLY)
    if probe.copies > 1 or not (exchange.request and exchange.request.stream):
        return Result.INCONCLUSIVE, late
    last_heard = exchange.chunks[-1][0] if exchange.first_token_ms is not None else 0
    silence = (exchange.duration_ms - last_heard) / 1000
    has_stalled = silence >= min(exchange.duration_ms / 1000, STALL_SECONDS) / 2
    return Result.FAIL if has_stalled else Result.INCONCLUSIVE, late


def _judge_sound_reply(probe: Probe, exchange: Exchange) -> tuple[Result, Finding]:
    """It proves something only if the model did what was asked."""
    choice, wants = choice_of(exchange), probe.scenario.wants
    calls = len(choice.calls)
    if not (exchange.reply and exchange.request and choice.finish_reason):
        lack = "The reply could not be read to its end."
    elif exchange.request.stream and not exchange.reply.streamed:
        lack = "The server sent a whole reply in place of a stream."
    elif wants in ("answer", "json") and not choice.content.strip():
        lack = "The model made a call in place of an answer." if calls else "There is no answer."
    elif wants in ("call", "two calls") and not calls:
        lack = "The model did not try a call."
    elif wants == "two calls" and calls == 1:
        lack = "The model made one call, not two."
    else:
        return Result.PASS, Finding(kind="")
    said = evidence_at(choice.content, field="content") if choice.content else None
    return Result.INCONCLUSIVE, Finding(kind="", message=lack, evidence=said)


def _trouble(kind: str, exchange: Exchange, cause: Cause = _SERVER_ERROR) -> Finding:
    note = (exchange.note or "").rstrip(".")
    return Finding(kind=kind, message=f"{note[:1].upper()}{note[1:]}.", cause=cause)
