"""The pieces of Markdown that several pages need."""

import re
import textwrap
from collections.abc import Iterable, Sequence


def page(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def paragraph(text: str, indent: str = "") -> str:
    """Wrapped, because `dgxlens manual` prints it as it is, but never inside a command."""
    joined = re.sub("`[^`]*`", lambda code: code[0].replace(" ", "\0"), " ".join(text.split()))
    whole_words = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(joined, 100, subsequent_indent=indent, **whole_words).replace("\0", " ")


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return row(heads) + "|---" * len(heads) + "|\n" + "".join(map(row, rows))


def listed(names: Iterable[str]) -> str:
    return in_a_row(f"`{name}`" for name in names)


def in_a_row(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
