"""YAML as a tree, built from PyYAML's events so that limits apply before any harm is done."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from dgxlens_lint.syntax.tree import MOST_NESTING, Node, Unreadable
from dgxlens_lint.text import Text, legible

MOST_ALIASED_NODES = 100_000

_TOO_DEEP = f"it nests deeper than {MOST_NESTING} levels"
_SLIPS = {
    r"\A\s*```": "it begins with a Markdown fence",
    r"[:-]\xa0": "it has a no-break space (U+00A0) in place of a space",
    r"\n *\t\S": "it is indented with tabs",
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER: Any = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_TYPED = {f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float")}


def documents(text: Text) -> list[Node]:
    builder = _Builder(text)
    try:
        return [
            builder.node(next(builder.events), 0)
            for event in builder.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.index if error.problem_mark else 0
        is_too_deep = "nesting" in str(error.problem)  # libyaml looks ahead, and may be first.
        problem = (
            _TOO_DEEP if is_too_deep else f"it is not valid YAML: {_slip_in(text) or error.problem}"
        )
        raise Unreadable(text[at:], problem) from None
    except yaml.YAMLError:
        raise Unreadable(text, "it holds control characters, which YAML forbids") from None


def _slip_in(text: Text) -> str | None:
    """A cause that cannot be seen in an editor, and that libyaml's message does not name."""
    return next((slip for pattern, slip in _SLIPS.items() if re.search(pattern, text)), None)


def document(text: Text) -> Node:
    return next(iter(documents(text)), Node(None, text))


class _Builder:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.events: Iterator[Any] = yaml.parse(legible(text), _LOADER)
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        """Each with its number of nodes and its height, as they are once aliases are expanded."""
        self.nodes = 0
        self.aliased = 0
        self.deepest = 0

    def node(self, event: Any, depth: int) -> Node:
        start = event.start_mark.index
        at = self.text[start : start + 1]
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), at, depth)
        nodes_before, deepest_before, self.deepest = self.nodes, self.deepest, 0
        self._count(1, depth, at)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(self._children(depth), at, event.tag or "")
        else:
            node = Node(_mapping(self._children(depth)), at, event.tag or "")
        if event.anchor:
            self.anchors[event.anchor] = (node, self.nodes - nodes_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            children.append(self.node(event, depth + 1))
        return children

    def _alias(self, name: str, at: Text, depth: int) -> Node:
        if name not in self.anchors:
            raise Unreadable(at, f"it is not valid YAML: no anchor &{name} is complete here")
        node, size, height = self.anchors[name]
        self._count(size, depth + height, at)
        self.aliased += size
        if self.aliased > MOST_ALIASED_NODES:
            raise Unreadable(at, f"its aliases expand to over {MOST_ALIASED_NODES:,} values")
        return node

    def _count(self, nodes: int, depth: int, at: Text) -> None:
        self.nodes += nodes
        self.deepest = max(self.deepest, depth)
        if depth > MOST_NESTING:
            raise Unreadable(at, _TOO_DEEP)

    def _scalar(self, event: Any) -> Node:
        written = self.text[event.start_mark.index : event.end_mark.index]
        if event.tag == "!vault":
            secret = written.unknown("it is encrypted with Ansible Vault")
            return Node(secret, secret)
        if event.style in ("|", ">"):
            written = written[written.find("\n") + 1 :]
        text = written.decoded(event.value)
        tag = event.tag or _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)
        try:
            if tag in _TYPED:
                construct = _CONSTRUCTOR.yaml_constructors[tag]
                return Node(construct(_CONSTRUCTOR, yaml.ScalarNode(tag, event.value)), text)
        except (ValueError, KeyError, IndexError):  # Such as 0x_, which only looks like a number.
            pass
        return Node(text, text, event.tag or "")


def _mapping(children: list[Node]) -> dict[Text, Node]:
    inherited: dict[Text, Node] = {}
    own: dict[Text, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.at == "<<":
            for base in value if value.is_list else [value]:
                inherited = dict(base.items()) | inherited
        else:
            own[key.at] = value
    return {key: node for key, node in inherited.items() if key not in own} | own
