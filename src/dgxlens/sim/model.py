"""The scripted model. It writes what Gemma 4 would, and knows nothing of parsers or releases.

Told to "Run `this`, then `that`", it calls for each command, one a turn, and then reports the last
result. Told "at once", it runs them in one turn, and told "until it works", it never gives up. A
real agent does run these calls, so a command that is only mentioned is left alone.

A cue in the user's message asks for a fixed reply instead, the same one as from the script that
real vLLM was measured with: [answer], [call], or [ghost], which answers after an empty thought that
nobody asked for.
"""

import json
import re
from typing import Any

from dgxlens.sim import NotModelled
from dgxlens.sim.request import ChatRequest, Declaration, Message, Parameters, Tool
from dgxlens.sim.tokens import CALL, CALL_END, OPEN_THOUGHT, QUOTE, THINK, THOUGHT_END

THOUGHT_TEXT = "Let me weigh the request."
ANSWER = "The disk is half full."
COMMAND = "df -h /data"

_ORDER = re.compile(r"\b(?:Run|First run) (`.*)")
_COMMAND = re.compile(r"`([^`]+)`")
_SHELL_PARAMETERS = ("command", "cmd")
# What clients add to the user's messages, or send as one. It may quote anything.
_ADDED = re.compile(
    r"<<<BEGIN_(\w+)>>>.*?(?:<<<END_\1>>>|\Z)"
    r"|<(system-reminder|relevant-memories)>.*?(?:</\2>|\Z)",
    re.DOTALL,
)


def reply_to(request: ChatRequest, prompt: str) -> str:
    question, results = _open_task(request.messages)
    shell = _shell(request)
    has_task = bool(shell and _commands_in(question))
    due = _commands_due(request, question, len(results)) if shell else []
    if request.tools:
        _check_tool_choice(request, due, results)
    reasoning = _reasoning(due, results) if has_task else THOUGHT_TEXT
    thought = _thought(prompt, reasoning, ghost="[ghost]" in question)
    if request.response_format and request.response_format.type != "text":
        return thought + _instance(request.response_format.json_schema.schema)
    if shell and due:
        return thought + "".join(_call(shell, command) for command in due)
    return thought + (f"Done: {results[-1]}" if has_task else ANSWER)


def _open_task(messages: list[Message]) -> tuple[str, list[str]]:
    """What the user last said, and the tool results since."""
    results: list[str] = []
    for message in reversed(messages):
        if message.role == "user" and (said := _ADDED.sub("", message.text).strip()):
            return said, results[::-1]
        if message.role == "tool":
            results.append(message.text)
    return "", results[::-1]


def _thought(prompt: str, text: str, *, ghost: bool) -> str:
    if prompt.endswith(OPEN_THOUGHT):
        return text + THOUGHT_END
    if THINK in prompt:
        return OPEN_THOUGHT + text + THOUGHT_END
    if ghost and not prompt.endswith(THOUGHT_END):
        return OPEN_THOUGHT + THOUGHT_END
    return ""


def _commands_in(question: str) -> list[str]:
    return [command for order in _ORDER.findall(question) for command in _COMMAND.findall(order)]


def _commands_due(request: ChatRequest, question: str, done: int) -> list[str]:
    if "[call]" in question:
        return [COMMAND]
    commands = _commands_in(question)
    left = commands[done:] or (commands[-1:] if "until it works" in question else [])
    return left if "at once" in question and request.parallel_tool_calls else left[:1]


def _reasoning(due: list[str], results: list[str]) -> str:
    seen = f"The last command gave: {results[-1].rstrip('.')}. " if results else ""
    return seen + (f"Next I should run {' and '.join(due)}." if due else "That answers it.")


def _check_tool_choice(request: ChatRequest, due: list[str], results: list[str]) -> None:
    """Releases differ in what they do when the model would choose otherwise."""
    choice, shell = request.tool_choice, _shell(request)
    name = shell and shell.name
    is_shell = not isinstance(choice, Tool) or choice.function.name == name
    agrees = not due if choice == "none" else due and not results and is_shell
    if choice != "auto" and not agrees:
        raise NotModelled("a tool_choice against the model's own is not modelled.")


def _instance(schema: Parameters) -> str:
    def value(member: Any) -> Any:
        match member:
            case {"enum": [first, *_]}:
                return first
            case {"type": "integer" | "number"}:
                return 50
            case {"type": "string"}:
                return ANSWER
        raise NotModelled("of a JSON schema, only strings, numbers and enums are modelled.")

    return json.dumps({name: value(member) for name, member in schema.properties.items()})


def _shell(request: ChatRequest) -> Declaration | None:
    """The first tool that takes a command, or the only tool."""
    tools = [tool.function for tool in request.tools]
    return next((tool for tool in tools if _shell_parameter(tool) or len(tools) == 1), None)


def _shell_parameter(tool: Declaration) -> str | None:
    return next((name for name in _SHELL_PARAMETERS if name in tool.parameters.properties), None)


def _call(tool: Declaration, command: str) -> str:
    parameter = _shell_parameter(tool) or next(iter(tool.parameters.properties), "command")
    return f"{CALL}call:{tool.name}{{{parameter}:{QUOTE}{command}{QUOTE}}}{CALL_END}"
