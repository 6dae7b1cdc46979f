"""Recipes of the DGX Spark launchers: a `command` whose `{names}` are filled from `defaults`."""

import re
from collections.abc import Iterator

from dgxlens_lint.readers import process
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Server
from dgxlens_lint.syntax.tree import Node
from dgxlens_lint.text import Text


def read(recipe: Node, reading: Reading) -> Iterator[Server]:
    command = recipe["command"].at
    values = recipe.overlaid(recipe["defaults"])
    # One launcher fills it in as Python's format does. Another leaves the braces of JSON alone.
    doubles_braces = "{{" in command

    def fill(at: Text, found: re.Match[str]) -> Text:
        if not found[1]:
            return at[:1] if doubles_braces else at
        value = values[found[1]].text
        return at.unknown(f"the launcher fills in {at}") if value is None else value

    script = command.replaced(re.compile(r"\{\{|\}\}|(?<!\$)\{(\w+)\}"), fill)
    outer = process.on_host(command, reading)._replace(
        release=None,
        image=recipe["container"].text,
        environment={str(name): node.at for name, node in recipe["env"].items()},
        is_on_spark=True,
    )
    yield from process.servers_in_script(script, (), outer, reading)
