"""Take credentials out of what is to be published or kept. It knows names and shapes, no more."""

import re
from collections.abc import Sequence
from typing import Any

from dgxlens.wire.documents import Object

HIDDEN = "REDACTED"

_NAME = r"(?:api[-_]?keys?|(?<![a-z])(?:token|secret|password|authorization|credentials?))"
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"\b(?:sk-|hf_|nvapi-|gh[pousr]_|xox[abp]-|eyJ)[\w.-]{16,}|\bAKIA[A-Z0-9]{16}\b"
    r"|(?<=Bearer )[\w.~+/=-]{16,}|(?<=://)[^/\s:@]{1,200}:[^/\s@]{1,200}(?=@)"
)
_ASSIGNED = re.compile(
    rf"(--[\w-]{{0,20}}{_NAME} +[\"']?|{_NAME}[\"']? ?[=:] ?[\"']?)(?!Bearer )[\w.~+/=-]{{8,}}",
    re.IGNORECASE,
)
_SCHEMAS = ("tools", "functions", "response_format", "text", "structured_outputs")
_SHORTEST_KEY = 8  # shorter ones, such as "EMPTY", are also words


def public_text(text: str) -> str:
    return _ASSIGNED.sub(rf"\1{HIDDEN}", _SECRET_SHAPE.sub(HIDDEN, text))


def public_arguments(arguments: Sequence[str]) -> list[str]:
    """`vllm serve`'s arguments, without the values of --api-key and its like."""
    public, hides = [], False
    for word in arguments:
        flag, equals, _ = word.partition("=")
        if word.startswith("--"):
            hides = bool(_SECRET_NAME.search(flag))
            word = f"{flag}={HIDDEN}" if hides and equals else word
        elif hides:
            word = HIDDEN
        public.append(public_text(word))
    return public


def without_credentials(document: Object, key: str | None = None) -> Object:
    """`key` is the one in use, which may have any shape."""

    def cleaned(value: Any, name: str, in_a_schema: bool) -> Any:
        if isinstance(value, dict):
            return {
                field: cleaned(each, field, in_a_schema or field in _SCHEMAS)
                for field, each in value.items()
            }
        if isinstance(value, list):
            return [cleaned(each, name, in_a_schema) for each in value]
        if not isinstance(value, str):
            return value
        if not in_a_schema and _SECRET_NAME.search(name):
            return HIDDEN
        return public_text(
            value.replace(key, HIDDEN) if key and len(key) >= _SHORTEST_KEY else value
        )

    clean: Object = cleaned(document, "", in_a_schema=False)
    return clean
