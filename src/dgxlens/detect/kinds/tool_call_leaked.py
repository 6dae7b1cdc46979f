"""A tool call reached the client as text, with or without its markers, so the tool never ran.

Unquoted text in the shape of a call is a leak when it shows two of three signs: it names a tool
that the request offered, it opens or ends the reply, and nobody in the conversation brought such
text up. So a harness can ask for calls as text, but a leak that an agent has saved to its memory
does not hide the next one. A reply that is nothing but one call to an offered tool counts even in a
code fence, unless the request asked for JSON or an example.

An explanation of the format does not count. Nor does a call that the user's message dictates word
for word, or one that is drafted in the reasoning and then made. A leak in the middle of a sentence,
or in a code block amid other text, is missed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain

import msgspec

from dgxlens.detect import markers
from dgxlens.detect.cause import OnAnyServer, Suspect, flags_are_known, unconfirmed
from dgxlens.detect.quoting import Quotes, brought_up, is_inside_a_sentence
from dgxlens.detect.replies import demanded_format, evidence_at, parsed_choices, recent_question
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Request

KIND = "tool-call-leaked"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("parser-wrong-for-model", "--tool-call-parser", says="--tool-call-parser"),
    Suspect("tool-calls-gated-on-reasoning", "--reasoning-parser", streamed=True),
    Suspect("auto-tool-choice-missing", "--enable-auto-tool-choice"),
    Suspect("tool-parser-missing", "--tool-call-parser"),
    Suspect("stream-interval-breaks-calls", "--stream-interval", streamed=True),
]
USUALLY = Cause(
    summary="The tool parser did not read the call. It is missing or not the model's, or it waits "
    "for the end of a thought: some vLLM releases do, with --reasoning-parser and thinking off.",
    fix="run `dgxlens lint` on the server's config",
)

_LONGEST_QUESTION = 2000  # a longer message may carry memories, and old leaks in them
_HEAD = 200  # a call names its tool within so many characters of its marker
_CALL_SYNTAX = re.compile(
    r"""
      [\s\[]*+ \{ \s*+ ["']                                    # {"name": ...
    | [\s\[]*+ [\w.:-]++ [({]                                  # call:NAME{   [NAME(
    | [\n":]? [^\W\d] [\w.:-]*+ (?: "?> | \[ | \s*+< | \Z )    # NAME>   NAME<arg_key>
    | invoke [ ] name=
    """,
    re.VERBOSE,
)
_CALL_END = re.compile(rf"{markers.CALL.pattern}|</[^\s<>]{{1,40}}>|[}}\]]")
_FRAMED = re.compile(r"(?s)(?:```\w*|<[\w-]{1,30}>)\s*+(?P<call>[\[{].*)(?:```|</[\w-]{1,30}>)")
_ASKS_TO_SEE = re.compile(r"(?i)\b(?:json|example|format|look like|(?:not|n't) (?:call|run))\b")
_SENTENCE_ENDS = (".", "!", "?", "\N{IDEOGRAPHIC FULL STOP}")
_NAME = re.compile(r"(?<![\w -])[\w-]+(?:\.[\w-]+)*")

_FORBIDDEN_BY_REQUEST = OnAnyServer(
    summary='The request offers tools with tool_choice "none". The model sees them and can still '
    "write a call, which the server then does not parse.",
    flag="tool_choice",
    fix='leave the tools out of the request, or send tool_choice "auto"',
)
_GEMMAS_OPENER = "<|tool_call>"
_GATED = Cause(
    summary="Gemma 4 streams its calls as text on vLLM 0.19.0 and 0.22.0 to 0.23.0, when there is "
    "a reasoning parser and thinking is off.",
    flag="--reasoning-parser",
    rule="tool-calls-gated-on-reasoning",
    fix="run `dgxlens lint` on the server's config; upgrade vLLM, or remove --reasoning-parser",
)


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        for field, text in (("content", choice.content), ("reasoning", choice.reasoning)):
            # A model may draft in its reasoning the very call that it then makes.
            drafts = {call.name for call in choice.calls} if field == "reasoning" else set()
            leak = _first_leak(request, text, drafts, choice.finish_reason)
            if leak := leak or (_framed_call(request, choice) if field == "content" else None):
                offset, tool = leak
                call = f"A call to {tool}" if tool else "A tool call"
                form = _form(text, offset)
                return Finding(
                    kind=KIND,
                    message=f"{call} reached the client as text in the {field}.",
                    evidence=evidence_at(text, offset, field=field, choice=index),
                    cause=_evident_cause(exchange, request, choice, form),
                    signature=f"{form} in the {field}",
                )
    return None


def _evident_cause(exchange: Exchange, request: Request, choice: Choice, form: str) -> Cause | None:
    if request.tools and request.settings.get("tool_choice") == "none":
        return _FORBIDDEN_BY_REQUEST
    looks_gated = (
        form == _GEMMAS_OPENER and request.stream and request.tools and not choice.reasoning
    )
    return unconfirmed(_GATED) if looks_gated and not flags_are_known(exchange) else None


def _form(text: str, offset: int) -> str:
    marker = markers.CALL.search(text, offset, offset + _HEAD)
    return marker[0] if marker and marker.start() <= offset + 1 else "no markers"


def _first_leak(
    request: Request, text: str, drafts: set[str], finish_reason: str | None
) -> tuple[int, str] | None:
    """Where a leaked call begins, and its tool's name if the request offered that."""
    offered = {tool.name for tool in request.tools}
    quotes = Quotes(text)
    first_word = len(text) - len(text.lstrip())
    ends_like_a_call = text.rstrip().endswith(("}", "]", ">"))
    unprompted = cache(lambda: not brought_up(request, markers.CALL, *markers.STRIPPED_CALLS))
    last_end = cache(lambda: max((end.end() for end in _CALL_END.finditer(text)), default=0))
    ends_like_prose = text.rstrip().endswith(_SENTENCE_ENDS)
    ends_by_itself = ends_like_a_call and finish_reason in ("stop", "tool_calls")
    for offset, tool in chain(_marked_calls(text, offered), _stripped_calls(text, offered)):
        if tool in drafts or (drafts and not tool):
            continue
        if offset in quotes:
            # A model closes its examples. It leaves a quotation open when it turns to a call.
            breaks_out = tool and ends_by_itself and quotes.is_left_open(offset)
            is_marked = markers.CALL.match(text, offset) or markers.CALL.match(text, offset + 1)
            if breaks_out and is_marked and unprompted():
                return offset, tool
            continue
        if ends_like_prose and is_inside_a_sentence(text, offset, last_end()):
            return None
        opens = offset <= first_word
        stands_apart = opens or ends_like_a_call
        if (tool and stands_apart) or ((tool or stands_apart) and unprompted()):
            is_an_answer = _answers(recent_question(request), text, opens and ends_like_a_call)
            return None if is_an_answer else (offset, tool)
    return None


def _framed_call(request: Request, choice: Choice) -> tuple[int, str] | None:
    """All of the reply is one call to an offered tool, in a code fence or in tags of its own."""
    framed = request.tools and not choice.calls and _FRAMED.fullmatch(choice.content.strip())
    if not framed or demanded_format(request) is not None:
        return None
    with suppress(ValueError, RecursionError):
        given = msgspec.json.decode(framed["call"])
        match given[0] if given and isinstance(given, list) else given:
            case {"name": name, "arguments": _} | {"name": name, "parameters": _}:
                is_offered = any(tool.name == name for tool in request.tools)
                if is_offered and not _ASKS_TO_SEE.search(recent_question(request)[-_HEAD:]):
                    return choice.content.index(framed[0]), name
    return None


def _answers(question: str, text: str, is_only_a_call: bool) -> bool:
    """Whether the user has just asked about such text, and gets it back or explained."""
    if is_only_a_call:
        return text.strip() in question
    return bool(markers.CALL.search(question)) and len(question) <= _LONGEST_QUESTION


def _marked_calls(text: str, offered: set[str]) -> Iterator[tuple[int, str]]:
    start = end = -1
    for marker in markers.CALL.finditer(text):
        # Several markers in a row open one call. Some are a tag's name, without its "<".
        if end < 0 or text[end : marker.start()].strip():
            start = marker.start() - text.endswith("<", 0, marker.start())
        end = marker.end()
        if _CALL_SYNTAX.match(text, end, end + _HEAD):
            yield start, _offered_name(text[end : end + _HEAD], offered)


def _offered_name(head: str, offered: set[str]) -> str:
    names = (name.removeprefix("functions.") for name in _NAME.findall(head))
    return next((name for name in names if name in offered), "")


def _stripped_calls(text: str, offered: set[str]) -> Iterator[tuple[int, str]]:
    """With no marker left, only an offered name tells a call from other text."""
    for pattern in markers.STRIPPED_CALLS if offered else ():
        for call in pattern.finditer(text):
            if call["name"] in offered:
                yield call.start(), call["name"]
