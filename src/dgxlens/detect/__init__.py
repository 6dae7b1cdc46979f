"""Exchange ▶ findings. Plain functions of records, with no I/O.

    kinds/       one detector a file: is this fault in the exchange, and on what evidence?
    stuck/       the monitor that follows whole conversations
    context      what a detector knows beside the exchange: the agent's `Habits`, and a limit
    replies      which choices to read, and how to cite them
    markers      the text that gives a leak away, from the linter's model families
    quoting      tells a marker that is talked about from one that leaked
    schema       holds a call's arguments against its tool's schema
    cause        asks the linter which flag or request field explains a finding

To add a kind, write its file in kinds/ and list it below.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from dgxlens.detect.cause import Suspect, cause_of, for_its_upstream
from dgxlens.detect.context import Context, Habits
from dgxlens.detect.kinds import (
    answer_in_reasoning,
    call_announced,
    control_token_leaked,
    empty_answer,
    malformed_tool_call,
    reasoning_leaked,
    request_inconsistent,
    request_rejected,
    stalled,
    stream_broken,
    thinking_inactive,
    token_flood,
    tool_call_leaked,
    tool_call_lost,
    tool_choice_ignored,
    tool_vanished,
    truncated,
    unknown_tool,
    unusable_reply,
)
from dgxlens.errors import UserError
from dgxlens.records import Cause, Exchange, Finding, Layer
from dgxlens.records.finding import CACHE_MISSED

__all__ = ["KINDS", "Context", "Habits", "findings_in", "require_a_kind", "spoil_the_reply"]


class Kind(Protocol):
    """What every module in kinds/ holds."""

    KIND: str
    LAYER: Layer
    SUSPECTS: list[Suspect]  # the lint rules that can explain it, likeliest first
    USUALLY: Cause  # what to say when none does


class Detector(Kind, Protocol):
    """Finds a fault of the reply itself, which makes the outcome `wrong`."""

    def find(self, exchange: Exchange) -> Finding | None: ...


class Observer(Kind, Protocol):
    """Finds what is worth knowing, although the reply may be sound."""

    def find(self, exchange: Exchange, context: Context, /) -> Finding | None: ...


DETECTORS: tuple[Detector, ...] = (
    tool_call_leaked,
    tool_call_lost,
    malformed_tool_call,
    unknown_tool,
    tool_choice_ignored,
    reasoning_leaked,
    token_flood,
    control_token_leaked,
    answer_in_reasoning,
    empty_answer,
    truncated,
    stream_broken,
    unusable_reply,
)
OBSERVERS: tuple[Observer, ...] = (
    stalled,
    request_inconsistent,
    request_rejected,
    call_announced,
    tool_vanished,
    thinking_inactive,
)

KINDS = (*(each.KIND for each in (*DETECTORS, *OBSERVERS)), "stuck", CACHE_MISSED)
_FOLLOWERS = {
    truncated.KIND: (malformed_tool_call.KIND,),
    token_flood.KIND: (truncated.KIND, malformed_tool_call.KIND, stalled.KIND),
    tool_call_leaked.KIND: (control_token_leaked.KIND, tool_choice_ignored.KIND),
}
_SPOILING = frozenset(detector.KIND for detector in DETECTORS)


def findings_in(
    exchange: Exchange,
    on_error: Callable[[str, Exception], None] | None = None,
    *,
    context: Context | None = None,
    kinds: Container[str] = KINDS,
) -> list[Finding]:
    """What is wrong with an exchange: at most one finding of each kind, but for `stuck`.

    With `on_error`, a detector that raises is reported by its kind and the others still run.
    The context's habits learn from the exchange.
    """
    findings = []
    for kind, find in _searches(exchange, context or Context()):
        finding = None
        try:
            if kind.KIND in kinds and (finding := find()):
                finding = replace(finding, layer=finding.layer or kind.LAYER)
                finding = finding if finding.cause else _explained(finding, exchange, kind)
                cause = finding.cause and for_its_upstream(finding.cause, exchange.upstream)
                finding = replace(finding, cause=cause)
        except Exception as error:
            if on_error is None:
                raise
            on_error(kind.KIND, error)
        if finding:  # kept even if its cause could not be worked out
            findings.append(finding)
    return _with_one_fix(findings)


def require_a_kind(name: str) -> None:
    if name not in KINDS:
        raise UserError(f"{name} is no kind of finding. The kinds are: {', '.join(KINDS)}")


def spoil_the_reply(findings: Iterable[Finding]) -> bool:
    return any(each.kind in _SPOILING and not each.is_of_the_history for each in findings)


def _with_one_fix(findings: list[Finding]) -> list[Finding]:
    """A finding that only follows from another takes that one's cause, and comes after it."""
    for kind, followers in _FOLLOWERS.items():
        if leader := next((each for each in findings if each.kind == kind), None):
            led = [each for each in findings if each.kind in followers]
            findings = [each for each in findings if each not in led]
            findings += [replace(each, cause=leader.cause, layer=leader.layer) for each in led]
    return findings


def _searches(
    exchange: Exchange, context: Context
) -> Iterator[tuple[Kind, Callable[[], Finding | None]]]:
    for detector in DETECTORS:
        yield detector, partial(detector.find, exchange)
    for observer in OBSERVERS:
        yield observer, partial(observer.find, exchange, context)


def _explained(finding: Finding, exchange: Exchange, kind: Kind) -> Finding:
    cause = cause_of(exchange, kind.SUSPECTS, kind.USUALLY)
    return replace(finding, cause=cause, layer=Layer.HARNESS if cause.rule else finding.layer)
