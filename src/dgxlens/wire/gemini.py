"""Gemini's own API: `models/MODEL:generateContent` and `:streamGenerateContent`.

The path names the model and asks for the stream. Each event is a whole reply's next parts.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import Any

from dgxlens.records import Attachment, Message, Tool, ToolCall, Usage
from dgxlens.records.dialogue import Extras
from dgxlens.wire import sse
from dgxlens.wire.documents import (
    Object,
    attachment,
    count,
    error_message,
    json_text,
    mapping,
    mappings,
    most_values,
    parse,
    text,
)
from dgxlens.wire.draft import ChoiceDraft, Draft
from dgxlens.wire.limits import MAX_JSON_VALUES, Undecodable

DIALOGUE_FIELDS = frozenset(("systemInstruction", "system_instruction", "contents", "tools"))
STREAM_ROUTE = ":streamGenerateContent"
ARRAY_START = re.compile(rb"\s*\[")

# Any other keeps its own name, in lower case.
_FINISH_REASONS = {"MAX_TOKENS": "length", "CONTINUATION": "length"} | dict.fromkeys(
    ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    "content_filter",
)
_ABOUT_A_PART = re.compile(r"thought|(?:\w+_?[Mm]etadata|media_?[Rr]esolution)\Z")
_PLAIN_RESULTS = ("output", "result", "content", "error")
_BETWEEN_EVENTS = re.compile(r"\s*[\[,]\s*")


def model_in(path: str) -> str:
    return path.rpartition(":")[0].rpartition("/")[2]


def messages(request: Object) -> list[Message]:
    """Results, which this API puts inside a user's message, become messages of their own."""
    instruction = _field(request, "systemInstruction")
    system = text(instruction) or _message("system", _parts(instruction)).content
    found = [Message(role="system", content=system)] if system else []
    for role, parts in _turns(_one_or_many(request.get("contents"))):
        answers = (_field(part, "functionResponse") for part in parts)
        results = [_result(answer) for answer in answers if isinstance(answer, dict)]
        rest = _message(role, parts)
        found += [*results, rest] if rest.content or not results else results
    return found


def tools(request: Object) -> list[Tool]:
    """One that the server runs, such as `googleSearch`, has only its name."""
    found: list[Tool] = []
    for group in _one_or_many(request.get("tools")):
        found += map(_tool, _one_or_many(_field(group, "functionDeclarations")))
        found += (Tool(name=name) for name in group if not name.startswith("function"))
    return found


def read_document(draft: Draft, document: Object) -> None:
    draft.id = text(document.get("responseId")) or draft.id
    for place, given in enumerate(mappings(document.get("candidates"))):
        _extend(draft.choice(count(given.get("index")) or place), given)
    if blocked := text(mapping(document.get("promptFeedback")).get("blockReason")):
        _finish(draft.choice(), "content_filter", f"The prompt was blocked: {blocked}")
    draft.ended = bool(draft.choices) and all(c.finish_reason for c in draft.choices.values())
    if usage := mapping(document.get("usageMetadata")):
        draft.usage = _usage(usage, draft.ended) or draft.usage
        draft.extras = _extras(usage) or draft.extras


def read_event(draft: Draft, data: bytes) -> None:
    event = parse(data)
    draft.error = error_message(event) or draft.error
    read_document(draft, event)


def events(stream: bytes) -> Iterator[tuple[bytes, int]]:
    """As `sse.events`. Without `alt=sse`, the stream is one JSON array that arrives by and by."""
    if ARRAY_START.match(stream):
        yield from _elements(stream)
        return
    end = 0
    for data, end in sse.events(stream):
        yield data, end
    if (rest := stream[end:].strip()).startswith(b"{"):  # an error in mid-stream comes bare
        yield rest, len(stream)


def _elements(array: bytes) -> Iterator[tuple[bytes, int]]:
    if most_values(array) > MAX_JSON_VALUES:
        raise Undecodable(f"its JSON has more than {MAX_JSON_VALUES:,} values")
    source, end = array.decode("latin-1"), 0  # which keeps the offsets
    with suppress(ValueError, RecursionError):  # where it was cut short
        while between := _BETWEEN_EVENTS.match(source, end):
            _, end = json.JSONDecoder().raw_decode(source, between.end())
            yield array[between.end() : end], end


def _field(given: Object, name: str) -> Any:
    """The server takes a request's fields in either spelling, and its SDKs mix them."""
    return given[name] if name in given else given.get(_snake_case(name))


@cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def _one_or_many(given: Any) -> list[Object]:
    return [given] if isinstance(given, dict) else mappings(given)


def _parts(content: Any) -> list[Object]:
    return _one_or_many(mapping(content).get("parts"))


def _turns(contents: list[Object]) -> Iterator[tuple[str, list[Object]]]:
    """An SDK's chat keeps each event of a streamed reply as a message, so those are joined."""
    for is_reply, run in groupby(contents, lambda given: given.get("role") == "model"):
        if is_reply:
            yield "assistant", [part for given in run for part in _parts(given)]
        else:
            yield from (("user", _parts(given)) for given in run)


def _message(role: str, parts: list[Object]) -> Message:
    said: list[str] = []
    thoughts: list[str] = []
    calls, attached = [], []
    for part in parts:
        if isinstance(words := part.get("text"), str):
            (thoughts if part.get("thought") else said).append(words)
        elif isinstance(call := _field(part, "functionCall"), dict):
            calls.append(_call(call))
        elif _field(part, "functionResponse") is None and (other := _attachment(part)):
            said.append(f"[{other.kind}]")
            attached.append(other)
    joiner = "" if role == "assistant" else "\n"  # a reply's parts are cut in mid-sentence
    return Message(
        role=role,
        content=joiner.join(said),
        reasoning=joiner.join(thoughts),
        calls=tuple(calls),
        attachments=tuple(attached),
    )


def _attachment(part: Object) -> Attachment | None:
    kind = next((name for name in part if not _ABOUT_A_PART.match(name)), None)
    return attachment({"type": kind, kind: part[kind]}) if kind else None


def _call(given: Object) -> ToolCall:
    """Without an id, it is the name that leads from a result to its call."""
    name, arguments = text(given.get("name")), json_text(given.get("args")) or "{}"
    return ToolCall(id=text(given.get("id")) or name, name=name, arguments=arguments)


def _result(given: Object) -> Message:
    name, response = text(given.get("name")), given.get("response")
    fields = mapping(response)
    if len(fields) == 1 and next(iter(fields)) in _PLAIN_RESULTS:
        [response] = fields.values()
    return Message(
        role="tool",
        content=json_text(response),
        call_id=text(given.get("id")) or name,
        name=name,
        is_error=bool(fields.get("error")),
        attachments=tuple(filter(None, map(_attachment, _parts(given)))),
    )


def _tool(declared: Object) -> Tool:
    schema = _field(declared, "parametersJsonSchema") or declared.get("parameters")
    name, description = text(declared.get("name")), text(declared.get("description"))
    return Tool(name=name, description=description, parameters=schema)


def _extend(choice: ChoiceDraft, candidate: Object) -> None:
    more = _message("assistant", _parts(candidate.get("content")))
    choice.content += filter(None, [more.content])
    choice.reasoning += filter(None, [more.reasoning])
    for each in more.attachments:
        choice.attach(len(choice.attachments), each)
    for call in more.calls:
        made = choice.call(len(choice.calls))
        made.id, made.name, made.arguments = call.id, call.name, [call.arguments]
    if reason := text(candidate.get("finishReason")):
        usual = _FINISH_REASONS.get(reason.removeprefix("IMAGE_"), reason.lower())
        _finish(choice, usual, "" if reason == "STOP" else text(candidate.get("finishMessage")))
    if choice.calls and choice.finish_reason == "stop":
        choice.finish_reason = "tool_calls"


def _finish(choice: ChoiceDraft, reason: str, why: str) -> None:
    choice.finish_reason = reason
    if why:
        choice.attach(len(choice.attachments), Attachment(kind="finishMessage", text=why))


def _usage(given: Object, is_final: bool) -> Usage | None:
    """A count of none is left out. Thoughts, and what the server's tools read, count apart."""
    if (prompt := count(given.get("promptTokenCount"))) is None:
        return None
    thoughts, written = (count(given.get(f"{of}TokenCount")) for of in ("thoughts", "candidates"))
    return Usage(
        prompt=prompt + (count(given.get("toolUsePromptTokenCount")) or 0),
        cached=count(given.get("cachedContentTokenCount")) or 0,
        completion=(written or 0) + (thoughts or 0) if is_final or written else None,
        reasoning=thoughts,
    )


def _extras(given: Object) -> Extras | None:
    def tokens(of: str, modality: str) -> int:
        parts = mappings(given.get(f"{of}TokensDetails"))
        return sum(
            count(it.get("tokenCount")) or 0 for it in parts if it.get("modality") == modality
        )

    found = Extras(
        audio_in=tokens("prompt", "AUDIO"),
        audio_out=tokens("candidates", "AUDIO"),
        images_out=tokens("candidates", "IMAGE"),
    )
    return found if found != Extras() else None
