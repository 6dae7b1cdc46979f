"""A chat template, rendered in the sandbox for a few small conversations."""

import json
import time
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser

from dgxlens_lint.knowledge import Family
from dgxlens_lint.syntax.sandbox import RenderError, Sandbox, render
from dgxlens_lint.text import Text

_OFFERED, _CALLED = "offered_tool", "called_tool"
_QUESTION = {"role": "user", "content": "How full is the disk?"}
_TOOL = {
    "type": "function",
    "function": {
        "name": _OFFERED,
        "description": "Run a command.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string", "description": "What to run."}},
            "required": ["command"],
        },
    },
}
_CALL = {
    "id": "call12345",
    "type": "function",
    "function": {"name": _CALLED, "arguments": {"command": "df"}},
}
_SYSTEM = {"role": "system", "content": "Be brief."}
_AFTER_TOOL_RESULT = [
    _QUESTION,
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": _CALL["id"], "content": "Half."},
]


class ChatTemplate:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.syntax_error: TemplateSyntaxError | None = None
        self.render_error: str | None = None
        """Why a conversation could not be rendered. Questions that need it answer None."""
        try:
            self._template = _compiled(str(text))
        except TemplateSyntaxError as error:
            self.syntax_error = error
        except (RecursionError, SyntaxError):
            self.render_error = "it nests too deeply"

    def heeds(self, family: Family) -> bool | None:
        """Whether the thinking switch changes the prompt."""
        on, off = (self._prompt(**_switched(family, state)) for state in (True, False))
        return None if on is None or off is None else on != off

    def thinks_by_default(self, family: Family) -> bool | None:
        prompts = {self._prompt(**_switched(family, state)): state for state in (True, False)}
        return prompts.get(self._prompt(), family.thinks_by_default)

    def closes_the_thought(self) -> bool:
        """As in the templates that people make to keep a model from thinking."""
        return (self._prompt() or "").rstrip().endswith("</think>")

    def offers_tools(self) -> bool | None:
        conversations = ([_QUESTION], [_SYSTEM, _QUESTION])
        prompts = [self._prompt(messages=one, tools=[_TOOL]) for one in conversations]
        return None if prompts[0] is None else any(_OFFERED in (one or "") for one in prompts)

    def repeats_tool_calls(self) -> bool | None:
        prompt = self._prompt(messages=_AFTER_TOOL_RESULT, tools=[_TOOL])
        return None if prompt is None else _CALLED in prompt

    def gemma_style(self, thinking: bool) -> str | None:
        """The measured template that leaves the prompt as this one does."""
        first = self._prompt(enable_thinking=thinking)
        later = self._prompt(messages=_AFTER_TOOL_RESULT, tools=[_TOOL], enable_thinking=thinking)
        if not first or not later or "<|turn>model" not in first:
            return None
        call, _, after_result = later.rpartition("Half.")
        signs = {
            "bare": not thinking and not first.rstrip().endswith("<channel|>"),
            "july": after_result.rstrip().endswith("<|channel>thought"),
            "launch": "<|turn>model" in after_result,
            "vllm-0.19.1": "<channel|>" in after_result,
            "vllm-0.31.0": "<channel|>" in call,
        }
        return next((style for style, is_shown in signs.items() if is_shown), "spring")

    def _prompt(self, **variables: Any) -> str | None:
        if not hasattr(self, "_template"):
            return None
        usual = {"messages": [_QUESTION], "add_generation_prompt": True}
        try:
            return render(self._template, usual | {"bos_token": "", "eos_token": ""} | variables)
        except RenderError as error:
            self.render_error = str(error)
            return None


def _switched(family: Family, on: bool) -> dict[str, bool | str]:
    return dict.fromkeys(family.switches, (family.switch_on if on else family.switch_off)[0])


class _Generation(Extension):
    """Transformers' `{% generation %}` block, which only marks the assistant's text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


@lru_cache(maxsize=32)
def _compiled(template: str) -> Template:
    """With Jinja as Transformers sets it up."""

    def raise_exception(message: str) -> NoReturn:
        raise RenderError(message)

    extensions: list[Any] = ["jinja2.ext.loopcontrols", _Generation]
    environment = Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
    environment.filters["tojson"] = json.dumps
    environment.globals.update(raise_exception=raise_exception, strftime_now=time.strftime)
    return environment.from_string(template)
