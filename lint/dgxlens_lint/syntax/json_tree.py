"""JSON, JSON with comments and JSON5 as a tree. No library for JSON5 gives places."""

import json
import re

from dgxlens_lint.syntax.tree import MOST_NESTING, Node, Unreadable
from dgxlens_lint.text import Text

_GAP = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_TOKEN = re.compile(
    r"""[][{}:,] | "(?:[^"\\\n]++|\\.)*+" | '(?:[^'\\\n]++|\\.)*+' | [\w$.+-]+""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x([0-9a-fA-F]{2})|\\(.)", re.DOTALL)
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "0": "\0", "\n": ""}
_WORDS = {"true": True, "false": False, "null": None}


def document(text: Text) -> Node:
    parser = _Parser(text)
    node = parser.value(parser.take(), 0)
    if rest := parser.take():
        raise _expected("the end", rest)
    return node


class _Parser:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.position = 0

    def take(self) -> Text:
        """The next token, which is empty at the end."""
        gap = _GAP.match(self.text, self.position)
        start = gap.end() if gap else self.position
        token = _TOKEN.match(self.text, start)
        self.position = token.end() if token else start + 1
        return self.text[start : self.position]

    def value(self, token: Text, depth: int) -> Node:
        if depth > MOST_NESTING:
            raise Unreadable(token, f"it nests deeper than {MOST_NESTING} levels")
        if token in ("{", "["):
            return self._collection(token, depth)
        if _is_string(token):
            string = _string(token)
            return Node(string, string)
        return Node(_WORDS[token] if token in _WORDS else _number(token), token)

    def _collection(self, opener: Text, depth: int) -> Node:
        closer = "}" if opener == "{" else "]"
        keys, values = [], []
        while (token := self.take()) != closer:
            if opener == "{":
                keys.append(self._key(token))
                token = self.take()
            values.append(self.value(token, depth + 1))
            if (token := self.take()) == closer:
                break
            if token != ",":
                raise _expected(f"a comma or {closer}", token)
        return Node(dict(zip(keys, values, strict=True)) if opener == "{" else values, opener)

    def _key(self, token: Text) -> Text:
        if not (_is_string(token) or re.fullmatch(r"[\w$]+", token)):
            raise _expected("a key", token)
        if (colon := self.take()) != ":":
            raise _expected("a colon", colon)
        return _string(token) if _is_string(token) else token


def _is_string(token: Text) -> bool:
    return len(token) > 1 and token.startswith(('"', "'"))


def _string(token: Text) -> Text:
    return token[1:-1].decoded(_ESCAPE.sub(_unescape, str(token)[1:-1]))


def _unescape(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 16))
    return _ESCAPES.get(escape[2], escape[2]) if escape[2] else str(json.loads(f'"{escape[0]}"'))


def _number(token: Text) -> int | float:
    try:
        return int(token, 0) if re.fullmatch(r"[+-]?(\d+|0[xX]\w+)", token) else float(token)
    except ValueError:
        raise _expected("a value", token) from None


def _expected(what: str, token: Text) -> Unreadable:
    return Unreadable(token, f"it is not valid JSON: {what} should come here")
