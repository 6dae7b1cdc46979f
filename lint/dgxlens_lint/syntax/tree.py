"""Mappings, lists and scalars, each with its place."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from dgxlens_lint.text import Text

MOST_NESTING = 100


class Unreadable(Exception):
    """Text that breaks the rules of its language, or a limit."""

    def __init__(self, at: Text, problem: str) -> None:
        super().__init__(problem)
        self.at = at


class Node:
    """Asking a node for what it lacks gives an absent node, which is false, so lookups chain."""

    __slots__ = ("at", "tag", "value")

    def __init__(self, value: Any, at: Text, tag: str = "") -> None:
        self.value = value
        """A dict of `Text` to nodes, a list of nodes, or a scalar. Strings are `Text`."""
        self.at = at
        """A scalar as it is written, or else the first character."""
        self.tag = tag

    @classmethod
    def of(cls, value: Any, at: Text) -> "Node":
        """A tree for plain data, all of it reported at one place."""
        if isinstance(value, Node):
            return value
        if isinstance(value, Mapping):
            return cls({at.derive(str(key)): cls.of(one, at) for key, one in value.items()}, at)
        if isinstance(value, list | tuple):
            return cls([cls.of(one, at) for one in value], at)
        if isinstance(value, str):
            text = value if isinstance(value, Text) else at.derive(value)
            return cls(text, text)
        return cls(value, at.derive(json.dumps(value, default=str)))

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        return self.value.get(key, ABSENT) if self.is_mapping else ABSENT

    def __contains__(self, key: str) -> bool:
        return self.is_mapping and key in self.value

    def __iter__(self) -> Iterator["Node"]:
        return iter(self.value if self.is_list else ())

    def items(self) -> Iterator[tuple[Text, "Node"]]:
        return iter(self.value.items() if self.is_mapping else ())

    def key(self, name: str) -> Text:
        """The key itself, for its place."""
        return next(key for key, _ in self.items() if key == name)

    def overlaid(self, other: "Node") -> "Node":
        """This with `other` on top: mappings are merged at every depth, the rest is replaced."""
        if not (self.is_mapping and other.is_mapping):
            return self if other is ABSENT else other
        kept = {key: node for key, node in self.items() if key not in other}
        merged = {key: self[key].overlaid(node) for key, node in other.items()}
        return Node(kept | merged, other.at)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)

    @property
    def fields(self) -> dict[str, "Node"]:
        return dict(self.items())

    @property
    def text(self) -> Text | None:
        """A scalar as a string."""
        if self.value is None or self.is_mapping or self.is_list:
            return None
        return self.value if isinstance(self.value, Text) else self.at

    @property
    def texts(self) -> list[Text]:
        """A list's scalars, or a scalar alone."""
        nodes = self if self.is_list else [self]
        return [node.text for node in nodes if node.text is not None]

    @property
    def words(self) -> list[Text]:
        """A list as arguments: an item that is no scalar is printed as Python would."""
        return [
            node.at.derive(str(node.plain())) if node.text is None else node.text
            for node in self
            if node
        ]

    def plain(self) -> Any:
        if self.is_mapping:
            return {str(key): node.plain() for key, node in self.items()}
        return [node.plain() for node in self] if self.is_list else self.value


ABSENT = Node(None, Text())
