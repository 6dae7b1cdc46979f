"""Ansible's templating, in the sandbox. What only a run could tell comes out as unknown."""

import functools
import json
import posixpath
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import ChainableUndefined, TemplateError, Undefined, meta

from dgxlens_lint.syntax.sandbox import RenderError, Sandbox, bounded, render
from dgxlens_lint.syntax.tree import Node
from dgxlens_lint.text import UNKNOWN, Text

_FIRST_SLOT = 0xF0000  # A plane for private use: each character stands for one printed value.
_SLOT = re.compile("[\U000f0000-\U000ffffd]")
_WHOLE_EXPRESSION = re.compile(r"\s*\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}\s*", re.DOTALL)
_MOST_CHARACTERS = 1_000_000


class _Unknown(ChainableUndefined):
    """It prints and computes as unknown, and refuses to decide a condition or a loop."""

    unsafe_callable = alters_data = False  # The sandbox asks, before a call such as lookup().

    def __str__(self) -> str:
        return UNKNOWN

    def _itself(self, *_: object, **__: object) -> Any:
        return self

    __add__ = __radd__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __call__ = _itself
    __bool__ = __iter__ = __eq__ = __ne__ = Undefined._fail_with_undefined_error
    __hash__ = Undefined.__hash__


class Templar:
    def __init__(self, variables: Mapping[str, Node]) -> None:
        self.variables = variables
        self.values: dict[str, Any] = {}
        """The variables that have been looked up."""

    def node(self, node: Node) -> Node:
        """With every template in it rendered."""
        if node.is_mapping:
            return Node({key: self.node(one) for key, one in node.items()}, node.at)
        if node.is_list:
            return Node([self.node(one) for one in node], node.at)
        if not (isinstance(node.value, Text) and re.search(r"\{[{%]", node.value)):
            return node
        if node.tag != "!unsafe" and (whole := _WHOLE_EXPRESSION.fullmatch(node.value)):
            return Node.of(self.evaluate(node.at.derive(whole[1])), node.at)
        return node if node.tag == "!unsafe" else Node.of(self.text(node.value), node.at)

    def evaluate(self, expression: Text) -> Any:
        try:
            context = self._context(f"{{{{ {expression} }}}}")
            compiled = _environment().compile_expression(str(expression), undefined_to_none=False)
            return _settled(bounded(lambda: _listed(compiled(context))), expression)
        except (TemplateError, RenderError) as error:
            return expression.unknown(f"{expression.strip()[:60]} cannot be evaluated: {error}")

    def text(self, template: Text) -> Text:
        """Printed values are put in afterwards, so that each keeps its own place."""
        printed: list[Any] = []

        def slot(value: Any) -> str:
            printed.append(value)
            return chr(_FIRST_SLOT + len(printed) - 1)

        def filled(character: Text, _: object) -> Text:
            value = _settled(printed[ord(character) - _FIRST_SLOT], character)
            return value if isinstance(value, Text) else character.derive(str(value))

        try:
            compiled = _environment().overlay(finalize=slot).from_string(_SLOT.sub("?", template))
            outline = template.decoded(render(compiled, self._context(template)))
        except (TemplateError, RenderError) as error:
            return template.unknown(f"its template cannot be rendered: {error}")
        text = outline.replaced(_SLOT, filled)
        if len(text) > _MOST_CHARACTERS:
            return template.unknown(f"it expands to over {_MOST_CHARACTERS:,} characters")
        return text

    def _context(self, template: str) -> dict[str, Any]:
        names = meta.find_undeclared_variables(_environment().parse(str(template)))
        return {name: self._value(name) for name in names if name in self.variables}

    def _value(self, name: str) -> Any:
        if name not in self.values:
            node = self.variables[name]
            self.values[name] = node.at.unknown(f"{name} is defined by itself")
            self.values[name] = self.node(node).plain()
        return self.values[name]


def _listed(value: Any) -> Any:
    return list(value) if hasattr(type(value), "__next__") else value


def _settled(value: Any, at: Text) -> Any:
    if isinstance(value, Undefined):
        return at.unknown(f"{value._undefined_name or 'a value'} is set outside these files")
    if isinstance(value, list | tuple):
        return [_settled(one, at) for one in value]
    if isinstance(value, dict):
        return {key: _settled(one, at) for key, one in value.items()}
    return value


def _to_json(value: Any, **_: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


_ANSIBLE_FILTERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("to_json", "to_nice_json", "to_yaml", "to_nice_yaml"), _to_json),
    "basename": posixpath.basename,
    "bool": lambda value: str(value).lower() in ("true", "yes", "on", "1"),
    "combine": lambda *parts, **_: {key: one for part in parts for key, one in part.items()},
    "dict2items": lambda mapping: [{"key": key, "value": one} for key, one in mapping.items()],
    "mandatory": lambda value, *_: value,
    "quote": lambda value: shlex.quote(str(value)),
    "ternary": lambda value, yes, no: yes if value else no,
}


class _Filters(dict[str, Callable[..., Any]]):
    """Any filter may exist, in a collection or a plugin. One that is not here gives unknown."""

    def get(self, name: str, default: Any = None) -> Any:
        return self[name]

    def __missing__(self, name: str) -> Callable[..., Any]:
        short = name.rpartition(".")[2]
        return self[short] if short in self else lambda *_, **__: _Unknown(name=f"| {name}")


def _passing_unknown_on(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def careful(*arguments: Any, **options: Any) -> Any:
        for one in arguments:
            if isinstance(one, Undefined) or (isinstance(one, str) and one == UNKNOWN):
                return one
        return function(*arguments, **options)

    return careful


@functools.cache
def _environment() -> Sandbox:
    environment = Sandbox(
        undefined=_Unknown,
        trim_blocks=True,
        keep_trailing_newline=True,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
    )
    filters = environment.filters | _ANSIBLE_FILTERS
    environment.filters = _Filters(
        (name, function if name in ("d", "default") else _passing_unknown_on(function))
        for name, function in filters.items()
    )
    environment.globals.update(omit=None, ansible_managed="")
    return environment
