"""The probes' results ▶ the verdict."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from dgxlens.calling import ModelClient, ModelEndpoint
from dgxlens.detect.cause import cause_of, thinks
from dgxlens.detect.kinds import reasoning_leaked, thinking_inactive
from dgxlens.records import Exchange, own
from dgxlens.records.verdict import ProbeResult, Result, Verdict, VerifyRequest
from dgxlens.verify import scenarios
from dgxlens.verify.attribution import Blame
from dgxlens.verify.idle_wait import IdleWait
from dgxlens.verify.judging import ProbeRun
from dgxlens.verify.pace import REPLY_SECONDS
from dgxlens.verify.probes import Thinking, discover
from dgxlens.verify.self_check import check_the_judging
from dgxlens.verify.trial import Trial


class Venue:
    """What a sidecar adds to a run. This one is for a server on its own, and adds nothing."""

    def engine(self, server: ModelEndpoint) -> ModelEndpoint:
        """The server whose /metrics tell how busy it is."""
        return server

    def may_defer(self) -> bool:
        return True

    def try_more(self, trial: Trial) -> list[str]:
        """Settle further probes. Returns what was left unchecked."""
        return []

    def ids_of(self, calls: Sequence[Exchange]) -> list[str | None]:
        return [None] * len(calls)


def verify(
    server: ModelEndpoint,
    asked: VerifyRequest,
    request: scenarios.Json | None = None,
    venue: Venue | None = None,
) -> Verdict:
    """`request` is the fields that clients add. Raises UserError if the probes cannot be run."""
    started_at, venue = datetime.now(UTC), venue or Venue()
    known_bad = check_the_judging()
    with ModelClient(server, own.VERIFY, asked.timeout or REPLY_SECONDS) as asker:
        target = discover(asker, asked.model, request, asked.thinking)
    with (
        ModelClient(replace(server, deployment=target.deployment), own.VERIFY) as caller,
        ModelClient(venue.engine(server) if asked.give_way else server, own.VERIFY) as onlooker,
    ):
        idle_wait = IdleWait(onlooker, asked.wait) if asked.give_way and venue.may_defer() else None
        trial = Trial(caller, target, idle_wait, timeout=asked.timeout, gently=asked.give_way)
        trial.run()
        more = venue.try_more(trial)
    attempts = [*trial.attempts.values(), *switch_results(trial)]
    ids = venue.ids_of([each.exchange for each in attempts])
    result, summary = _rule(trial, attempts)
    return Verdict(
        result=result,
        summary=summary,
        started_at=started_at,
        duration_ms=round((datetime.now(UTC) - started_at).total_seconds() * 1000),
        reason=asked.reason,
        probe_set=scenarios.VERSION,
        self_check=known_bad,
        url=server.url,
        model=target.model,
        release=target.deployment.release,
        deployed_at=target.deployment.deployed_at,
        probes=tuple(
            replace(each.judged, exchange=found) for each, found in zip(attempts, ids, strict=True)
        ),
        unchecked=(*_unchecked(trial, idle_wait), *more),
    )


def _rule(trial: Trial, attempts: Sequence[ProbeRun]) -> tuple[Result, str]:
    failures = [each.judged for each in attempts if each.judged.result is Result.FAIL]
    failed = [probe for probe in failures if not probe.advisory]
    unproved = [
        each.judged for each in attempts if each.needed and each.judged.result is not Result.PASS
    ]
    passed = sum(each.judged.result is Result.PASS for each in attempts)
    if failed:
        first = min(failed, key=lambda probe: f"/{Thinking.DEPLOYED}" not in probe.name)
        return (
            Result.FAIL,
            f"{len(failed)} of {len(attempts)} probes failed. {first.name}: {first.message}",
        )
    if trial.gave_way:
        return Result.DEFERRED, "The server was busy with other requests, so the probes gave way."
    if unproved:
        first = unproved[0]
        return Result.INCONCLUSIVE, (
            f"No probe failed, but {len(unproved)} that a pass needs proved nothing."
            f" {first.name}: {first.message}"
        )
    if trial.halted:
        return Result.INCONCLUSIVE, f"No probe failed, but not all were sent: {trial.halted}."
    summary = f"{passed} of {len(attempts)} probes passed"
    if undecided := len(attempts) - passed - len(failures):
        summary += f", {undecided} proved nothing"
    if habits := sum(each.blame is Blame.MODEL for each in attempts):
        summary += f", {habits} showed a habit of the model"
    if others := len(failures) - habits:
        summary += f", {others} gave a warning that `dgxlens verify` explains"
    return (
        Result.PASS,
        f"{summary}.{' The server takes no tools.' if trial.refusal_of_tools else ''}",
    )


def _unchecked(trial: Trial, idle_wait: IdleWait | None) -> Iterator[str]:
    if trial.halted:
        yield f"The remaining probes: {trial.halted}."
    if trial.refusal_of_tools:
        yield f"Tool calls: the server refuses tools ({trial.refusal_of_tools})."
    if trial.target.deployment.request is None:
        yield "What clients send: the server's defaults stood for it (--thinking, --request)."
    if idle_wait and idle_wait.could_not_tell:
        yield "Whether the server was busy: its /metrics do not say."
    if trial.target.others:
        yield f"The server's other models (--model): {', '.join(trial.target.others)}."


def switch_results(trial: Trial) -> Iterator[ProbeRun]:
    """One result for each setting that should think or should not, drawn from all its replies.

    No one reply can tell whether the switch works, as a model may skip an easy thought.
    """
    leaks = (each for each in trial.attempts.values() if each.judged.kind == reasoning_leaked.KIND)
    if trial.halted or (any(leaks) and not trial.conduct.thinks_with):
        return  # too few replies, or it thinks and other probes say where the thought went
    for thinking in trial.target.settings():
        exchange = trial.conduct.last_with.get(thinking)
        if exchange and (should := _should_think(trial, thinking, exchange)) is not None:
            yield _result(thinking, exchange, should, did=thinking in trial.conduct.thinks_with)


def _should_think(trial: Trial, thinking: Thinking, exchange: Exchange) -> bool | None:
    sent = trial.target.deployment.request
    if trial.target.hides_thoughts:
        return None
    if thinking is not Thinking.DEPLOYED:
        return thinking is Thinking.ON
    # A model of no known family may be sent the switch, and have no thinking to switch on.
    return thinks(exchange) if sent is not None and trial.target.family else None


def _result(thinking: Thinking, exchange: Exchange, should: bool, *, did: bool) -> ProbeRun:
    name, is_deployed = f"thinking/{thinking}", thinking is Thinking.DEPLOYED
    if did == should:
        return ProbeRun(ProbeResult(name=name, result=Result.PASS), exchange)
    if did:
        message = "Thinking should be off, and the model thought all the same."
        return ProbeRun(
            ProbeResult(name=name, result=Result.INCONCLUSIVE, message=message), exchange
        )
    cause = cause_of(exchange, thinking_inactive.SUSPECTS, thinking_inactive.USUALLY)
    judged = ProbeResult(
        name=name,
        result=Result.FAIL if cause.rule else Result.INCONCLUSIVE,
        message="Thinking should be on, and no reply holds any reasoning.",
        kind=thinking_inactive.KIND,
        cause=cause if cause.rule or is_deployed else None,
        advisory=not is_deployed,
    )
    return ProbeRun(judged, exchange, needed=is_deployed)
