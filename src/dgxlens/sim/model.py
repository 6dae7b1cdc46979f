"""The scripted model. It writes what Gemma 4 would, and knows nothing of parsers or releases.

It runs each `command in backticks` of the last user message, one a turn, and then reports the
last result. A cue in that message asks for a fixed reply instead, the same one as from the
script that real vLLM was measured with: [answer], [call], or [ghost], which answers after an
empty thought that nobody asked for.
"""

import re

from dgxlens.sim.request import ChatRequest, Declaration, Message
from dgxlens.sim.tokens import CALL, CALL_END, OPEN_THOUGHT, QUOTE, THINK, THOUGHT_END

THOUGHT_TEXT = "Let me weigh the request."
ANSWER = "The disk is half full."
COMMAND = "df -h /data"


def reply_to(request: ChatRequest, prompt: str) -> str:
    question, results = _open_task(request.messages)
    return _thought(prompt, ghost="[ghost]" in question) + _action(request, question, results)


def _open_task(messages: list[Message]) -> tuple[str, list[str]]:
    """The last user message, and the tool results since."""
    results: list[str] = []
    for message in reversed(messages):
        if message.role == "user":
            return message.content or "", results[::-1]
        if message.role == "tool":
            results.append(message.content or "")
    return "", results[::-1]


def _thought(prompt: str, *, ghost: bool) -> str:
    if prompt.endswith(OPEN_THOUGHT):
        return THOUGHT_TEXT + THOUGHT_END
    if THINK in prompt:
        return OPEN_THOUGHT + THOUGHT_TEXT + THOUGHT_END
    if ghost and not prompt.endswith(THOUGHT_END):
        return OPEN_THOUGHT + THOUGHT_END
    return ""


def _action(request: ChatRequest, question: str, results: list[str]) -> str:
    if not request.tools:
        return ANSWER
    tool = request.tools[0].function
    if "[call]" in question:
        return _call(tool, COMMAND)
    commands = re.findall(r"`([^`]+)`", question)
    if len(results) < len(commands):
        return _call(tool, commands[len(results)])
    return f"Done: {results[-1]}" if commands else ANSWER


def _call(tool: Declaration, command: str) -> str:
    parameter = next(iter(tool.parameters.properties), "command")
    return f"{CALL}call:{tool.name}{{{parameter}:{QUOTE}{command}{QUOTE}}}{CALL_END}"
