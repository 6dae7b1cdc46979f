"""Every measured cell of every release that the simulator accepts has the measured outcome."""

import csv
import gzip
from functools import cache
from pathlib import Path

import pytest

from dgxlens.sim.model import ANSWER, COMMAND, THOUGHT_TEXT
from dgxlens.sim.releases import RELEASES
from dgxlens.sim.tokens import CONTROL
from tests.sim.replies import REASONING, SCENARIOS, THINK, TOOL, request_for, server_of, simulate

MATRIX = Path(__file__).parents[1] / "lint/matrix.csv.gz"
ROWS = list(csv.DictReader(gzip.decompress(MATRIX.read_bytes()).decode().splitlines()))
ALIKE = [group.split() for group in dict.fromkeys(row["versions"] for row in ROWS)]
MODELLED = [group for group in ALIKE if RELEASES.keys() & group]

cached_server = cache(server_of)


def outcome(release, row):
    """The simulator's outcome for one cell, in the words of the measurements."""
    flags = ["--chat-template", row["template"]]
    flags += REASONING * (row["reasoning_parser"] == "gemma4")
    flags += TOOL * (row["tool_parser"] == "gemma4")
    flags += THINK * (row["thinking"] == "server")
    request = request_for(
        row["scenario"],
        stream=row["stream"] == "1",
        thinking={"request": True, "false": False}.get(row["thinking"]),
        skip={"true": True, "false": False}.get(row["skip_special_tokens"]),
    )
    reply = simulate(cached_server(release, *flags), request)
    content = "".join(reply.content)
    faults = {
        "tool_call_leaked": "call:exec" in content,
        "reasoning_leaked": THOUGHT_TEXT in content,
        "control_token_leaked": any(token in content for token in CONTROL),
    }
    if any(faults.values()):
        return "+".join(name for name, found in faults.items() if found)
    thought = THOUGHT_TEXT if row["thinking"] in ("server", "request") else ""
    if SCENARIOS[row["scenario"]][0] == "call":
        right = ("", thought, [("exec", {"command": COMMAND})], "tool_calls")
    else:
        right = (ANSWER, thought, [], "stop")
    return (
        "ok" if (content, "".join(reply.reasoning), reply.calls, reply.finish) == right else reply
    )


def test_releases_are_grouped_as_they_were_measured():
    assert [release for group in MODELLED for release in group] == list(RELEASES)
    assert all(len({RELEASES[release] for release in group}) == 1 for group in MODELLED)


@pytest.mark.parametrize("release", [group[0] for group in MODELLED])
def test_each_cell_has_the_measured_outcome(release):
    rows = [row for row in ROWS if release in row["versions"].split()]
    assert len(rows) == 3024
    assert [(row, got) for row in rows if (got := outcome(release, row)) != row["outcome"]] == []
