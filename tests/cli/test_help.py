"""What `--help` says, and that the files which it shows are read as it says."""

import re
import textwrap

import pytest

from dgxlens.cli import COMMANDS, GROUPS, main, parser_of
from dgxlens.monitor.budget import read_budget
from dgxlens.trace.memories import memory_patterns


def help_of(capsys, *words):
    with pytest.raises(SystemExit, match="0"):
        main([*words, "--help"])
    return capsys.readouterr().out


def examples_of(name):
    blocks = re.findall(r"\n\n((?:    .*\n+)+)", parser_of(name).description)
    return list(map(textwrap.dedent, blocks))


def test_the_overview_lists_each_command_once_under_its_task(capsys):
    tasks = re.findall(r"^([A-Z].*):\n((?:  .*\n)+)", help_of(capsys), re.M)
    listed = {task: re.findall(r"^  (\S+)", rows, re.M) for task, rows in tasks}
    assert listed == {task: list(group) for task, group in GROUPS.items()}
    assert sum(map(len, listed.values())) == len(COMMANDS)


def test_an_unknown_command_is_refused_with_the_known_ones(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["depoly"])
    assert re.search(r"invalid choice: 'depoly'.*deploy", capsys.readouterr().err)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_prints_its_description_within_a_terminal(name, capsys):
    description = parser_of(name).description
    assert description.strip() in help_of(capsys, name)
    assert [line for line in description.splitlines() if len(line) > 80] == []


def test_the_sidecar_takes_the_files_that_its_help_shows(tmp_path):
    flags = []
    _, *files = examples_of("proxy")
    for flag, text in zip(("keys", "deployment", "prices"), files, strict=True):
        (tmp_path / flag).write_text(text)
        flags.append(f"--{flag}={tmp_path / flag}")
    upstreams = [f"--upstream={name}http://127.0.0.1:8000" for name in ("", "claude=", "gateway=")]
    assert main(["proxy", "--check", f"--data={tmp_path}", *upstreams, *flags]) == 0


def test_the_budget_in_the_help_is_valid(tmp_path):
    [text] = examples_of("budget")
    (tmp_path / "budget.yml").write_text(text)
    assert {job.name for job in read_budget(tmp_path / "budget.yml").jobs} == {"audit", "inbox"}


def test_the_memory_patterns_in_the_help_are_valid():
    [text] = examples_of("trace")
    assert [pattern.name for pattern in memory_patterns(text)[:2]] == ["notes", "crm"]
