"""Every MCP tool, with its arguments and the token that it needs."""

from collections.abc import Iterator

from msgspec import NODEFAULT, inspect, json

from dgxlens.mcp.server import TOOLS
from dgxlens.operations.dispatch import Right
from tools.reference._markdown import page, paragraph, table
from tools.reference._records import sentence, type_name

_OPENING = """
# MCP tools

The admin port serves these tools at `/mcp`, and `dgxlens mcp` serves them on standard input and
output. [An agent on call](../on-call.md) shows how to set one up. Each token may also use the tools
of those above it in the table. A tool that only reads also takes `page`, which chooses a part of a
long answer.
"""
_TOKENS = {Right.WATCH: "watch-token", Right.READ: "read-token", Right.OPERATE: "operator-token"}


def text() -> str:
    named = {right: [name for name in TOOLS if TOOLS[name].needs is right] for right in _TOKENS}
    rows = (
        (f"`{_TOKENS[right]}`", ", ".join(f"[{name}](#{name})" for name in names))
        for right, names in named.items()
    )
    in_order = sorted(TOOLS, key=lambda name: list(_TOKENS).index(TOOLS[name].needs))
    sections = (block for name in in_order for block in _section(name))
    return page(_OPENING, table(("Token", "Tools"), rows), *sections)


def _section(name: str) -> Iterator[str]:
    tool = TOOLS[name]
    also = " A search for `text` needs the `read-token`." if name == "search" else ""
    yield f"## {name}"
    yield paragraph(f"{tool.description} It needs the `{_TOKENS[tool.needs]}`.{also}")
    if fields := [one for one in inspect.type_info(tool.request).fields if one.name != "page"]:
        yield table(("Argument", "Type", "Default", "Meaning"), map(_argument, fields))


def _argument(field: inspect.Field) -> tuple[str, str, str, str]:
    described = (getattr(field.type, "extra_json_schema", None) or {}).get("description", "")
    is_empty = field.default in ("", None, (), NODEFAULT)
    default = "" if is_empty else f"`{json.encode(field.default).decode()}`"
    kind = type_name(field.type).replace("Change", "`{field, value}` or `{field, remove}`")
    return f"`{field.name}`", kind, "Required" if field.required else default, sentence(described)
