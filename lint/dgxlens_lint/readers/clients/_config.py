"""What the clients' configs have in common: layers of fields, limits and variables."""

import os
import re
from collections.abc import Callable, Mapping

from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Context
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import Text


def assigned(*layers: Node) -> Node:
    """Each key has its last layer's value, whole. Nothing below the top is merged."""
    fields: dict[Text, Node] = {}
    for layer in layers:
        fields = {key: node for key, node in fields.items() if key not in layer}
        fields.update(layer.items())
    return Node(fields, next((one.at for one in reversed(layers) if one), Text()))


def picked(holder: Node, *names: str) -> Node:
    return Node({key: node for key, node in holder.items() if key in names}, holder.at)


def field(name: str, value: Node) -> Node:
    """A body of one field; empty if the value is absent."""
    return Node.of({name: value}, value.at) if value else ABSENT


def context(holder: Node, setting: str) -> Context | None:
    written = holder[setting].text
    if not (written and re.fullmatch(r"[1-9][0-9_]{0,12}", written)):
        return None
    return Context(int(written.replace("_", "")), setting, written)


def variables_beside(reading: Reading) -> dict[str, Text]:
    """Those of the .env file in the config's folder."""
    path = reading.folder / ".env"
    if not os.path.isfile(path):
        return {}
    from dgxlens_lint.syntax import env_file

    return env_file.variables(reading.project.read(path), "compose")


def expanded(node: Node, reference: str, variables: Mapping[str, Text]) -> Node:
    """With variables put into its strings. The pattern's first group is a variable's name."""
    pattern = re.compile(reference)

    def value(written: Text, found: re.Match[str]) -> Text:
        return variables.get(found[1]) or written.unknown(f"{written} is set outside these files")

    return _with_strings(node, lambda text: text.replaced(pattern, value))


def _with_strings(node: Node, change: Callable[[Text], Text]) -> Node:
    if node.is_mapping:
        return Node({key: _with_strings(one, change) for key, one in node.items()}, node.at)
    if node.is_list:
        return Node([_with_strings(one, change) for one in node], node.at)
    return Node.of(change(node.value), node.at) if isinstance(node.value, Text) else node
