"""Secrets that their shape or their label gives away, in text or in JSON at any depth of escapes.

Each shape begins with fixed letters, which is what makes it quick to seek. None takes in a quote or
half of an escape, so JSON stays valid around a mask. None fits inside a picture's base64.
"""

import re
from collections.abc import Iterator

_BASE64 = r"(?:[A-Za-z0-9+/]|\\+/|\\+u002[BbFf])"
_NOT_IN_BASE64 = r"(?<![+/]....)"
# A password is not a variable, a placeholder or a call, and has room for the mark. It never begins
# as JSON goes on after a string.
_LITERAL = r"(?![xX]{8}|[\w.]+[(\[]|\$[{(]|\$[A-Za-z_]+\b)(?=[\w!@#$^&+~-])"
_ESCAPE = r"\\+/|\\+u[0-9A-Fa-f]{4}"
_LETTER = rf"""(?:[^\s"'`\\]|{_ESCAPE})"""
_QUOTED = rf"""\\*["']{_LITERAL}((?:[^\n"'\\]|{_ESCAPE}){{8,}}+)"""
_BARE = rf"{_LITERAL}({_LETTER}{{8,}}+)"
_UNLIKE_CODE = r"(?=[A-Za-z_!@#$^+~-]*+[\d%])"
_IN_CODE = rf"""(?: ?= ?|(?:\\*"|')?: ?){_QUOTED}|(?: ?= ?|: ){_UNLIKE_CODE}{_BARE}"""
_VARIABLES = ("PASSWORD", "PASSWD", "_PASS", "_PWD", "SECRET(?:_KEY)?", "_TOKEN", "API_KEY")
_IN_A_URL = rf"""[\w.%+-]*+:{_LITERAL}([^\s"'`\\/]{{8,200}})@"""
_SHAPES = [
    re.compile(shape.encode())
    for shape in (
        # OpenAI, Anthropic and many more. Unlike a name with dashes, a key has a long odd part.
        r"sk-(?=[\w-]{20})(?=(?:[^\W_]*+[_-]){0,20}?(?![xX]{12})"
        r"(?:[^\W_]{20}|(?=[A-Za-z]*\d)[^\W_]{12}))[\w-]+",
        r"hf_(?![xX]{12})[^\W_]{30,}",
        r"nvapi-[\w-]{40,}",
        r"gh[pousr]_(?![xX]{12})[^\W_]{30,}",
        r"github_pat_[^\W_]{22}_[^\W_]{40,}",
        r"glpat-(?![xX]{12})[\w-]{20,}",
        r"xox[abeprs]-\d[\w-]{20,}",  # Slack
        r"[sr]k_(?:live|test)_[^\W_]{20,}",  # Stripe
        r"gsk_[^\W_]{48,}",  # Groq
        r"npm_[^\W_]{36,}",
        r"pypi-AgE[\w-]{50,}",
        rf"AIza{_NOT_IN_BASE64}[\w-]{{35}}(?![\w+/-])",  # Google
        rf"A[KS]IA{_NOT_IN_BASE64}[A-Z0-9]{{16}}(?![\w+/])",  # AWS, and then its secret half
        rf"SECRET_ACCESS_KEY[\\\"' =:]{{1,16}}({_BASE64}{{40}})(?![\w+/])",
        rf"secret_access_key[\\\"' =:]{{1,16}}({_BASE64}{{40}})(?![\w+/])",
        rf"SecretAccessKey[\\\"' =:]{{1,16}}({_BASE64}{{40}})(?![\w+/])",
        *(rf"{ending}(?:{_IN_CODE}|(?:=|: ){_BARE})" for ending in _VARIABLES),
        rf"assword(?:{_IN_CODE}|(?<=[?&;][Pp]assword)={_BARE})",
        "://" + _IN_A_URL,
        r":\\+/\\+/" + _IN_A_URL,
        r"eyJ(?<![+/]...)[\w-]{10,2000}+\.eyJ[\w-]{10,}+\.[\w-]{16,}",  # a signed JWT
        r'-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?=[^"]{0,200}?[A-Za-z0-9+/]{32})'
        r'((?:(?!-----END|-----BEGIN)(?:[^"\\]|\\++[^"\\]))++)',
    )
]
# What may stand before a key: no letter, but for the last of an escape or a terminal's colour.
_BOUNDARY = re.compile(rb"(?:^|[^\w]|\\[nrtbf]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*m)\Z")


def key_spans(text: bytes) -> Iterator[tuple[int, int]]:
    """A shape with groups has its secret in one of them, after a label."""
    for shape in _SHAPES:
        for found in shape.finditer(text):
            if shape.groups or _BOUNDARY.search(text[max(0, found.start() - 12) : found.start()]):
                yield found.span(found.lastindex or 0)
