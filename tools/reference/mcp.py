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
output. [An agent on call](../on-call.md) shows how to set one up. An agent is shown only the tools
that its token may use, and each token may also use those of the tokens above it in the table.

No tool takes a URL or a path, and none erases, mutes, deploys or closes an incident without proof.
The [action log](api.md#the-action-log) has each action and each refusal under the token's name.

A long answer comes in pages of under 2,000 tokens, which the argument `page` chooses from. Text
from the log stands between two marks that call it untrusted, and the marks are new in each answer.
A model may be misled all the same, and one that reads prompts and also has a shell or a browser can
carry them elsewhere.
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
