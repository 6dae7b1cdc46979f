"""The pieces of Markdown that several pages need."""

from collections.abc import Iterable, Sequence


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return row(heads) + "|---" * len(heads) + "|\n" + "".join(map(row, rows))


def listed(names: Iterable[str]) -> str:
    return in_a_row(f"`{name}`" for name in names)


def in_a_row(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
