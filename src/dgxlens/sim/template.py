"""Stand-ins for Gemma 4's chat templates. They differ in how the prompt ends:

    style    thinking off, after a user | off, after a tool result | on, after a tool result
    launch   an empty thought           | new turn, empty thought  | new turn
    spring   an empty thought           | nothing                  | nothing
    july     an empty thought           | nothing                  | an open thought
    bare     nothing                    | nothing                  | nothing

All but `launch` also repeat the reasoning that a client sends back with a tool call.
"""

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

STYLES = ("launch", "spring", "july", "bare")


def render(messages: list[Message], style: str, *, thinking: bool) -> str:
    parts = [_turn("system", THINK)] if thinking else []
    in_model_turn = False
    for message in messages:
        if message.role == "assistant":
            parts.append("" if in_model_turn else f"{TURN}model\n")
            parts.append(_model_output(message, style))
            in_model_turn = style != "launch" and bool(message.tool_calls)
            parts.append("" if in_model_turn else f"{TURN_END}\n")
        elif message.role == "tool" and in_model_turn:
            parts.append(f"{RESULT}{message.content or ''}{RESULT_END}")
        else:
            parts.append(f"{TURN_END}\n" if in_model_turn else "")
            parts.append(_turn(message.role, message.content or ""))
            in_model_turn = False
    if not in_model_turn:
        parts.append(f"{TURN}model\n")
        parts.append("" if thinking or style == "bare" else OPEN_THOUGHT + THOUGHT_END)
    elif thinking and style == "july":
        parts.append(OPEN_THOUGHT)
    return "".join(parts)


def _turn(role: str, text: str) -> str:
    return f"{TURN}{role}\n{text}{TURN_END}\n"


def _model_output(message: Message, style: str) -> str:
    calls = [call.function for call in message.tool_calls or []]
    repeats_thought = message.reasoning and calls and style != "launch"
    return (
        (f"{OPEN_THOUGHT}{message.reasoning}\n{THOUGHT_END}" if repeats_thought else "")
        + (message.content or "")
        + "".join(f"{CALL}call:{call.name}{call.arguments}{CALL_END}" for call in calls)
    )
