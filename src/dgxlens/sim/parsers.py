"""vLLM's detokenizer and gemma4 parsers: the model's tokens ▶ content, reasoning and calls."""

import json
import re
from dataclasses import dataclass

from dgxlens.sim import NotModelled
from dgxlens.sim.flags import SimSettings
from dgxlens.sim.request import ChatRequest, Function
from dgxlens.sim.tokens import (
    CALL,
    CALL_END,
    CONTROL,
    QUOTE,
    RESULT,
    THOUGHT,
    THOUGHT_END,
    THOUGHT_LABEL,
    TURN,
)

_CALL = re.compile(r"call:([^{]+)\{([^:]+):(.*)\}", re.DOTALL)


@dataclass(frozen=True)
class Parsed:
    """A reply as the client gets it. Text is kept in tokens, which a stream sends one by one."""

    reasoning: list[str]
    content: list[str]
    call: Function | None
    further_calls: tuple[Function, ...] = ()

    @property
    def calls(self) -> tuple[Function, ...]:
        return (self.call, *self.further_calls) if self.call else ()


def parse(
    server: SimSettings, request: ChatRequest, prompt: list[str], output: list[str]
) -> Parsed:
    reasoning: list[str] = []
    reaches_tool_parser = server.parses_calls
    if server.parses_reasoning and _reaches_reasoning_parser(server, request, prompt):
        if THOUGHT_END in output:
            reasoning, output = _take_thought(server, request, output)
        elif request.stream and server.quirks.calls_wait_for_thought:
            # The incident: no thought ever ends, so the call goes out as content.
            reaches_tool_parser = False
    calls = []
    while reaches_tool_parser and CALL in output:
        start, end = output.index(CALL), output.index(CALL_END)
        calls.append(_read_call(output[start + 1 : end]))
        output = output[:start] + output[end + 1 :]
    if not _keeps_tokens(server, request):
        output = _skip_tokens(server, request, output)
    elif reaches_tool_parser and server.quirks.tool_parser_restores_tokens and not request.stream:
        # It also restores the start of a thought that the prompt opened.
        output = [THOUGHT] * (THOUGHT_END in output and THOUGHT not in output) + output
    return Parsed(reasoning, output, next(iter(calls), None), tuple(calls[1:]))


def _keeps_tokens(server: SimSettings, request: ChatRequest) -> bool:
    return (
        not request.skip_special_tokens
        or (server.parses_calls and bool(request.tools) and request.tool_choice != "none")
        or (server.parses_reasoning and server.quirks.reasoning_parser_keeps_tokens)
    )


def _skip_tokens(server: SimSettings, request: ChatRequest, output: list[str]) -> list[str]:
    text = [token for token in output if token not in CONTROL]
    skipped = [token for token in output if token in CONTROL]
    if not (skipped and server.parses_calls and server.quirks.tool_parser_restores_tokens):
        return text
    if request.stream:
        return ["".join(text + skipped)]
    return [token for token in output if token != THOUGHT_END]


def _reaches_reasoning_parser(server: SimSettings, request: ChatRequest, prompt: list[str]) -> bool:
    if not request.stream:
        # A whole reply is parsed as text, where a skipped token cannot be seen.
        return _keeps_tokens(server, request)
    # A stream is parsed by token, but only if the prompt does not say that thinking is over.
    turn_starts = () if server.quirks.earlier_thought_counts else (TURN, RESULT)
    signs = (token for token in reversed(prompt) if token in (THOUGHT, THOUGHT_END, *turn_starts))
    return next(signs, None) != THOUGHT_END


def _take_thought(
    server: SimSettings, request: ChatRequest, output: list[str]
) -> tuple[list[str], list[str]]:
    """Split the output into reasoning and the rest."""
    end = output.index(THOUGHT_END)
    thought, rest = output[:end], output[end + 1 :]
    if "".join(thought[:3]) == THOUGHT + THOUGHT_LABEL:
        return thought[3:], rest
    if request.stream and server.quirks.misses_open_thought:
        return [], thought + rest
    return thought, rest


def _read_call(tokens: list[str]) -> Function:
    call = _CALL.fullmatch("".join(token for token in tokens if token != QUOTE))
    if not call:
        raise NotModelled("a call to this tool is not modelled. Give it a plain name.")
    name, parameter, value = call.groups()
    return Function(name, json.dumps({parameter: value}, ensure_ascii=False))
