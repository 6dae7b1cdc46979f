"""How often a probe is sent, and what its replies come to.

A fault of the configuration shows in every reply of one shape, and a habit of the model in some.
So what only a server can do fails when it comes twice, and what a model can do too must come nine
times before two replies are sound. A habit of 30% does that to one probe in 8,000.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from dgxlens.records import Cause, Outcome
from dgxlens.records.verdict import Result
from dgxlens.verify.attribution import Blame
from dgxlens.verify.judging import ProbeRun

_FAULTS, _TRIES_AFTER_A_FAULT = 2, 2
_SLIPS, _SOUND, _MOST_TRIES = 9, 2, 15
_CHANCES = 5  # for the model to do as it is asked

_NOW_AND_THEN = Cause(
    summary="The same request also got sound replies. That points to a habit of the model, and "
    "not to a setting.",
    fix="have the client ask again after such a reply",
)


class Tries:
    """One probe's replies so far. A slip is a wrong reply that the model may be to blame for."""

    def __init__(self) -> None:
        self._made: list[ProbeRun] = []
        self._faults: list[ProbeRun] = []
        self._slips: list[ProbeRun] = []
        self._sound = self._since_a_fault = 0

    def add(self, copies: Sequence[ProbeRun]) -> None:
        """Copies that were sent together share a fault. Each has a chance of its own to slip."""
        faults = [each for each in copies if each.blame is Blame.SERVER]
        slips = [each for each in copies if each.blame in (Blame.EITHER, Blame.MODEL)]
        worst = min(copies, key=lambda each: each.judged.result is Result.PASS)
        self._since_a_fault += bool(self._faults)
        self._faults += faults[:1]
        self._slips += slips
        self._sound += sum(each.judged.result is Result.PASS for each in copies)
        self._made += copies if slips else [worst]

    def wants_another(self) -> bool:
        if not self._made:
            return True
        if self._proof():
            return False
        if self._faults and self._since_a_fault < _TRIES_AFTER_A_FAULT:
            return True
        if self._slips:
            is_open = self._sound < _SOUND and len(self._slips) < _SLIPS
            return is_open and len(self._made) < _MOST_TRIES
        last = self._made[-1]
        is_worth_another = last.needed and last.exchange.outcome is not Outcome.ABANDONED
        is_open = last.judged.result is Result.INCONCLUSIVE and not self._faults
        return is_open and is_worth_another and len(self._made) < _CHANCES

    def outcome(self) -> ProbeRun | None:
        if not self._made:
            return None
        run = self._proof() or self._doubt() or self._made[-1]
        return run._replace(judged=replace(run.judged, tries=len(self._made)))

    def _proof(self) -> ProbeRun | None:
        if len(self._faults) >= _FAULTS:
            return self._faults[0]
        either = [each for each in self._slips if each.blame is Blame.EITHER]
        if len(either) >= _SLIPS and self._sound < _SOUND:
            return either[0]._replace(blame=Blame.SERVER)
        return None

    def _doubt(self) -> ProbeRun | None:
        """A habit only warns. Anything else that came too seldom to fail bars a pass."""
        if not (seen := self._faults or self._slips):
            return None
        run, judged = seen[0], seen[0].judged
        message = f"{judged.message} That was in {len(seen)} of {len(self._made)} tries."
        if run.blame is Blame.EITHER and self._sound:
            run, judged = run._replace(blame=Blame.MODEL), replace(judged, cause=_NOW_AND_THEN)
        if run.blame is Blame.MODEL:
            warning = replace(judged, message=message, advisory=True)
            return run._replace(judged=warning, needed=False)
        judged = replace(judged, result=Result.INCONCLUSIVE, message=message)
        return run._replace(judged=judged, needed=not judged.advisory)
