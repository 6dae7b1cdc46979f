"""Cases ▶ a verdict for each agent and for all, and the replies that show why."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import Enum
from functools import cached_property
from itertools import takewhile
from statistics import median

from dgxlens.detect.cause import flags_are_known, thinks
from dgxlens.records import Choice, Exchange
from dgxlens.records.phrases import counted
from dgxlens.records.rehearsal import AgentResult, Comparison, Medians, Regression, Result, Said
from dgxlens.rehearse.evidence import TRIES, Gain, Marks, gain, needed
from dgxlens.rehearse.measures import (
    MEASURES,
    SOUND,
    THINKS,
    TOOL,
    Measure,
    choice_of,
    faults_of,
)
from dgxlens.rehearse.sample import Case
from dgxlens.replay.judging import DOUBT

ACCEPTED = "accepted"
_CLOSE, _DOUBTFUL = 4, 20  # gains that are worth more tries, and that forbid a "same"
_EXAMPLES = 5  # for each agent and measure
_LONGEST = 2000  # characters of a text in the report


class Caching(Enum):
    WORKS = "A prompt that was sent twice came from the prefix cache."
    UNKNOWN = "The prefix cache was not checked: its probe failed, or got no count of reuse."
    ABSENT = "A prompt that was sent twice was computed twice."
    PERHAPS_LOST = "The server reuses no prompt, and the log does not say whether the old one did."
    LOST = "The server reuses no prompt, and the old one did. Is prefix caching off?"


class Ruling:
    """Half of the false alarms go to the tests of all agents together, and half to their own."""

    def __init__(self, cases: Sequence[Case], caching: Caching) -> None:
        self._cases, self._caching = cases, caching
        self._of: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            self._of[case.agent].append(case)
        self._all = _Tests(cases, 0.5 if len(self._of) > 1 else 1)
        self._tests = {agent: _Tests(own, 0.5 / len(self._of)) for agent, own in self._of.items()}

    @property
    def is_worse(self) -> bool:
        is_refused = any(case.is_refused for case in self._cases)
        is_proven = any(tests.proven for tests in (self._all, *self._tests.values()))
        return is_refused or is_proven or self._caching is Caching.LOST

    @property
    def is_close(self) -> bool:
        """One reply each cannot show who is the odd one out, so other tools are a sign too."""
        changed = (_compare(own, TOOL) for own in self._of.values())
        return not self.is_worse and (
            any(tests.above(_CLOSE) for tests in (self._all, *self._tests.values()))
            or any(each.of >= _CLOSE and each.after <= each.of / 4 for each in changed)
        )

    @property
    def result(self) -> Result:
        results = {each.result for each in self.agents}
        if self.is_worse:
            return Result.WORSE
        if Result.INCONCLUSIVE in results or not results:
            return Result.INCONCLUSIVE
        return Result.BETTER if Result.BETTER in results or self._all.is_better else Result.SAME

    @cached_property
    def agents(self) -> tuple[AgentResult, ...]:
        return tuple(self._agent(agent) for agent in sorted(self._of))

    def summary(self, not_rehearsed: Collection[str]) -> str:
        left_out = f" Not rehearsed: {_some(not_rehearsed)}." if not_rehearsed else ""
        if not self._cases:
            return f"The log has no request to send again.{left_out}"
        if self._caching is Caching.LOST:
            return f"{self._caching.value}{left_out}"
        named = [each for each in self.agents if each.result is self.result]
        if named and self.result is not Result.SAME:
            others = [each.agent for each in named[1:]]
            also = f" It is also {self.result} for {_some(others)}." if others else ""
            return f"For {named[0].agent[:80]}, {named[0].summary}.{also}{left_out}"
        agents = counted(len(self._of), "agent")
        return f"For {agents}, {_proof_of(self._cases)}.{left_out}"

    def notes(self) -> Iterator[str]:
        if any(case.is_of_another_model for case in self._cases):
            yield "Replies of another model than the log's are judged only by errors and findings."
        if any(case.tries and _has_thinking_turned_off(case) for case in self._cases):
            yield "Thinking is not judged where the deployed settings turn it off."
        if self._cases and not (self.is_worse and self._caching in (Caching.LOST, Caching.UNKNOWN)):
            yield self._caching.value

    def regressions(
        self, ids_of: Callable[[Sequence[Exchange]], Sequence[str | None]]
    ) -> tuple[Regression, ...]:
        found = [example for agent in sorted(self._of) for example in self._examples(agent)]
        ids = ids_of([shown for *_, shown in found])
        return tuple(
            Regression(
                agent=case.agent,
                measure=measure,
                message=message,
                exchange=case.logged.id,
                tried=tried,
                cause=next((each.cause for each in shown.findings if each.cause), None),
                before=said(case.logged),
                after=said(shown),
            )
            for (case, measure, message, shown), tried in zip(found, ids, strict=True)
        )

    def _agent(self, agent: str) -> AgentResult:
        tried = [case for case in self._of[agent] if case.tries]
        answered = [case for case in tried if choice_of(case.logged) and choice_of(case.tries[0])]
        result, summary = self._verdict(agent)
        return AgentResult(
            agent=agent,
            result=result,
            summary=summary,
            requests=len({case.logged.id for case in tried}),
            replies=sum(len(case.tries) for case in tried),
            covers=tuple(sorted({each for case in tried for each in case.covers})),
            comparisons=tuple(_compare(tried, measure) for measure in MEASURES),
            before=_medians([case.logged for case in answered]),
            after=_medians([case.tries[0] for case in answered]),
        )

    def _verdict(self, agent: str) -> tuple[Result, str]:
        cases = self._of[agent]
        if refused := [case.tries[0] for case in cases if case.is_refused]:
            why = next((each.signature for each in refused[0].findings if each.signature), "")
            why = f"because {why}" if why else f"with status {refused[0].status}"
            return Result.WORSE, f"a request that was served is now refused {why}"
        if proven := self._proven(agent):
            return Result.WORSE, _loss(cases, proven[0])
        if self._caching is Caching.LOST:
            return Result.WORSE, "every prompt is now computed from its start"
        if doubted := self._doubted(agent):
            return Result.INCONCLUSIVE, f"{_loss(cases, doubted[0])}, which may be chance"
        due = [case for case in cases if case.is_required] or cases[:1]
        if missing := sum(not _was_judged(case) for case in due):
            why = "it had stopped" if self.is_worse else "the time ran out, or the server was busy"
            return Result.INCONCLUSIVE, f"{missing} of {len(due)} requests got no reply: {why}"
        if not any(choice_of(reply) for case in cases for reply in case.tries):
            return Result.INCONCLUSIVE, "no request got a whole reply"
        if self._caching is Caching.PERHAPS_LOST:
            return (
                Result.INCONCLUSIVE,
                "every prompt is computed from its start, as it may have been",
            )
        if self._tests[agent].is_better:
            sound = _compare(cases, SOUND)
            return (
                Result.BETTER,
                f"{sound.after} of {sound.of} replies are sound, up from {sound.before}",
            )
        return Result.SAME, _proof_of(cases)

    def _proven(self, agent: str) -> list[Measure]:
        """Its own proof, or its part in the proof of all."""
        own = self._tests[agent]
        shared = [each for each in self._all.proven if each in own.above(1, at_any_time=True)]
        return [each for each in MEASURES if each in own.proven or each in shared]

    def _doubted(self, agent: str) -> list[Measure]:
        own = self._tests[agent]
        shared = set(self._all.above(_DOUBTFUL)) & set(own.above(1))
        never = {SOUND} if any(map(_is_never_sound, self._of[agent])) else set()
        return [each for each in MEASURES if each in {*own.above(_DOUBTFUL), *shared, *never}]

    def _examples(self, agent: str) -> Iterator[tuple[Case, str, str, Exchange]]:
        cases = list({case.logged.id: case for case in self._of[agent] if case.tries}.values())
        for case in [case for case in cases if case.is_refused][:_EXAMPLES]:
            yield case, ACCEPTED, "The request is refused.", case.tries[0]
        left = [case for case in cases if not case.is_refused]
        for measure in self._proven(agent) or self._doubted(agent):
            losses = [(case, lost) for case in left if (lost := _lost(case, measure))]
            left = [case for case in left if case not in dict(losses)]
            for case, lost in sorted(losses, key=lambda each: -len(each[1]))[:_EXAMPLES]:
                message = f"Its replies now {measure.loss}: {len(lost)} of {len(case.tries)}."
                yield case, measure.name, message, lost[0]


class _Tests:
    """Each measure over the drawn cases of one agent or of all, at each number of tries."""

    def __init__(self, cases: Sequence[Case], share: float) -> None:
        self._drawn, self._share = [case for case in cases if case.is_drawn], share
        self._gains = {
            measure: [gain(self._marks(measure, tries)) for tries in TRIES] for measure in MEASURES
        }
        self.proven = [each for each in MEASURES if self._is_proof(each, self._gains[each])]

    @property
    def is_better(self) -> bool:
        def mirrored(tries: int) -> Iterator[Marks]:
            for marks in self._marks(SOUND, tries):
                yield [None if mark is None else not mark for mark in marks]

        return self._is_proof(SOUND, [gain(mirrored(tries)) for tries in TRIES])

    def above(self, least: float, *, at_any_time: bool = False) -> list[Measure]:
        """Once every case has had all its tries, those have the last word."""
        is_through = all(len(case.tries) >= TRIES[-1] for case in self._drawn)
        return [
            measure
            for measure, gains in self._gains.items()
            if any(
                (each.highest if at_any_time else each.last) > least
                for each in (gains[-1:] if is_through and not at_any_time else gains)
            )
        ]

    def _is_proof(self, measure: Measure, gains: list[Gain]) -> bool:
        return any(each.highest >= needed(measure.share * self._share) for each in gains)

    def _marks(self, measure: Measure, tries: int) -> Iterator[Marks]:
        """It ends at the first case that is short of tries. To pick among the rest is bias."""
        for case in takewhile(lambda case: len(case.tries) >= tries, self._drawn):
            if _is_judged(case, measure):
                yield measure.marks([case.logged, *case.tries[:tries]])


def has_lost(case: Case, measure: Measure) -> bool:
    return bool(_lost(case, measure))


def _lost(case: Case, measure: Measure) -> list[Exchange]:
    """The tries that lack what the logged reply had."""
    if not (case.tries and _is_judged(case, measure)):
        return []
    logged, *marks = measure.marks([case.logged, *case.tries])
    return [try_ for try_, mark in zip(case.tries, marks, strict=True) if logged and mark is False]


def _is_judged(case: Case, measure: Measure) -> bool:
    """What was changed on purpose is only reported."""
    if measure is THINKS and _has_thinking_turned_off(case):
        return False
    return measure is SOUND or not case.is_of_another_model


def _has_thinking_turned_off(case: Case) -> bool:
    now = case.tries[0]
    return flags_are_known(now) and thinks(now) is False and bool(thinks(case.logged))


def _was_judged(case: Case) -> bool:
    return any(mark is not None for mark in SOUND.marks(case.tries))


def _is_never_sound(case: Case) -> bool:
    """One request can prove nothing, and may be all that shows a fault in a rare tool."""
    return len(_lost(case, SOUND)) >= TRIES[-1]


def _compare(cases: Sequence[Case], measure: Measure) -> Comparison:
    pairs = [(case.logged, case.tries[0]) for case in cases if case.is_drawn and case.tries]
    marks = [pair for pair in map(measure.marks, pairs) if None not in pair]
    before, after = (sum(bool(pair[side]) for pair in marks) for side in (0, 1))
    if measure is TOOL:  # it is the log that says which tool is the right one
        before, after = len(marks), len(marks) - before
    return Comparison(measure=measure.name, of=len(marks), before=before, after=after)


def _loss(cases: Sequence[Case], measure: Measure) -> str:
    """By the first tries, since only some requests are tried again."""
    pairs = [measure.marks([case.logged, case.tries[0]]) for case in cases if case.tries]
    had = [now for logged, now in pairs if logged and now is not None]
    lost, of = had.count(False), len(had)
    if measure is TOOL:
        compared = _compare(cases, TOOL)
        lost, of = compared.of - compared.after, compared.of
    faults = Counter(
        kind for case in cases for reply in _lost(case, measure) for kind in faults_of(reply)
    )
    kinds = f" ({_some([kind for kind, _ in faults.most_common()])})" if faults else ""
    return f"{lost} of {of} replies {measure.loss}{kinds}, unlike the logged ones"


def _proof_of(cases: Sequence[Case]) -> str:
    requests = len({case.logged.id for case in cases if _was_judged(case)})
    unseen = 1 - DOUBT ** (1 / max(1, requests))
    return (
        f"{counted(requests, 'request')} did no worse than chance explains;"
        f" a sample of that size can miss a fault that hits under {unseen:.0%} of requests"
    )


def _some(names: Collection[str]) -> str:
    shown = [name[:80] for name in list(names)[:3]]
    return ", ".join(shown) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _medians(replies: Sequence[Exchange]) -> Medians:
    def middle(values: list[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return round(median(known), 1) if known else None

    choices = filter(None, map(choice_of, replies))
    texts = ([each.reasoning, each.content, *(c.arguments for c in each.calls)] for each in choices)
    return Medians(
        duration_ms=middle([each.duration_ms for each in replies]),
        first_token_ms=middle([each.first_token_ms for each in replies]),
        characters=middle([sum(map(len, each)) for each in texts]),
    )


def said(exchange: Exchange) -> Said:
    def cut(text: str) -> str:
        whole = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
        return whole.encode(errors="replace").decode()  # JSON allows half a character

    reply = exchange.reply
    choice = reply.choices[0] if reply and reply.choices else Choice()
    return Said(
        status=exchange.status,
        findings=tuple(each.kind for each in exchange.findings),
        error=cut((reply and reply.error) or exchange.note or ""),
        reasoning=cut(choice.reasoning),
        content=cut(choice.content),
        calls=tuple(cut(f"{call.name}({call.arguments})") for call in choice.calls[:10]),
    )
