"""A Helm or Jinja template, cut down to what it surely holds.

A plain value or condition from the chart's values.yaml is put in. Any other value is unknown, and
any other block is left out, so a server that comes of this may have more flags.
"""

import re
from pathlib import Path

from dgxlens_lint.readers.project import Reading
from dgxlens_lint.syntax import yaml_tree
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import Text, joined

_TAG = re.compile(
    r"(?P<line>^[ \t]*)?\{[{%#][-+]?\s*(?P<body>(?:(?!\{\{).){0,2000}?)"
    r"\s*-?[}%#]\}(?(line)(?P<end>[ \t]*\n)?)",
    re.MULTILINE | re.DOTALL,
)
_OPENS = re.compile(r"(if|with|range|define|block|for|macro|raw)\b")
_VALUE = re.compile(r"(?:if )?\$?\.Values\.([\w.]+)(?:\s*\|\s*(?:quote|int|toString|default \S+))*")


def outline(text: Text, reading: Reading) -> Text:
    values = _values_of_chart(reading)
    parts, position = [], 0
    blocks: list[bool | None] = []  # Whether each open block is taken; None if that is not known.
    for tag in _TAG.finditer(text):
        at, body = text[tag.start() : tag.end()], str(tag["body"])
        parts += [text[position : tag.start()]] if all(blocks) else []
        position, value = tag.end(), _value(body, values)
        stands_for = at.unknown(f"{at.strip()[:40]} is filled in by the template")
        if _OPENS.match(body):
            is_plain = body.startswith("if ") and _VALUE.fullmatch(body)
            is_said = all(blocks) and not is_plain
            blocks.append(bool(value.value) if is_plain else None)
        elif re.match(r"(else|elif)\b|end\w*$", body) and blocks:
            is_said, taken = False, blocks.pop()
            if not body.startswith("end"):
                blocks.append(True if body == "else" and taken is False else None)
        else:
            is_said = all(blocks) and not body.startswith("/*") and "{#" not in at
            stands_for = _printed(value, body) or stands_for
        if not tag["end"] and (is_said or all(blocks)):
            parts += [at[: len(tag["line"] or "")], *[stands_for] * is_said]
    return joined([*parts, text[position:]])


def _values_of_chart(reading: Reading) -> Node:
    parts = reading.path.parts
    if "templates" not in parts:
        return ABSENT
    text = reading.use(Path(*parts[: parts.index("templates")], "values.yaml"))
    return yaml_tree.document(text) if text else ABSENT


def _value(body: str, values: Node) -> Node:
    found = _VALUE.fullmatch(body)
    for key in found[1].split(".") if found else ():
        values = values[key]
    return values if found else ABSENT


def _printed(value: Node, body: str) -> Text | None:
    text = value.text
    if not text or not value.value or re.search(r"['\n]", text):
        return None
    return text.derive("'") + text + "'" if "quote" in body else text
