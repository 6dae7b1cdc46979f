"""A shell script's statements, by tree-sitter. Their words are left to `words`."""

import re
from functools import cache

import tree_sitter
import tree_sitter_bash

from dgxlens_lint.syntax.tree import Unreadable
from dgxlens_lint.text import Text

Statement = tree_sitter.Node

# The grammar stumbles over `$A$B/c`, `${A:-{"a":1}}` and comments in backticks, none of which
# bears on where a statement ends. They are blanked, as is all that is not ASCII, which also makes
# the grammar's byte offsets the text's own.
_EXPANSION = re.compile(r"(?<!\\)\$[A-Za-z_]\w*|(?<!\\)\$\{[^{}\n]*(?:\{[^{}\n]*)?\}|`\s*#[^`\n]*`")
_PLACEHOLDER = re.compile(r"<[A-Za-z][\w-]*>|\$(?=[\s)])|``")
_BARE_FOR = re.compile(r"(\bfor \w+) (?=do\b)")


class Script:
    def __init__(self, text: Text) -> None:
        self.text = text
        masked = _BARE_FOR.sub(r"\1;", _PLACEHOLDER.sub(_blank, _EXPANSION.sub(_blank, text)))
        self._tree = _parser().parse(re.sub(r"[^\x01-\x7f]", "x", masked).encode() + b"\n")
        self.root = self._tree.root_node

    def __getitem__(self, node: Statement) -> Text:
        return self.text[node.start_byte : node.end_byte]

    def between(self, first: Statement, last: Statement) -> Text:
        return self.text[first.start_byte : last.end_byte]

    def error(self) -> Unreadable | None:
        node = self.root
        while node.has_error and not (node.is_error or node.is_missing):
            inner = next((child for child in node.children if child.has_error), None)
            if inner is None:
                break
            node = inner
        problem = "it is not valid shell from here: is a quote or a block left open?"
        return Unreadable(self.text[node.start_byte :], problem) if self.root.has_error else None


def _blank(found: re.Match[str]) -> str:
    text = found[0]
    is_balanced = text.startswith("`") or text.count('"') % 2 == text.count("'") % 2 == 0
    return "_" * len(text) if is_balanced else text


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
