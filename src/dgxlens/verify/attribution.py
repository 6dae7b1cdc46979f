"""Whose fault is a finding? The detectors say that a reply is wrong, and not who made it so.

A model may ramble, loop, invent a tool or fill in poor arguments, and no deploy mends that. One
reply seldom tells whether the server or the model is at fault. The others of the run are its
control: a model that made a call when it was free to choose would have made one when told to.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field

from dgxlens.detect.cause import cause_of, family_serving, thinks
from dgxlens.detect.kinds import reasoning_leaked
from dgxlens.detect.replies import evidence_at
from dgxlens.detect.schema import first_breach
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Outcome
from dgxlens.verify import scenarios
from dgxlens.verify.probes import Probe, Thinking

_OPENING = 20  # characters, by which a thought is known again

SCHEMA_IGNORED = "schema-ignored"

_LOOPS_OF_A_MODEL = ("a phrase", "white space")
_FEWEST_TOKENS_TO_SWALLOW = 3
_SHORT_ANSWER, _LONG_ANSWER = 100, 300  # characters
_UNENFORCED = Cause(
    summary="The server did not hold the model to the schema. It has no structured outputs, or it "
    "waits for the end of a thought that never began.",
    flag="response_format",
    fix="set the thinking switch in chat_template_kwargs, or try another release of the server",
)


@dataclass
class Conduct:
    """Threads may share it: it only ever gains."""

    answers: bool = False
    calls_by_choice: bool = False
    thinks_long: bool = False  # it has thought up to the token limit
    thinks_with: set[Thinking] = field(default_factory=set)
    openings_of_thoughts: list[str] = field(default_factory=list)
    answer_without_thinking: str | None = None  # to the plain question
    last_with: dict[Thinking, Exchange] = field(default_factory=dict)  # of the finished replies

    def note(self, probe: Probe, exchange: Exchange) -> None:
        if exchange.outcome not in (Outcome.OK, Outcome.WRONG):
            return
        choice = choice_of(exchange)
        self.last_with[probe.thinking] = exchange
        self.answers |= bool(choice.content.strip())
        if exchange.outcome is Outcome.OK and not probe.scenario.forces_its_reply:
            self.calls_by_choice |= bool(choice.calls)
        if thought := choice.reasoning.strip():
            self.thinks_with.add(probe.thinking)
            self.thinks_long |= choice.finish_reason == "length"
            if len(thought) >= _OPENING and (choice.calls or choice.content.strip()):
                self.openings_of_thoughts.append(thought[:_OPENING])
        elif probe.scenario is scenarios.PLAIN and probe.thinking is Thinking.OFF:
            self.answer_without_thinking = choice.content


def choice_of(exchange: Exchange) -> Choice:
    return exchange.reply.choices[0] if exchange.reply and exchange.reply.choices else Choice()


def excuse(finding: Finding, probe: Probe, exchange: Exchange, conduct: Conduct) -> str | None:
    """Why the model may be to blame. None means that the server is."""
    kinds = {each.kind for each in exchange.findings}
    holds_a_call = "tool-call-leaked" in kinds
    match finding.kind:
        case "truncated":
            return "The model wrote on to the token limit."
        case "token-flood" if finding.signature in _LOOPS_OF_A_MODEL:
            return "The model went round in a loop."
        case "token-flood" | "stream-broken" | "unusable-reply":
            return None
        case "reasoning-leaked" | "control-token-leaked" if not (
            conduct.thinks_with or holds_a_call
        ):
            return None  # no parser has read any thought, cut off or not
        case _ if "truncated" in kinds:
            return "The model wrote on to the token limit, and no parser can read half a reply."
        case "unknown-tool" if finding.layer is Layer.MODEL:
            return "The model made up a tool."
        case "malformed-tool-call" if _arguments_came_whole(finding, exchange, conduct):
            return "The model wrote arguments that do not fit the tool."
        case "empty-answer" if conduct.answers and _ended_at_once(exchange):
            return "The model ended its turn at once."
        case "tool-call-leaked" | "control-token-leaked" if (
            probe.scenario is scenarios.CHOICE_NONE and holds_a_call
        ):
            return 'The model wrote a call, and under tool_choice "none" no server parses one.'
        case "tool-choice-ignored" | "tool-call-lost" | "empty-answer" if will_not_try(
            probe, conduct
        ):
            return "The model makes no call even when asked, and the server does not force one."
        case "schema-ignored" if (
            will_not_try(probe, conduct) and "{" not in choice_of(exchange).content
        ):
            return "The model wrote no JSON even when asked, and the server does not force it."
    return None


def will_not_try(probe: Probe, conduct: Conduct) -> bool:
    """Whether the probe forces something on a model that has yet to follow any request."""
    return probe.scenario.forces_its_reply and not conduct.calls_by_choice


def _arguments_came_whole(finding: Finding, exchange: Exchange, conduct: Conduct) -> bool:
    """A breach of the tool's schema is the model's, unless a stream dropped all the arguments."""
    if finding.signature.endswith((" id is missing", " name is missing", "not JSON", "markers")):
        return False
    dropped = any(call.arguments.strip() in ("", "{}") for call in choice_of(exchange).calls)
    return not (
        dropped and exchange.request and exchange.request.stream and conduct.calls_by_choice
    )


def _ended_at_once(exchange: Exchange) -> bool:
    written = exchange.usage.completion if exchange.usage else None
    return written is not None and written < _FEWEST_TOKENS_TO_SWALLOW


def further_findings(probe: Probe, exchange: Exchange, conduct: Conduct) -> list[Finding]:
    """What the detectors cannot see, as they know neither the question nor the other replies."""
    found = (_unmarked_thought(probe, exchange, conduct), _schema_breach(probe, exchange))
    return [finding for finding in found if finding]


def _unmarked_thought(probe: Probe, exchange: Exchange, conduct: Conduct) -> Finding | None:
    choice = choice_of(exchange)
    if choice.reasoning.strip():
        return None
    if choice.content.lstrip().startswith(tuple(conduct.openings_of_thoughts)):
        sign = "it opens as the model's reasoning did in another reply"
    elif _is_long_for_thinking(probe, exchange, conduct):
        sign = "there is no reasoning, and the answer is many times longer than with thinking off"
    else:
        return None
    return Finding(
        kind=reasoning_leaked.KIND,
        message=f"Thinking reached the client in the content, unmarked: {sign}.",
        evidence=evidence_at(choice.content, field="content"),
        cause=cause_of(exchange, reasoning_leaked.SUSPECTS, reasoning_leaked.USUALLY),
    )


def _is_long_for_thinking(probe: Probe, exchange: Exchange, conduct: Conduct) -> bool:
    control, choice = conduct.answer_without_thinking, choice_of(exchange)
    if probe.scenario is not scenarios.PLAIN or conduct.thinks_with or not control:
        return False
    differs = len(control) <= _SHORT_ANSWER and len(choice.content) >= _LONG_ANSWER
    return differs and bool(family_serving(exchange) and thinks(exchange))


def _schema_breach(probe: Probe, exchange: Exchange) -> Finding | None:
    text = choice_of(exchange).content
    if probe.scenario.wants != "json" or not text.strip():
        return None
    problem = "is not JSON"
    with suppress(ValueError, RecursionError):
        breach = first_breach(json.loads(text), scenarios.DISK_SCHEMA)
        if breach is None:
            return None
        problem = f"breaks the schema: {breach.path or 'the whole'} {breach.problem}"
    return Finding(
        kind=SCHEMA_IGNORED,
        message=f"The request has a JSON schema, and the reply {problem}.",
        evidence=evidence_at(text, field="content"),
        cause=_UNENFORCED,
    )
