"""One thing wrong on the wire."""

from msgspec import Struct


class Evidence(Struct, frozen=True, kw_only=True):
    """The text that gives a fault away, and its place."""

    text: str
    field: str = "content"  # content, reasoning, calls, or a field of the request
    offset: int = 0  # characters into that field, its chunks joined
    choice: int = 0


class Cause(Struct, frozen=True, kw_only=True):
    """The likely cause: a guess from the deployment and the request, not a proof."""

    summary: str
    flag: str | None = None  # the server flag or request field to blame
    rule: str | None = None  # the lint rule that would have stopped it
    fix: str | None = None


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    message: str = ""
    evidence: Evidence | None = None
    cause: Cause | None = None
