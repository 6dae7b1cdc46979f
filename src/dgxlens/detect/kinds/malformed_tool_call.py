"""The reply has a tool call that a client cannot run.

The call has no name or, in a stream, no id. Or its arguments are not a JSON object, hold pieces of
the model's markers, or break the tool's schema. Gemini's `MALFORMED_FUNCTION_CALL` counts too.

Of a schema, only the keywords that describe a shape are checked, so a `pattern` is never run.
Markers do not count in a call that writes a template, a test or a search for them. Where a wrapper
hides the schema, the client's refusal gives the fault away one turn later.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from dgxlens.detect import markers
from dgxlens.detect.cause import OnAnyServer, Suspect
from dgxlens.detect.kinds.request_inconsistent import REASONING_DROPPED
from dgxlens.detect.quoting import TEMPLATE_CODE, brought_up
from dgxlens.detect.replies import (
    brief,
    evidence_at,
    finish_message,
    finished_calls,
    parsed_choices,
    recent_question,
    was_served,
)
from dgxlens.detect.schema import first_breach
from dgxlens.known_clients.wrappers import refused_calls, tool_named, unwrapped
from dgxlens.records import Api, Cause, Choice, Exchange, Finding, Layer, Request, ToolCall

KIND = "malformed-tool-call"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("stream-interval-breaks-calls", "--stream-interval", streamed=True),
    Suspect("parser-wrong-for-model", "--tool-call-parser", says="--tool-call-parser"),
]
USUALLY = Cause(
    summary="The tool parser mangled the call, as some do in streams and with speculative "
    "decoding, or the model misread the tool's schema.",
    fix="send the request again without streaming: if the call is sound then, upgrade vLLM",
)

_GUESSED = OnAnyServer(
    summary="The tool is behind a wrapper, so the model wrote the call without seeing its schema.",
    flag="tools",
    fix="have the client offer this tool directly, or name its arguments in the agent's prompt",
)
_UNPARSED = OnAnyServer(
    summary="The model wrote a call that is not well formed, most often one with a long or "
    "deeply nested argument.",
    flag="tools",
    fix="have the client try again, and give the tool fewer and simpler arguments",
)
# Gemma's string delimiter <|"|> comes through in halves, and other markers whole.
_HALF_DELIMITER = r'<\|["\\]|"\|>(?=[,}]|\Z)|\A<\|(?=\w+(?:\s|\Z))|(?<=\w)<\|\Z'
_PIECE = re.compile(f"{_HALF_DELIMITER}|{markers.CALL.pattern}")
_QUOTE_OR_SPACE = re.compile(r"""["'` ]<?/?\Z""")
_ABOUT_MARKERS = re.compile(
    f"(?i:jinja|chat.template|tokenizer)|{TEMPLATE_CODE.pattern}|{markers.CALL_OPENER.pattern}"
)
_NO_JSON = object()


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        if choice.finish_reason == "malformed_function_call":
            return Finding(
                kind=KIND,
                message="The server could not parse the model's call, and left it out.",
                evidence=evidence_at(finish_message(choice), field="finish_reason", choice=index),
                cause=_UNPARSED,
                layer=Layer.MODEL,
                signature="the server could not parse it",
            )
        for call in finished_calls(choice):
            if problem := _problem(request, call):
                tool = brief(unwrapped(call).name) or "a tool"
                return Finding(
                    kind=KIND,
                    message=f"In a call to {tool}, {problem}.",
                    evidence=evidence_at(call.arguments, field="calls", choice=index),
                    cause=_evident_cause(request, choice, call),
                    signature=f"{tool}: {problem}",
                )
    return _refused(exchange.request) if exchange.request and was_served(exchange) else None


def _evident_cause(request: Request, choice: Choice, call: ToolCall) -> Cause | None:
    """A parser that has read this conversation's earlier calls is not what emptied this one."""
    if call.arguments.strip() not in ("", "{}") or not choice.reasoning:
        return None
    earlier = [each for each in request.messages[-32:] if each.calls]
    is_dropped = len(earlier) >= 2 and not any(each.reasoning for each in earlier)
    return REASONING_DROPPED if is_dropped else None


def _refused(request: Request) -> Finding | None:
    """A wrapper hides the real tool's schema, so only the client's refusal shows a breach."""
    for call, words in refused_calls(request, "bad_arguments"):
        if not _problem(request, call):  # or else it was found a turn ago
            tool = brief(unwrapped(call).name)
            return Finding(
                kind=KIND,
                message=f"The turn before called {tool}, and the client refused the arguments.",
                evidence=evidence_at(words, field="messages"),
                cause=_GUESSED,
                layer=Layer.MODEL,
                signature=f"{tool}: the client refused the arguments",
            )
    return None


def _problem(request: Request, call: ToolCall) -> str | None:
    call = unwrapped(call)
    if not call.name or (request.stream and not call.id):
        return f"the {'id' if call.name else 'name'} is missing"
    tool = tool_named(request, call.name)
    schema = tool and tool.parameters
    if schema is None and request.api is Api.RESPONSES and not call.arguments.startswith("{"):
        return None  # a custom tool takes free text
    arguments = _parsed(call.arguments.strip() or "{}")
    if not isinstance(arguments, dict):
        return f"the arguments are not {'JSON' if arguments is _NO_JSON else 'a JSON object'}"
    if _holds_pieces(request, arguments):
        return "the arguments hold pieces of the model's markers"
    if breach := first_breach(arguments, schema):
        return f"{brief(breach.path) or 'the whole of the arguments'} {breach.problem}"
    return None


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=int)  # which raises: NaN is not JSON
    except (ValueError, RecursionError):
        return _NO_JSON


def _holds_pieces(request: Request, arguments: dict[str, Any]) -> bool:
    """An agent may be writing a template, a test or a search for these very markers."""
    texts = list(_strings(arguments))
    pieces = filter(None, map(_PIECE.search, texts))
    piece = next((piece for piece in pieces if not _is_quoted_or_named(piece)), None)
    if piece is None or any(map(_ABOUT_MARKERS.search, [*texts, recent_question(request)])):
        return False
    return not brought_up(request, re.compile(re.escape(piece[0])))


def _is_quoted_or_named(piece: re.Match[str]) -> bool:
    return bool(_QUOTE_OR_SPACE.search(piece.string, max(0, piece.start() - 5), piece.start()))


def _strings(arguments: Any) -> Iterator[str]:
    waiting = [arguments]
    while waiting:
        match waiting.pop():
            case str(text):
                yield text
            case dict(members):
                waiting += [*members, *members.values()]
            case list(items):
                waiting += items
