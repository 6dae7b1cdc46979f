"""Where Gemma 4's chat templates put their control tokens, which is all that the parsers see."""

from dataclasses import dataclass
from itertools import takewhile

from dgxlens.sim.request import Message
from dgxlens.sim.tokens import (
    CALL,
    CALL_END,
    OPEN_THOUGHT,
    RESULT,
    RESULT_END,
    THINK,
    THOUGHT_END,
    TURN,
    TURN_END,
)

_EMPTY_THOUGHT = OPEN_THOUGHT + THOUGHT_END


@dataclass(frozen=True)
class Style:
    results_stay_in_turn: bool = True
    """Else each message is a turn of its own, and no reasoning is repeated."""

    opens_thought_after_result: bool = False
    """With thinking on."""

    # With thinking off, where it puts an empty thought:
    empty_in_new_turn: bool = True
    empty_after_result: bool = False
    empty_in_earlier_turns: bool = False


STYLES = {
    "launch": Style(results_stay_in_turn=False),
    "spring": Style(),
    "july": Style(opens_thought_after_result=True),
    "bare": Style(empty_in_new_turn=False),
    "bare-july": Style(empty_in_new_turn=False, opens_thought_after_result=True),
    "vllm-0.19.1": Style(empty_after_result=True),
    "vllm-0.31.0": Style(opens_thought_after_result=True, empty_in_earlier_turns=True),
}


def render(messages: list[Message], style: Style, *, thinking: bool) -> str:
    parts = [f"{TURN}system\n{THINK}\n{TURN_END}\n"] if thinking else []
    last_user = max((n for n, one in enumerate(messages) if one.role == "user"), default=-1)
    speaker = ""
    results: list[Message] = []
    for n, message in enumerate(messages):
        if message.role == "tool" and style.results_stay_in_turn:
            continue  # It was written with its call.
        role = "model" if message.role == "assistant" else message.role
        if not (role == speaker == "model" and style.results_stay_in_turn):
            parts.append(f"{TURN}{role}\n")
            if role == "model" and style.empty_in_earlier_turns:
                parts.append("" if thinking or message.reasoning else _EMPTY_THOUGHT)
        speaker, results = role, []
        if message.tool_calls and style.results_stay_in_turn:
            following = (messages[later] for later in range(n + 1, len(messages)))
            results = list(takewhile(lambda one: one.role == "tool", following))
            if message.reasoning and n > last_user:
                parts.append(f"{OPEN_THOUGHT}{message.reasoning}\n{THOUGHT_END}")
        parts.append(_body(message, results))
    return "".join(parts) + _ending(style, thinking=thinking, after_result=bool(results))


def _body(message: Message, results: list[Message]) -> str:
    """Text that came with a call follows the call's result, and ends the turn."""
    functions = (call.function for call in message.tool_calls or [])
    calls = "".join(f"{CALL}call:{one.name}{one.arguments}{CALL_END}" for one in functions)
    answers = "".join(f"{RESULT}{one.text}{RESULT_END}" for one in results)
    text = message.text.strip()
    return calls + answers + (f"{text}{TURN_END}\n" if text or not results else "")


def _ending(style: Style, *, thinking: bool, after_result: bool) -> str:
    if not after_result:
        return f"{TURN}model\n" + _EMPTY_THOUGHT * (style.empty_in_new_turn and not thinking)
    if thinking:
        return OPEN_THOUGHT * style.opens_thought_after_result
    return _EMPTY_THOUGHT * style.empty_after_result
