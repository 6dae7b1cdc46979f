"""The command lines of a systemd unit.

They are read back only to find drift, and to adopt a server that no journal of this format knows.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

_EXEC_START = re.compile(r"^ExecStart=((?:.*\\\n)*.*)", re.MULTILINE)
_WORD = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|(\S+)""")
_ESCAPE = re.compile(r"""\\x([0-9a-f]{2})|\\(["\\])|([%$])\3""")

_PLAIN = re.compile(r"[\w@+=:,./-]+", re.ASCII)


class Command(NamedTuple):
    options: tuple[str, ...] = ()
    """From `docker run` up to the image."""
    image: str = ""
    arguments: tuple[str, ...] = ()
    """What follows `serve`."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Command":
        return cls(tuple(fields["options"]), fields["image"], tuple(fields["arguments"]))


def command_of(unit: str) -> Command:
    """Of a unit that was edited out of shape, all the words come back as `options`."""
    found = _EXEC_START.search(unit)
    line = found[1].replace("\\\n", " ") if found else ""
    words = tuple(_ESCAPE.sub(_unescaped, "".join(parts)) for parts in _WORD.findall(line))
    if "serve" not in words[1:]:
        return Command(words)
    serve = words.index("serve", 1)
    return Command(words[: serve - 1], words[serve - 1], words[serve + 1 :])


def with_command(unit: str, command: Command) -> str:
    line = command_line([*command.options, command.image, "serve", *command.arguments])
    return _EXEC_START.sub(lambda _: f"ExecStart={line}", unit, count=1)


def flags_of(words: Sequence[str]) -> list[tuple[str, str]]:
    """Each flag with its values. Words before the first flag have the name ""."""
    flags: list[tuple[str, list[str]]] = [("", [])]
    for word in words:
        if re.match(r"--?[A-Za-z]", word):
            name, equals, value = word.partition("=")
            flags.append((name, [value] if equals else []))
        else:
            flags[-1][1].append(word)
    return [(name, " ".join(values)) for name, values in flags]


def value_of(flag: str, words: Sequence[str]) -> str | None:
    """As vLLM reads it: the last one counts, and underscores are dashes."""
    values = [value for name, value in flags_of(words) if name.replace("_", "-") == flag]
    return values[-1] if values else None


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else found[2] or found[3]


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
