"""What was said, as the GenAI conventions spell it. Nothing else in a span quotes a body."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice

from dgxlens.known_clients.context import latest_first
from dgxlens.known_clients.wrappers import unwrapped, unwrapped_result
from dgxlens.records import Choice, Exchange, Finding, Message, Tool, ToolCall

LONGEST_TEXT = 32_000  # characters
LONGEST_LIST = 256_000  # of messages or of tools, in characters of JSON
_FINISH_REASONS = {"tool_calls": "tool_call", None: "error"}

Document = dict[str, object]


def of_exchange(exchange: Exchange) -> Document:
    attributes: Document = {}
    if request := exchange.request:
        messages = _within_limit(map(_message, reversed(request.messages)))[::-1]
        attributes |= {
            "gen_ai.input.messages": _as_list(messages),
            "dgxlens.messages_left_out": len(request.messages) - len(messages) or None,
            "gen_ai.tool.definitions": _as_list(_within_limit(map(_tool, request.tools))),
            "input.value": _gist(list(islice(latest_first(request), 1))),
        }
    if reply := exchange.reply:
        attributes |= {
            "gen_ai.output.messages": _as_list(_within_limit(map(_choice, reply.choices))),
            "dgxlens.error": reply.error and shortened(reply.error),
            "output.value": _gist(reply.choices[:1]),
            "output.mime_type": "text/plain",
        }
    return attributes


def of_tool(made: ToolCall, result: Message) -> Document:
    call = unwrapped(made)
    return {
        "gen_ai.tool.call.id": shortened(call.id),
        "gen_ai.tool.call.arguments": shortened(call.arguments),
        "gen_ai.tool.call.result": shortened(unwrapped_result(result.content)),
        "input.value": shortened(call.arguments),
    }


def of_finding(finding: Finding) -> Document:
    cause = finding.cause
    return {
        "dgxlens.finding.message": shortened(finding.message),
        "dgxlens.finding.evidence": finding.evidence and shortened(finding.evidence.text),
        "dgxlens.finding.cause": cause and shortened(cause.summary),
        "dgxlens.finding.fix": cause and cause.fix and shortened(cause.fix),
    }


def shortened(text: str) -> str:
    cut = len(text) - LONGEST_TEXT
    return f"{text[:LONGEST_TEXT]}[{cut:,} more characters]" if cut > 0 else text


def _message(message: Message) -> Document:
    if message.role != "tool":
        return {"role": shortened(message.role), "parts": _parts(message)}
    answer = {"id": shortened(message.call_id), "response": shortened(message.content)}
    return {"role": "tool", "parts": [{"type": "tool_call_response", **answer}]}


def _choice(choice: Choice) -> Document:
    reason = _FINISH_REASONS.get(choice.finish_reason) or shortened(choice.finish_reason or "")
    return {"role": "assistant", "parts": _parts(choice), "finish_reason": reason}


def _parts(said: Message | Choice) -> list[Document]:
    texts = {"reasoning": said.reasoning, "text": said.content}
    parts: list[Document] = [
        {"type": kind, "content": shortened(text)} for kind, text in texts.items() if text
    ]
    return [*parts, *map(_call, said.calls)]


def _call(call: ToolCall) -> Document:
    """The arguments stay as the model wrote them, which may be the very fault."""
    fields = {"id": call.id, "name": call.name, "arguments": call.arguments}
    return {"type": "tool_call", **{name: shortened(text) for name, text in fields.items()}}


def _tool(tool: Tool) -> Document:
    described = {"description": shortened(tool.description), "parameters": tool.parameters}
    return {"type": "function", "name": shortened(tool.name), **described}


def _gist(said: Sequence[Message | Choice]) -> str:
    """For OpenInference's `input.value` and `output.value`, which Phoenix shows in its lists."""
    lines = [each.content for each in said]
    lines += [f"{call.name}({call.arguments})" for each in said for call in each.calls]
    return shortened("\n".join(filter(None, lines)))


def _within_limit(documents: Iterable[Document]) -> list[str]:
    kept, room = [], LONGEST_LIST
    for document in documents:
        text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
        if (room := room - len(text)) < 0:
            break
        kept.append(text)
    return kept


def _as_list(documents: list[str]) -> str:
    return f"[{','.join(documents)}]" if documents else ""
