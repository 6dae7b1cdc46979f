"""Whose fault is a finding? The detectors say that a reply is wrong, and not who made it so.

A model may ramble, loop, invent a tool or fill in poor arguments, and no deploy mends that. One
reply seldom tells whether the server or the model is at fault. The others of the run are its
control: a model that made a call when it was free to choose would have made one when told to.
"""

from dataclasses import dataclass, field
from enum import IntEnum

from msgspec.structs import replace

from dgxlens.detect.cause import cause_of, family_serving, thinks
from dgxlens.detect.kinds import answer_in_reasoning, reasoning_leaked
from dgxlens.detect.replies import evidence_at
from dgxlens.known_clients.context import follows_a_tool
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Outcome
from dgxlens.verify import scenarios
from dgxlens.verify.probes import Probe, Thinking

_OPENING = 20  # characters, by which a thought is known again

SCHEMA_IGNORED = "schema-ignored"

_UNMARKED = "unmarked"  # the signature of a leak that only the other replies give away
_FINISHED = (Outcome.OK, Outcome.WRONG)
_OF_A_CALL = ("tool-call-leaked", "unknown-tool")  # whose own finding decides
_LOOPS_OF_A_MODEL = ("a phrase", "white space")
_FEWEST_TOKENS_TO_SWALLOW = 3
_SHORT_ANSWER, _LONG_ANSWER = 100, 300  # characters
_GEMMAS_OPEN_THOUGHT = Cause(
    summary="After a tool's result Gemma 4's template opens a thought, and the model may answer "
    "without closing it. A stream then has it all as reasoning, and a whole reply as content "
    "(vllm#49717). The thinking switch and the parsers are set as they should be.",
    fix="have the client ask again, without streaming, when a stream ends with no answer",
)
_TEXT_BESIDE_A_CALL = Cause(
    summary="The same turn passed without the assistant's text. Some chat templates, Gemma 4's "
    "among them, put that text after the tool's result and end the turn there.",
    flag="--chat-template",
    fix="have the client leave the text out when it sends back a message that has a call",
)


class Blame(IntEnum):
    """Who is to blame for a wrong reply, the gravest last."""

    MODEL = 1
    EITHER = 2  # how often it comes will tell
    SERVER = 3


@dataclass
class Conduct:
    """Threads may share it: it only ever gains."""

    answers: bool = False
    calls_by_choice: bool = False
    thinks_long: bool = False  # it has thought up to the token limit
    thinks_with: set[Thinking] = field(default_factory=set)
    ends_thoughts_with: set[Thinking] = field(default_factory=set)  # in a turn of its own
    openings_of_thoughts: list[str] = field(default_factory=list)
    clean_texts: list[tuple[str, int]] = field(default_factory=list)  # what was wanted, length
    answer_without_thinking: str | None = None  # to the plain question
    last_with: dict[Thinking, Exchange] = field(default_factory=dict)  # of the finished replies
    passed: set[str] = field(default_factory=set)  # probes of which a reply was sound

    def note(self, probe: Probe, exchange: Exchange, *, passed: bool) -> None:
        if exchange.outcome not in _FINISHED:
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
        if passed:
            self.passed.add(probe.name)
            if thought or probe.thinking is Thinking.OFF:
                self.clean_texts.append((probe.scenario.wants, len(choice.content)))
            if thought and exchange.request and not follows_a_tool(exchange.request):
                self.ends_thoughts_with.add(probe.thinking)

    def longest_text(self, wants: str) -> int:
        """Of the replies of this sort that can have held no thought."""
        return max((length for wanted, length in self.clean_texts if wanted == wants), default=0)


def choice_of(exchange: Exchange) -> Choice:
    return exchange.reply.choices[0] if exchange.reply and exchange.reply.choices else Choice()


def excuse(finding: Finding, probe: Probe, exchange: Exchange, conduct: Conduct) -> str | None:
    """Why the model may be to blame. None leaves that to `blame`."""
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
        case "empty-answer" if (
            conduct.answers and _ended_at_once(exchange) and not _minds_the_text(probe, conduct)
        ):
            return "The model ended its turn at once."
        case "empty-answer" | "answer-in-reasoning" if (
            probe.scenario is scenarios.CHOICE_NONE and conduct.answers
        ):
            return 'There is no answer. Under tool_choice "none", a server may drop a call.'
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


def blame(finding: Finding, probe: Probe, exchange: Exchange, conduct: Conduct) -> Blame:
    """Whether a healthy model could bring this finding about on a sound server."""
    is_explained = bool(finding.cause and finding.cause.rule)  # by the server's flags
    match finding.kind:
        case "reasoning-leaked" | "control-token-leaked":
            # The parser has read a thought, and the model wrote another, or a marker too many.
            is_stray = bool(choice_of(exchange).reasoning.strip())
            is_in_a_call = any(each.kind in _OF_A_CALL for each in exchange.findings)
            may_be = is_stray or is_in_a_call or finding.signature == _UNMARKED
        case _ if is_explained:
            may_be = False
        case "answer-in-reasoning" if _left_the_thought_open(probe, conduct):
            return Blame.MODEL
        case "tool-call-leaked":  # in a form or a place in which no parser looks for one
            form = finding.signature
            may_be = form.startswith("no markers") or form.endswith("in the reasoning")
        case "tool-call-lost":  # vLLM ends with `tool_calls` when one is required, made or not
            may_be = probe.scenario.forces_its_reply
        case "unknown-tool":  # a parser takes the name of a misspelt call from the wrong place
            may_be = True
        case "answer-in-reasoning" | "empty-answer" | "tool-choice-ignored" | "schema-ignored":
            may_be = True
        case _:
            may_be = False
    return Blame.EITHER if may_be else Blame.SERVER


def cause(finding: Finding, probe: Probe, exchange: Exchange, conduct: Conduct) -> Cause | None:
    """The detector's cause, unless that is a guess and the other replies tell more."""
    if finding.cause and finding.cause.rule:
        return finding.cause
    if _minds_the_text(probe, conduct) and exchange.outcome in _FINISHED:
        return _TEXT_BESIDE_A_CALL
    if finding.kind == answer_in_reasoning.KIND and probe.thinking in conduct.ends_thoughts_with:
        family = family_serving(exchange)
        is_known = family and family.name == "gemma-4" and _left_the_thought_open(probe, conduct)
        return _GEMMAS_OPEN_THOUGHT if is_known else answer_in_reasoning.LEFT_OPEN
    return finding.cause


def _left_the_thought_open(probe: Probe, conduct: Conduct) -> bool:
    """After a tool's result, a stream cannot tell an answer from the thought that it is in.

    A parser that waits for a thought although thinking is off looks the same, but for this: then
    the model thinks nowhere else.
    """
    whole = Probe(scenarios.ANSWER_AFTER_TOOL, probe.thinking)
    return (
        probe.scenario in (scenarios.ANSWER_AFTER_TOOL, scenarios.REASONING_SENT_BACK)
        and probe.streamed
        and probe.thinking in conduct.ends_thoughts_with
        and whole.name in conduct.passed
    )


def _minds_the_text(probe: Probe, conduct: Conduct) -> bool:
    without = probe._replace(scenario=scenarios.CALL_AFTER_TOOL)
    return probe.scenario is scenarios.TEXT_AND_CALL and without.name in conduct.passed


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


def named_for_a_probe(finding: Finding) -> Finding:
    """Of the replies that a client cannot use, only one out of format may be the model's doing."""
    is_of_the_format = finding.cause and finding.cause.flag == "response_format"
    is_a_breach = finding.kind == "unusable-reply" and is_of_the_format
    return replace(finding, kind=SCHEMA_IGNORED) if is_a_breach else finding


def unmarked_thought(probe: Probe, exchange: Exchange, conduct: Conduct) -> Finding | None:
    """What the detectors cannot see, as they know neither the question nor the other replies."""
    choice = choice_of(exchange)
    if choice.reasoning.strip():
        return None
    if _opens_as_a_thought(probe, choice.content, conduct):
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
        signature=_UNMARKED,
    )


def _opens_as_a_thought(probe: Probe, text: str, conduct: Conduct) -> bool:
    """A thought may begin as the answer does. One that leaks also makes the text longer."""
    return (
        probe.thinking in conduct.thinks_with
        and text.lstrip().startswith(tuple(conduct.openings_of_thoughts))
        and len(text) >= conduct.longest_text(probe.scenario.wants) + _OPENING
    )


def _is_long_for_thinking(probe: Probe, exchange: Exchange, conduct: Conduct) -> bool:
    control, choice = conduct.answer_without_thinking, choice_of(exchange)
    if probe.scenario is not scenarios.PLAIN or conduct.thinks_with or not control:
        return False
    differs = len(control) <= _SHORT_ANSWER and len(choice.content) >= _LONG_ANSWER
    return differs and bool(family_serving(exchange) and thinks(exchange))
