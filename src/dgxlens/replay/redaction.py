"""Take credentials out of what is to be published or kept. It knows names and shapes, no more."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from dgxlens.wire.documents import Object

HIDDEN = "REDACTED"

_NAME = r"(?:api[-_]?keys?|(?<![a-z])(?:token|secret|password|authorization|credentials?))"
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"\b(?:sk-|hf_|nvapi-|gh[pousr]_|xox[abp]-)[\w.-]{16,}|\bAKIA[A-Z0-9]{16}\b"
    r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w.-]{8,}"  # base64 has eyJ too, but no dot
    r"|(?<=Bearer )[\w.~+/=-]{16,}|(?<=://)[^/\s:@]{1,200}:[^/\s@]{1,200}(?=@)"
)
_ASSIGNED = re.compile(
    rf"(--[\w-]{{0,20}}{_NAME} +[\"']?|{_NAME}[\"']? ?[=:] ?[\"']?)(?!Bearer )([\w.~+/=-]{{8,}}+)",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"[A-Za-z_.]+")
_PICTURE = re.compile(r"(?:data:[\w/+.;=-]{1,100},)?[A-Za-z0-9+/]{1000,}+={0,2}")
_SCHEMAS = ("tools", "functions", "response_format", "text", "structured_outputs")
_SHORTEST_KEY = 8  # shorter ones, such as "EMPTY", are also words


def public_text(text: str) -> str:
    if _PICTURE.fullmatch(text):
        return text
    return _ASSIGNED.sub(_without_its_value, _SECRET_SHAPE.sub(HIDDEN, text))


def _without_its_value(found: re.Match[str]) -> str:
    """Code stays: `token = get_token()`, `token = self.token`, `f(token=my_token)`."""
    name, value, following = found[1], found[2], found.string[found.end() : found.end() + 1]
    is_variable = _IDENTIFIER.fullmatch(value) and (name.endswith(" = ") or following in (",", ")"))
    is_code = not name.endswith(("'", '"')) and (is_variable or following in ("(", "["))
    return found[0] if is_code else name + HIDDEN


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


def redactions(sent: Any, public: Any, field: str = "") -> Iterator[str]:
    """Each field that `without_credentials` changed, and how often: `messages.2.content (3)`."""
    if isinstance(sent, dict | list):
        for name in sent if isinstance(sent, dict) else range(len(sent)):
            yield from redactions(sent[name], public[name], f"{field}.{name}")
    elif isinstance(sent, str) and sent != public:
        count = public.count(HIDDEN) - sent.count(HIDDEN)
        yield json.dumps(field[1:])[1:-1] + f" ({count})" * (count > 1)
