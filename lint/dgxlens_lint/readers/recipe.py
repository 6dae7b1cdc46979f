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
    # Version 1 is filled in by Python's str.format. Later launchers leave the braces of JSON alone.
    is_format = recipe["recipe_version"].text == "1"
    doubles_braces = "{{" in command
    undoubled = re.search(r"""(?<!\{)\{\s*\\?["']""", command) if is_format else None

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
        undoubled_brace=command[undoubled.start() :] if undoubled else None,
    )
    yield from process.servers_in_script(script, (), outer, reading)
