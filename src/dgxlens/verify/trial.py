"""Warms the server up, sends the probes, and sends again those that fail.

A wrong URL, key or model is the user's mistake. It gets advice, and the server no verdict.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from threading import Event, Semaphore, Thread
from typing import TypeVar

from httpx import codes
from msgspec.structs import replace

from dgxlens.calling import ModelClient
from dgxlens.detect.kinds import stalled
from dgxlens.errors import UserError
from dgxlens.records import Exchange, Outcome
from dgxlens.records.verdict import Result
from dgxlens.verify import judging, probes
from dgxlens.verify.attribution import Blame, Conduct
from dgxlens.verify.idle_wait import IdleWait
from dgxlens.verify.judging import ProbeRun, is_refusal
from dgxlens.verify.pace import Pace
from dgxlens.verify.probes import Probe, Target, Thinking, key_refused
from dgxlens.verify.tries import Tries

_SIDE_BY_SIDE = 4
_SILENT_SHARE = 1 / 3  # of a reply's time, after which a silent stream has stalled
_UNANSWERED = (judging.ERROR_STATUS, judging.NO_REPLY, stalled.KIND)

_NO_ADMITTANCE = (codes.UNAUTHORIZED, codes.PAYMENT_REQUIRED, codes.FORBIDDEN)
_NOT_HERE = (codes.NOT_FOUND, codes.METHOD_NOT_ALLOWED)

T = TypeVar("T")
R = TypeVar("R")


class Trial:
    """One run of the probes. With `idle_wait` or `gently`, they are sent one at a time."""

    def __init__(
        self,
        caller: ModelClient,
        target: Target,
        idle_wait: IdleWait | None,
        *,
        timeout: float | None = None,
        gently: bool = False,
    ) -> None:
        self.caller, self.target, self.conduct = caller, target, Conduct()
        self.attempts: dict[str, ProbeRun] = {}  # what each probe came to, by its name
        self.refusal_of_tools: str | None = None
        self.halted: str | None = None  # why some probes were not sent
        self.gave_way = False
        self._idle_wait = idle_wait
        self._side_by_side = 1 if idle_wait or gently else _SIDE_BY_SIDE
        self._pace = Pace(timeout, gently=self._side_by_side == 1)

    def run(self) -> None:
        self._warm_up()
        self._pace.warmed_up()
        self._check_that_it_answers()
        self._probe(probes.FIRST_WITH_TOOLS)
        first = self.attempts.get(probes.FIRST_WITH_TOOLS.name)
        if first and judging.refuses_tools(first.exchange) and not self.target.has_tool_parser:
            self.refusal_of_tools = self.attempts.pop(first.judged.name).exchange.note
        for wave in probes.waves(self.target, takes_tools=not self.refusal_of_tools):
            self._run_wave(wave)
        if self._invites_any_switch():
            self.attempts |= {
                name: each._replace(judged=replace(each.judged, advisory=False))
                for name, each in self.attempts.items()
                if f"/{Thinking.DEPLOYED}/" not in name and each.blame is not Blame.MODEL
            }

    @property
    def seconds_for_a_reply(self) -> float:
        return self._pace.seconds_for(self.target.most_tokens(thinks_long=self.conduct.thinks_long))

    def _warm_up(self, warm_up: Sequence[Probe] = probes.WARM_UP) -> None:
        """These replies have no say. They show the speed, and which fields the server refuses."""
        if not (warm_up and self._may_send()):
            return
        [body] = warm_up[0].bodies(self.target)
        exchange = self.caller.call(self.target.path, body, seconds=self._pace.warm_up_seconds)
        self._pace.note(exchange)
        adapted = self.target.adapted_to(exchange.note or "")
        if warm_up[0] is probes.FIRST and is_refusal(exchange) and adapted != self.target:
            self.target = adapted
            self._warm_up(warm_up)
        elif exchange.outcome is not Outcome.ABANDONED:
            self._warm_up(warm_up[1:])

    def _invites_any_switch(self) -> bool:
        """Agents set the switch for themselves, where a server offers both tools and reasoning."""
        clients_are_known = self.target.deployment.request is not None
        return bool(self.conduct.thinks_with) and not (clients_are_known or self.refusal_of_tools)

    def settle(self, attempt: Callable[[], Sequence[ProbeRun]]) -> ProbeRun | None:
        """`attempt` sends a probe once, in however many copies."""
        tries = Tries()
        while tries.wants_another() and self._may_send():
            tries.add(attempt())
        if settled := tries.outcome():
            self.attempts[settled.judged.name] = settled
        return settled

    def _run_wave(self, wave: Sequence[Probe]) -> None:
        """Side by side until one runs out of time. It may only have queued behind the others."""
        is_slow = Event()

        def beside_others(probe: Probe) -> None:
            settled = None if is_slow.is_set() else self._probe(probe)
            if settled and settled.exchange.outcome is Outcome.ABANDONED:
                is_slow.set()
                if settled.judged.result is Result.FAIL:
                    del self.attempts[probe.name]

        if self._side_by_side > 1:
            together(beside_others, wave, self._side_by_side)
        if is_slow.is_set():
            self._check_that_it_answers()
        for probe in wave:
            if probe.name in self.attempts:  # into the wave's order, whichever ended first
                self.attempts[probe.name] = self.attempts.pop(probe.name)
            elif (alone := self._probe(probe)) and alone.exchange.outcome is Outcome.ABANDONED:
                self._check_that_it_answers()  # a slow model, or an engine that has locked up?

    def _probe(self, probe: Probe) -> ProbeRun | None:
        return self.settle(partial(self._attempt, probe))

    def _check_that_it_answers(self) -> None:
        if not (settled := self._probe(probes.FIRST)):
            return
        if mistake := users_mistake(self.caller, self.target, settled.exchange):
            raise mistake
        if settled.judged.kind in _UNANSWERED and (
            is_refusal(settled.exchange) or settled.judged.result is Result.FAIL
        ):
            self.halted = "the server did not answer a plain request"

    def _may_send(self) -> bool:
        if not self.halted and self._pace.is_out_of_time():
            self.halted = f"the run had taken {self._pace.minutes_taken} minutes"
        if not self.halted and self._idle_wait and not self._idle_wait.wait_for_quiet():
            self.halted, self.gave_way = "the server was busy with other requests", True
        return not self.halted

    def _attempt(self, probe: Probe) -> list[ProbeRun]:
        seconds = self.seconds_for_a_reply
        shows_progress = probe.streamed and not self.target.hides_thoughts
        silence = seconds * _SILENT_SHARE if shows_progress else None
        send = partial(self.caller.call, self.target.path, seconds=seconds, silence=silence)
        bodies = probe.bodies(self.target, thinks_long=self.conduct.thinks_long)
        exchanges = together(send, bodies, len(bodies))
        runs = [judging.judge(probe, exchange, self.conduct) for exchange in exchanges]
        for run in runs:
            self.conduct.note(probe, run.exchange, passed=run.judged.result is Result.PASS)
            self._pace.note(run.exchange)
        return runs


def users_mistake(caller: ModelClient, target: Target, plain: Exchange) -> UserError | None:
    """`plain` is what came of the plainest request."""
    status = plain.status or 0
    if status in _NO_ADMITTANCE:
        return key_refused(caller, status)
    is_no_reply = codes.is_success(status) and (
        plain.outcome is Outcome.FAILED
        or "unusable-reply" in (each.kind for each in plain.findings)
    )
    is_unknown = not target.is_listed and (is_refusal(plain) or is_no_reply)
    if status in _NOT_HERE or codes.is_redirect(status) or is_unknown:
        said = plain.note or f"status {status}, and no reply in it"
        others = f": {', '.join(target.others)}" if target.others else ""
        return UserError(
            f"{caller.server.url} has no chat completions for {target.model} ({said})."
            f" Check the URL, and name a chat model with --model{others}."
        )
    return None


def together(job: Callable[[T], R], items: Sequence[T], at_a_time: int) -> list[R]:
    """The results in the items' order, in which they are also begun.

    Ctrl-C ends it at once, where a thread pool would wait for each reply first.
    """
    free = Semaphore(at_a_time)
    results: list[Future[R]] = []

    def work(item: T, result: Future[R]) -> None:
        try:
            result.set_result(job(item))
        except Exception as error:
            result.set_exception(error)
        free.release()

    for item in items:
        free.acquire()
        results.append(Future())
        Thread(target=work, args=(item, results[-1]), daemon=True).start()
    return [result.result() for result in results]
