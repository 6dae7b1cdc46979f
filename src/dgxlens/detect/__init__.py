"""Exchange ▶ findings. Plain functions of records, with no I/O.

    kinds/    one detector a file: is this fault in the exchange, and on what evidence?
    replies   which choices to read, and how to cite them
    markers   the text that gives a leak away, from the linter's model families
    quoting   tells a marker that is talked about from one that leaked
    cause     asks the linter which flag or request field explains a finding

To add a kind, write its file in kinds/ and list it in `DETECTORS`.
"""

from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from dgxlens.detect.cause import Suspect, cause_of
from dgxlens.detect.kinds import reasoning_leaked, tool_call_leaked
from dgxlens.records import Exchange, Finding

__all__ = ["KINDS", "findings_in"]


class Detector(Protocol):
    """What a module in kinds/ holds."""

    KIND: str
    SUSPECTS: list[Suspect]  # likeliest first

    def find(self, exchange: Exchange) -> Finding | None: ...


DETECTORS: tuple[Detector, ...] = (tool_call_leaked, reasoning_leaked)
KINDS = tuple(detector.KIND for detector in DETECTORS)


def findings_in(
    exchange: Exchange, on_error: Callable[[str, Exception], None] | None = None
) -> list[Finding]:
    """What is wrong with an exchange: at most one finding of each kind.

    With `on_error`, a detector that raises is reported by its kind and the others still run.
    """
    findings = []
    for detector in DETECTORS:
        finding = None
        try:
            if finding := detector.find(exchange):
                cause = finding.cause or cause_of(exchange, detector.SUSPECTS)
                finding = replace(finding, cause=cause)
        except Exception as error:
            if on_error is None:
                raise
            on_error(detector.KIND, error)
        if finding:  # kept even if its cause could not be worked out
            findings.append(finding)
    return findings
