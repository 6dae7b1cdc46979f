"""The conversation keeps to one theme, and what comes back holds nothing new.

That takes four such turns, after which the agent carries on as before. So one call that is repeated
is flagged on its sixth turn. Each further turn has the finding, with the theme, when it began and
the tokens that it has cost. A known client that compacts four times in a row, with only one call in
between, is stuck too.

Clocks, ids and counters in a result are not news. Work through a list, a result that changes and
retries during an outage do not count. An outage is known by its status code or by its words in a
few common languages, so one in other words is flagged. An agent that learns something new after
every vain search is missed. If an agent repeats itself by design, use `dgxlens mute`.
"""

from collections import Counter

from dgxlens.detect.stuck.course import Cost, Course
from dgxlens.detect.stuck.results import Kind
from dgxlens.detect.stuck.turns import Step
from dgxlens.detect.stuck.words import words_of
from dgxlens.records import Cause, Circle, Evidence, Finding, Layer

KIND = "stuck"
_THEME_TOOLS, _THEME_WORDS, _LONGEST_THEME = 3, 6, 160

_MISSING_TOOL = Cause(
    summary="The agent keeps calling a tool that its harness does not have.",
    fix="offer the tool, or take it out of the agent's prompt and memories",
)
_IDLE_WRITES = Cause(
    summary="The agent's writes report success, and what it reads back does not change.",
    fix="check that both reach the same place, and that no cache stands between them",
)
_SAME_ERROR = Cause(
    summary="A call keeps failing in a way that will not pass by itself.",
    fix="mend what the error names, or have the tool say that trying again is useless",
)
_NO_ROOM = Cause(
    summary="The client compacts after every turn: its prompt and the summary alone fill the "
    "context that it allows itself.",
    fix="raise the client's context limit or its threshold for compaction, or shorten its prompt",
)
_NO_NEWS = Cause(
    summary="The agent keeps asking, and the answers hold nothing that it has not seen.",
    fix="stop it or give it another lead; `dgxlens trace` shows what it had in mind",
)


def finding_for(course: Course, cost: Cost) -> Finding:
    steps = course.circling_steps
    layer, cause = _diagnosis(course, steps[-1])
    return _finding(_theme(steps), steps[-1].result.excerpt or "(empty)", layer, cause, cost)


def finding_for_compactions(cost: Cost) -> Finding:
    evidence = "Each turn is followed by a request for a summary."
    return _finding("compaction", evidence, Layer.HARNESS, _NO_ROOM, cost)


def _finding(theme: str, evidence: str, layer: Layer, cause: Cause, cost: Cost) -> Finding:
    return Finding(
        kind=KIND,
        message=f'Circling on "{theme}" with no new evidence: {cost.turns:,} turns since'
        f" {cost.since:%Y-%m-%d %H:%M:%S %Z}, {'about ' * cost.estimated}{cost.tokens:,} tokens.",
        evidence=Evidence(text=evidence, field="messages"),
        layer=layer,
        cause=cause,
        circle=Circle(theme=theme, **cost._asdict()),
    )


def _theme(steps: list[Step]) -> str:
    """The tools, and the words that most attempts share, in the order of the latest."""
    attempts = [step.attempt for step in steps]
    tools = list(dict.fromkeys(attempt.tool for attempt in attempts if attempt.tool))
    uses = Counter(word for attempt in attempts for word in attempt.words)
    written = words_of(" ".join(attempt.text for attempt in reversed(attempts)).lower())
    in_order = [word for word in dict.fromkeys(written) if uses[word]]
    commonest = sorted(in_order, key=lambda word: -uses[word])[:_THEME_WORDS]
    words = " ".join(word for word in in_order if word in commonest)
    return ": ".join(filter(None, (", ".join(tools[:_THEME_TOOLS]), words)))[:_LONGEST_THEME]


def _diagnosis(course: Course, last: Step) -> tuple[Layer, Cause]:
    if last.result.kind is Kind.NO_SUCH_TOOL:
        return Layer.HARNESS, _MISSING_TOOL
    if last.result.kind is Kind.ERROR:
        return Layer.TOOL, _SAME_ERROR
    latest = [step for turn in course.turns[-len(course.streak) :] for step in turn]
    wrote = any(step.attempt.writes for step in latest)
    if wrote and any(step.attempt.asks for step in latest):
        return Layer.TOOL, _IDLE_WRITES
    return Layer.MODEL, _NO_NEWS
