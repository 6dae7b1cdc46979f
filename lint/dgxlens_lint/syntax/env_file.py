"""Files of `NAME=value` lines, which Compose, systemd and `docker run` each read differently."""

import re
from collections import ChainMap
from typing import Literal

from dgxlens_lint.syntax import words
from dgxlens_lint.text import Text

_START = r"^[ \t]*(?:export[ \t]+)?(?P<name>[A-Za-z_][\w.]*)[ \t]*="
_QUOTED = r"""[ \t]*(?:'(?P<single>[^']*)'|"(?P<double>(?:\\.|[^"\\])*+)")[ \t]*(?:\#[^\n]*)?$"""
_LINES = {
    "compose": rf"{_START}(?:{_QUOTED}|(?P<bare>[^\n]*?)(?:[ \t]+\#[^\n]*)?$)",
    "systemd": rf"{_START}(?:{_QUOTED}|(?P<bare>(?:\\.|[^\n\\])*+))",
    "docker": rf"{_START}(?P<bare>[^\n]*)",
}


def variables(text: Text, dialect: Literal["compose", "systemd", "docker"]) -> dict[str, Text]:
    found: dict[str, Text] = {}
    for line in re.finditer(_LINES[dialect], text, re.MULTILINE | re.DOTALL):
        quoting = line.lastgroup or "bare"
        value = text[line.start(quoting) : line.end(quoting)]
        if dialect != "docker" and quoting != "single":
            value = value.trimmed() if quoting == "bare" else value
            if dialect == "compose":
                earlier: words.Variables = ChainMap({}, found)  # type: ignore[arg-type]
                value = words.interpolate(value, earlier, "$$")
            if "\\" in value and (quoting == "double" or dialect == "systemd"):
                value = words.unescaped(value.decoded(value.replace("\\\n", "")))
        found[str(line["name"])] = value
    return found
