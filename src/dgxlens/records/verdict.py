"""What `dgxlens verify` found."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from dgxlens.records.finding import Cause, Evidence


class Result(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"  # nothing was proved either way
    DEFERRED = "deferred"  # of a whole run only: it gave way to real traffic


class Reason(StrEnum):
    """Why a run took place."""

    MANUAL = "manual"
    DEPLOY = "deploy"
    TIMER = "timer"
    ROLLBACK = "rollback"


class ProbeResult(Struct, frozen=True, kw_only=True):
    name: str  # scenario/thinking/delivery, or pin/NAME
    result: Result
    message: str = ""  # what was seen, in a sentence
    kind: str | None = None  # the finding that failed it, or left it inconclusive
    evidence: Evidence | None = None
    cause: Cause | None = None
    exchange: str | None = None  # its id in the sidecar's log, if it went through one
    tries: int = 1
    duration_ms: float = 0
    advisory: bool = False  # no say in the verdict: no client is known to ask this, or a habit

    def details(self) -> list[tuple[str, str]]:
        """Its evidence, cause, fix and exchange, each with a label, as far as it has them."""
        found = {
            self.evidence.field if self.evidence else "": self.evidence and self.evidence.text,
            "cause": self.cause and self.cause.summary,
            "fix": self.cause and self.cause.fix,
            "exchange": self.exchange,
        }
        return [(label, text) for label, text in found.items() if text]


class Verdict(Struct, frozen=True, kw_only=True):
    result: Result
    summary: str  # one sentence, fit for a failed play or an alert
    started_at: datetime
    duration_ms: float = 0
    reason: Reason = Reason.MANUAL
    probe_set: int = 1  # the version of the probes
    self_check: int = 0  # how many known-bad replies the judging had failed before it began
    host: str = ""  # the sidecar's name for itself, if it went through one
    url: str = ""
    model: str = ""
    release: str | None = None
    deployed_at: datetime | None = None  # of the deployment that was live
    probes: tuple[ProbeResult, ...] = ()
    unchecked: tuple[str, ...] = ()  # what was left out, and why

    def having(self, result: Result) -> list[ProbeResult]:
        """The probes with this result, of those that have a say."""
        return [probe for probe in self.probes if probe.result is result and not probe.advisory]

    @property
    def warnings(self) -> list[ProbeResult]:
        return [probe for probe in self.probes if probe.result is Result.FAIL and probe.advisory]


class VerifyRequest(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """How to run the probes."""

    reason: Reason = Reason.MANUAL
    model: Annotated[str, Meta(min_length=1, max_length=500)] | None = None
    thinking: bool | None = None  # what clients set the switch to, if not as deployed
    timeout: Annotated[float, Meta(ge=1, le=3600)] | None = None  # seconds, for one reply
    give_way: bool = False
    wait: Annotated[float, Meta(ge=0, le=3600)] = 120  # seconds in all, to give way


KEPT_VERDICTS = 50


class VerdictHistory(Struct, frozen=True, kw_only=True):
    verdicts: tuple[Verdict, ...] = ()  # newest first
    last_pass: datetime | None = None  # it outlasts the verdict itself

    @property
    def standing(self) -> Verdict | None:
        """The latest that did not give way."""
        return next((each for each in self.verdicts if each.result is not Result.DEFERRED), None)
