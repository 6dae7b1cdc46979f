"""The part of a chat completion request that the simulator models."""

from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from dgxlens.errors import UserError
from dgxlens.sim import NotModelled


class Function(Struct):
    name: str
    arguments: str = "{}"


class ToolCall(Struct):
    function: Function


class Part(Struct):
    type: Literal["text"]
    text: str


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    reasoning: str | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class Parameters(Struct):
    properties: dict[str, Any] = field(default_factory=dict)


class Declaration(Struct):
    name: str
    parameters: Parameters = field(default_factory=Parameters)


class Tool(Struct):
    function: Declaration


class TemplateKwargs(Struct, forbid_unknown_fields=True):
    enable_thinking: bool | None = None


class StreamOptions(Struct, forbid_unknown_fields=True):
    include_usage: bool = False


class Schema(Struct):
    schema: Parameters = field(default_factory=Parameters)


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: Schema = field(default_factory=Schema)


class ChatRequest(Struct, forbid_unknown_fields=True):
    messages: list[Message]
    model: str | None = None
    tools: list[Tool] = field(default_factory=list)
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    response_format: ResponseFormat | None = None
    chat_template_kwargs: TemplateKwargs = field(default_factory=TemplateKwargs)
    skip_special_tokens: bool = True
    stream: bool = False
    stream_options: StreamOptions = field(default_factory=StreamOptions)
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    reasoning_effort: Literal["none", "low", "medium", "high"] | None = None

    # These change nothing in a scripted reply.
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repetition_penalty: float | None = None
    seed: int | None = None
    n: Literal[1] = 1

    # vLLM ignores these.
    user: Any = None
    store: Any = None
    metadata: Any = None
    prompt_cache_key: Any = None
    enable_thinking: Any = None


def request_from(body: bytes) -> ChatRequest:
    try:
        return msgspec.json.decode(body, type=ChatRequest)
    except msgspec.ValidationError as error:
        raise NotModelled(f"this request is not modelled: {error}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"the body is not JSON: {error}") from None
