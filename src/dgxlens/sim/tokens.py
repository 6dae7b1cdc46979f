"""Gemma 4's control tokens, and a rough tokenizer that keeps each of them whole."""

import re

TURN, TURN_END = "<|turn>", "<turn|>"
THINK = "<|think|>"
THOUGHT, THOUGHT_END = "<|channel>", "<channel|>"
CALL, CALL_END = "<|tool_call>", "<tool_call|>"
RESULT, RESULT_END = "<|tool_response>", "<tool_response|>"
QUOTE = '<|"|>'
CONTROL = (TURN, TURN_END, THINK, THOUGHT, THOUGHT_END, CALL, CALL_END, RESULT, RESULT_END, QUOTE)

THOUGHT_LABEL = "thought\n"
OPEN_THOUGHT = THOUGHT + THOUGHT_LABEL

_CONTROL = re.compile(f"({'|'.join(map(re.escape, CONTROL))})")
_PIECE = re.compile(r" ?\w+| ?\S|\s")


def tokenize(text: str) -> list[str]:
    return [
        token
        for part in _CONTROL.split(text)
        for token in ([part] if part in CONTROL else _PIECE.findall(part))
    ]
