"""Put one release's measurements into the linter's tables and the tests' matrix.

A table holds each distinct row once, with the spans of releases that it is true of.
"""

import csv
import gzip
import io
import itertools
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
MEASURED = ROOT / "lint/dgxlens_lint/knowledge/measured"
MATRIX = ROOT / "tests/lint/matrix.csv.gz"
SOURCE = "Measured on vLLM's own front end by tools/knowledge/measure_release.py. Do not edit."
CONFIGURATION = ["template", "reasoning_parser", "tool_parser", "thinking", "skip_special_tokens"]
COLUMNS = [*CONFIGURATION, "stream", "scenario", "outcome"]

Row = dict[str, Any]


def store_flags(release: str, measured: Row) -> None:
    store(MEASURED / "flags.json", release, measured["flags"])
    parsers = [
        {"kind": kind, "name": name, "class": class_name}
        for kind, names in measured["parsers"].items()
        for name, class_name in names.items()
    ]
    store(MEASURED / "parsers.json", release, parsers)


def store_replies(release: str, measured: Row) -> None:
    store(MEASURED / "thinking.json", release, faults(measured["matrix"]))
    behaviours = [{"behaviour": name} for name, seen in measured["behaviours"].items() if seen]
    store(MEASURED / "behaviours.json", release, behaviours)


def faults(matrix: list[Row]) -> list[Row]:
    """For each configuration that has any, the scenarios that fail and how."""
    found: dict[tuple[str, ...], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for cell in matrix:
        if cell["outcome"] != "ok":
            configuration = tuple(cell[column] for column in CONFIGURATION)
            found[configuration][cell["scenario"]].update(cell["outcome"].split("+"))
    return [
        {
            "configuration": " ".join(configuration),
            "fails": {name: "+".join(sorted(how)) for name, how in sorted(fails.items())},
        }
        for configuration, fails in found.items()
    ]


def store(path: Path, release: str, rows: list[Row]) -> None:
    table = json.loads(path.read_text()) if path.exists() else {"releases": [], "rows": []}
    holders: dict[str, set[str]] = defaultdict(set)
    for row in table["rows"]:
        spans = row.pop("releases")
        holders[json.dumps(row)] = expand(spans, table["releases"]) - {release}
    for row in rows:
        holders[json.dumps(row)].add(release)
    releases = sorted({*table["releases"], release}, key=numbers)
    lines = [
        json.dumps(json.loads(row) | {"releases": condense(holders[row], releases)})
        for row in sorted(holders)
        if holders[row]
    ]
    head = f'{{"source": "{SOURCE}",\n"releases": {json.dumps(releases)},\n"rows": [\n'
    path.write_text(head + ",\n".join(lines) + "\n]}\n")


def expand(spans: str, releases: list[str]) -> set[str]:
    ends = [span.split("-") for span in spans.split()]
    return {
        release
        for span in ends
        for release in releases[releases.index(span[0]) : releases.index(span[-1]) + 1]
    }


def condense(holders: set[str], releases: list[str]) -> str:
    runs = [list(run) for holds, run in itertools.groupby(releases, holders.__contains__) if holds]
    return " ".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def store_matrix(release: str, matrix: list[Row]) -> None:
    """Keep every cell for the tests. Releases that behave alike share rows."""
    cells: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    if MATRIX.exists():
        with gzip.open(MATRIX, "rt") as file:
            for row in csv.DictReader(file):
                for name in row["versions"].split():
                    cells[name].append(tuple(row[column] for column in COLUMNS))
    cells[release] = [tuple(str(cell[column]) for column in COLUMNS) for cell in matrix]
    alike = defaultdict(list)
    for name in sorted(cells, key=numbers):
        alike[tuple(cells[name])].append(name)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["versions", *COLUMNS])
    writer.writerows([" ".join(names), *row] for rows, names in alike.items() for row in rows)
    MATRIX.write_bytes(gzip.compress(text.getvalue().encode(), mtime=0))


def numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".")]
