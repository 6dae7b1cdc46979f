"""What was said, in one shape for chat, completions, responses, messages and Gemini."""

from contextlib import suppress
from enum import StrEnum
from typing import Any

from msgspec import Struct, json

from dgxlens.records.speed import Timing


class Api(StrEnum):
    CHAT = "chat"
    COMPLETIONS = "completions"
    RESPONSES = "responses"
    MESSAGES = "messages"
    GEMINI = "gemini"


class ToolCall(Struct, frozen=True, kw_only=True):
    id: str = ""
    name: str = ""
    arguments: str = ""  # as the model wrote them, so perhaps not JSON

    def tidied(self, *, sort: bool = False) -> str:
        """The arguments, without the spacing and escapes that a client may change."""
        with suppress(ValueError, RecursionError):
            parsed = json.decode(self.arguments)
            return json.encode(parsed, order="sorted" if sort else None).decode()
        return self.arguments


class Tool(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    parameters: Any = None  # a JSON schema


class Attachment(Struct, frozen=True, kw_only=True):
    """What is neither text, thought nor call: an image, a document, a tool that the server ran."""

    kind: str  # its type, as the API has it
    text: str = ""  # a document's words, or else its JSON; nothing for an image's or a file's bytes
    checksum: str = ""  # in a request, to tell one image from another


class Message(Struct, frozen=True, kw_only=True):
    role: str  # `system`, `developer`, `user`, `assistant` or `tool`
    content: str = ""  # a part that is not text stands as its type in brackets: [image_url]
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    name: str = ""  # of its author, or of the function that it answers
    is_error: bool = False  # a result that its client says is a failure
    attachments: tuple[Attachment, ...] = ()


class Request(Struct, frozen=True, kw_only=True):
    api: Api = Api.CHAT
    model: str = ""
    stream: bool = False
    messages: tuple[Message, ...] = ()  # a completion's prompt is one user message
    tools: tuple[Tool, ...] = ()
    settings: dict[str, Any] = {}  # every other top-level field, as sent


class Choice(Struct, frozen=True, kw_only=True):
    content: str = ""
    reasoning: str = ""  # from `reasoning`, `reasoning_content` or a thinking block
    calls: tuple[ToolCall, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    finish_reason: str | None = None  # in chat's words for every API: stop, length, tool_calls


class Usage(Struct, frozen=True, kw_only=True):
    """Token counts. None means that the server did not say."""

    prompt: int | None = None
    cached: int | None = None  # part of prompt
    completion: int | None = None
    reasoning: int | None = None  # part of completion
    estimated: bool = False  # ours, for an exchange whose reply has no counts


class Extras(Struct, frozen=True, kw_only=True):
    """What else a provider counts, as it has a price of its own."""

    cache_writes: int = 0  # tokens, a part of the prompt's
    cache_writes_1h: int = 0  # those of them that are kept for an hour
    searches: int = 0  # of the web, by the server
    audio_in: int = 0  # tokens, a part of the prompt's
    audio_out: int = 0  # these two are parts of the completion's
    images_out: int = 0


class Reply(Struct, frozen=True, kw_only=True):
    id: str = ""
    streamed: bool = False
    cut_short: bool = False  # a stream without its last event
    choices: tuple[Choice, ...] = ()  # one, unless the request asked for more
    usage: Usage | None = None
    extras: Extras | None = None
    timing: Timing | None = None  # as the server gave it
    error: str | None = None  # the message of an error body or an error event
    unreadable_events: int = 0
