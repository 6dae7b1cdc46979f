"""Words -> a command line of a systemd unit that gives back exactly those words."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[\w@+=:,./-]+", re.ASCII)


def command_line(words: Iterable[object]) -> str:
    """Each flag begins a line of its own, so that a diff shows which one changed."""
    return " ".join(
        _quote(str(word)) if index == 0 else _continued(str(word))
        for index, word in enumerate(words)
    )


def _continued(word: str) -> str:
    return f"\\\n    {_quote(word)}" if word.startswith("--") else _quote(word)


def _quote(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    # systemd expands specifiers (%) and variables ($) inside quotes too.
    escaped = word.replace("%", "%%").replace("$", "$$")
    escaped = re.sub(r"['\\\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", escaped)
    return f"'{escaped}'"
