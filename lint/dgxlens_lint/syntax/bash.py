"""A shell script's statements, by tree-sitter. Their words are left to `words`.

The grammar refuses much valid Bash within words, tests and here-documents, none of which bears on
where a statement ends. So it is given an outline of the same length, in which those are blanked.
"""

import re
from functools import cache
from typing import NamedTuple

import tree_sitter
import tree_sitter_bash

from dgxlens_lint.syntax import words
from dgxlens_lint.syntax.tree import Unreadable
from dgxlens_lint.text import Text

Statement = tree_sitter.Node

_TOKEN = re.compile(
    r"""(?P<gap> (?:[ \t]|\\\n)+ | \#[^\n]* )
      | (?P<heredoc> <<(?!<)-?[ \t]* )
      | (?P<sum> \(\( )
      | (?P<operator> \n | <<< | (?!<[A-Za-z][\w-]*>|[<>]\() (?:\d*[<>]+[&|]?-?|[;&|()]) )""",
    re.VERBOSE,
)
_IN_A_WORD = re.compile(
    r"""(?P<opener> \$[{('] | ["'`] | (?<=[=@!?*+])\( | [<>]\( )
      | [^\s;&|()<>\\$"'`]+ | \\. | \$ | <[A-Za-z][\w-]*>""",
    re.VERBOSE | re.DOTALL,
)
_KEPT = re.compile(r"(?:[A-Za-z][\w]*|[{}!]|\[\[?|\]\]?)\Z")
_ASSIGNED = re.compile(r"([A-Za-z_]\w*(?:\[[^]]*\])?\+?)=")
_TEST = re.compile(
    r"(?<![^\s;&|(!])(?:\[\[\s((?:(?!\[\[).)*?)\s\]\]|\[ ([^\n;&|[]*?) \])", re.DOTALL
)
_LACKS_SEMICOLON = re.compile(r"(\bfor \w+(?= do\b)|\b(?:done|fi|esac)(?= \})) ")
_INVALID = "it is not valid shell from here: is a quote or a block left open?"


class Heredoc(NamedTuple):
    body: Text
    is_quoted: bool
    line: Text
    """From its `<<` to the end of that line, which may redirect or pipe it."""


class Script:
    def __init__(self, text: Text) -> None:
        self.text = text
        self._heredocs: dict[int, Heredoc] = {}
        """By where their `<<` stands. In the outline each is a redirection from a file."""
        self._outline: list[str] = []
        self._unclosed: Unreadable | None = None
        try:
            self._scan()
        except Unreadable as error:
            self._unclosed = error
        outline = _TEST.sub(_blank_test, "".join(self._outline)).replace("<>", "< ")
        outline = _LACKS_SEMICOLON.sub(r"\1;", outline)
        self._tree = _parser().parse(outline.encode() + b"\n")
        self.root = self._tree.root_node

    def __getitem__(self, node: Statement) -> Text:
        return self.text[node.start_byte : node.end_byte]

    def between(self, first: Statement, last: Statement) -> Text:
        return self.text[first.start_byte : last.end_byte]

    def heredoc_in(self, redirects: list[Statement]) -> Heredoc | None:
        starts = (part.start_byte for one in redirects for part in one.children)
        return next((self._heredocs[at] for at in starts if at in self._heredocs), None)

    def error(self) -> Unreadable | None:
        if self._unclosed or not self.root.has_error:
            return self._unclosed
        node = self.root
        while not (node.is_error or node.is_missing):
            inner = next((child for child in node.children if child.has_error), None)
            if inner is None:
                break
            node = inner
        return Unreadable(self.text[node.start_byte :], _INVALID)

    def _scan(self) -> None:
        text, position = str(self.text), 0
        awaited: list[tuple[int, str]] = []
        while position < len(text):
            token = _TOKEN.match(text, position)
            if token is None:
                end = self._word_end(position)
                blanked = _blank_word(text[position:end])
            elif token["heredoc"]:
                end = self._word_end(token.end())
                awaited.append((position, text[token.end() : end]))
                blanked = "<".ljust(end - position, "_")
            elif token["sum"] and (end := self._sum_end(position)):
                is_loop = text[max(0, position - 9) : position].rstrip().endswith("for")
                blanked = ("((;;" if is_loop else "((_").ljust(end - position - 2) + "))"
            else:
                blanked = " " * len(token[0]) if token["gap"] else token["operator"] or "("
                end = position + len(blanked)
            while blanked.startswith("\n") and awaited:
                end = self._take_heredoc(*awaited.pop(0), end)
            self._outline.append(blanked.ljust(end - position))
            position = end

    def _word_end(self, start: int) -> int:
        end = start
        while found := _IN_A_WORD.match(self.text, end):
            end = found.end()
            if opener := found["opener"]:
                end = words.end_of(self.text, end, str(opener).lstrip("<>"))
        return max(end, start + 1)

    def _sum_end(self, start: int) -> int:
        """0 if the two parentheses open two subshells."""
        inner = words.end_of(self.text, start + 2, "(")
        return inner + 1 if self.text.startswith(")", inner) and inner > start + 3 else 0

    def _take_heredoc(self, at: int, marker: str, start: int) -> int:
        name = re.sub(r"""['"\\]""", "", marker)
        last = re.compile(rf"^\t*{re.escape(name)}(\n|\Z)|\Z", re.MULTILINE).search(
            self.text, start
        )
        body_end, end = last.span() if last else (start, start)
        self._heredocs[at] = Heredoc(self.text[start:body_end], name != marker, self.text[at:start])
        return end


def _blank_word(word: str) -> str:
    if word.isascii() and _KEPT.match(word):
        return word
    assigned = _ASSIGNED.match(word)
    return ("x" * len(assigned[1]) + "=" if assigned else "").ljust(len(word), "x")


def _blank_test(found: re.Match[str]) -> str:
    start, end = (offset - found.start() for offset in found.span(found.lastindex or 0))
    return found[0][:start] + "x" * (end - start) + found[0][end:]


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
