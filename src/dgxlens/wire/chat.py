"""`/v1/chat/completions`, and `/v1/completions`, whose replies differ only in `text`."""

from typing import Any

import msgspec
from msgspec import Struct

from dgxlens.records import Message, Tool, ToolCall, Usage
from dgxlens.records.dialogue import Extras
from dgxlens.records.speed import Source, Timing
from dgxlens.wire.documents import (
    Object,
    attachments,
    count,
    error_message,
    json_text,
    mapping,
    mappings,
    parse,
    prose,
    text,
)
from dgxlens.wire.draft import ChoiceDraft, Draft
from dgxlens.wire.limits import Undecodable

DIALOGUE_FIELDS = frozenset(("messages", "prompt", "tools", "functions"))
_LARGEST_TYPED_EVENT = 2**20  # a larger one goes through `parse`, which counts its values


def messages(request: Object) -> list[Message]:
    if "messages" in request:
        return [_message(message) for message in mappings(request["messages"])]
    prompt = request.get("prompt")
    is_batch = isinstance(prompt, list) and not (prompt and isinstance(prompt[0], int))
    prompts: Any = prompt if is_batch else [prompt]
    return [
        Message(role="user", content=each if isinstance(each, str) else _token_ids(each))
        for each in prompts
        if isinstance(each, str | list)
    ]


def _token_ids(prompt: list[Any]) -> str:
    return f"[token ids]\n{json_text(prompt)}"


def tools(request: Object) -> list[Tool]:
    offered = mappings(request.get("tools")) + mappings(request.get("functions"))
    # `/v1/responses` groups tools in namespaces, and a call names the tool alone.
    members = (member for each in offered for member in mappings(each.get("tools")) or [each])
    return [tool(mapping(each.get("function")) or each) for each in members]


def tool(described: Object) -> Tool:
    return Tool(
        name=text(described.get("name")) or text(described.get("type")),
        description=text(described.get("description")),
        parameters=described.get("parameters", described.get("input_schema")),
    )


def read_document(draft: Draft, document: Object) -> None:
    draft.id = text(document.get("id"))
    draft.usage, draft.timing = _usage(document.get("usage")), timing(document.get("metrics"))
    draft.extras = extras(document.get("usage"))
    for index, given in enumerate(mappings(document.get("choices"))):
        choice = draft.choice(index)
        choice.add(_message(mapping(given.get("message")) or {"content": given.get("text")}))
        choice.finish_reason = text(given.get("finish_reason")) or None


def _message(given: Object) -> Message:
    role, content, calls = given.get("role"), given.get("content"), given.get("tool_calls")
    if len(given) == 2 and isinstance(role, str) and isinstance(content, str):  # the usual one
        return Message(role=role, content=content)
    if legacy := given.get("function_call"):
        calls = [*mappings(calls), {"function": legacy}]
    return Message(
        role=text(role),
        content=prose(content) or text(given.get("refusal")),
        reasoning=text(given.get("reasoning") or given.get("reasoning_content")),
        calls=tuple(_call(call) for call in mappings(calls)) if calls else (),
        call_id=text(given.get("tool_call_id")),
        name=text(given.get("name")),
        attachments=attachments(content),
    )


def _call(given: Object) -> ToolCall:
    function = mapping(given.get("function"))
    return ToolCall(
        id=text(given.get("id")),
        name=text(function.get("name")),
        arguments=json_text(function.get("arguments")),
    )


def _usage(given: Any) -> Usage | None:
    if not isinstance(given, dict):
        return None
    return Usage(
        prompt=count(given.get("prompt_tokens")),
        cached=count(mapping(given.get("prompt_tokens_details")).get("cached_tokens")),
        completion=count(given.get("completion_tokens")),
        reasoning=count(mapping(given.get("completion_tokens_details")).get("reasoning_tokens")),
    )


def extras(usage: Any) -> Extras | None:
    given = mapping(usage)
    details = mapping(given.get("prompt_tokens_details") or given.get("input_tokens_details"))
    found = Extras(
        cache_writes=count(details.get("cache_write_tokens")) or 0,
        audio_in=count(details.get("audio_tokens")) or 0,
        audio_out=count(mapping(given.get("completion_tokens_details")).get("audio_tokens")) or 0,
    )
    return found if found != Extras() else None


def timing(metrics: Any) -> Timing | None:
    """What `--enable-per-request-metrics` adds. Its first token counts from the queue's end."""
    names = "queue_time_ms", "time_to_first_token_ms", "generation_time_ms"
    queue, prefill, decode = (mapping(metrics).get(name) for name in names)
    times: list[Any] = [queue or 0, prefill, decode or 0]
    if not all(type(ms) in (int, float) and 0 <= ms < 10**9 for ms in times):
        return None
    return Timing(queue_ms=times[0], prefill_ms=times[1], decode_ms=times[2], source=Source.SERVER)


# Nearly every event that the recorder sees is one of these, so they are decoded into types, which
# skips the fields that nobody reads.
class _Delta(Struct, gc=False):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: Any = None
    function_call: Any = None


class _ChunkChoice(Struct, gc=False):
    index: int | None = 0
    delta: _Delta | None = None
    text: str | None = None
    finish_reason: str | None = None


class _Chunk(Struct, gc=False):
    id: Any = None
    choices: list[_ChunkChoice] | None = None
    usage: Any = None
    metrics: Any = None
    error: Any = None


_decode_chunk = msgspec.json.Decoder(_Chunk).decode


def read_event(draft: Draft, data: bytes) -> None:
    chunk = _chunk(data)
    if not draft.id:
        draft.id = text(chunk.id)
    if chunk.usage:
        draft.usage, draft.extras = _usage(chunk.usage), extras(chunk.usage)
    if chunk.metrics:
        draft.timing = timing(chunk.metrics)
    if chunk.error or chunk.choices is None:
        draft.error = error_message(parse(data)) or draft.error
    for given in chunk.choices or ():
        choice = draft.choice(given.index or 0)
        if delta := given.delta:
            if content := delta.content or delta.refusal:
                choice.content.append(content)
            if reasoning := delta.reasoning or delta.reasoning_content:
                choice.reasoning.append(reasoning)
            if delta.tool_calls:
                _extend_calls(choice, mappings(delta.tool_calls))
            elif delta.function_call:
                _extend_calls(choice, [{"function": delta.function_call}])
        elif given.text:
            choice.content.append(given.text)
        if given.finish_reason:
            choice.finish_reason = given.finish_reason


def _chunk(data: bytes) -> _Chunk:
    if len(data) <= _LARGEST_TYPED_EVENT:
        try:
            return _decode_chunk(data)
        except (ValueError, RecursionError):
            pass
    try:
        return msgspec.convert(parse(data), _Chunk)
    except msgspec.ValidationError:
        raise Undecodable("it is not a chunk") from None


def _extend_calls(choice: ChoiceDraft, pieces: list[Object]) -> None:
    for given in pieces:
        piece = _call(given)
        index = count(given.get("index"))
        if index is None:  # some gateways send none, and open each call with its id
            latest = next(reversed(choice.calls), 0)
            opens = bool(choice.calls) and piece.id not in ("", choice.calls[latest].id)
            index = latest + opens
        call = choice.call(index)
        call.id = call.id or piece.id
        if piece.name != call.name:  # a name may come in pieces, or again with every piece
            call.name += piece.name
        call.arguments.append(piece.arguments)
