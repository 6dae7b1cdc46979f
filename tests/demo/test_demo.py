import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from dgxlens.cli import main
from dgxlens.demo import StoryBroke, agents, story
from dgxlens.demo.configs import FIXED
from dgxlens.demo.stage import Stage


def left_in(folder):
    """The files in a folder, and the processes that work there."""
    left = list(folder.iterdir())
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            left += [link] * os.readlink(link).startswith(str(folder))
    return left


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the demo keeps its folder. Nothing may be left there at the end."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield tmp_path
    assert left_in(tmp_path) == []


@contextlib.contextmanager
def demo(*flags):
    argv = [sys.executable, "-m", "dgxlens", "demo", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, **pipes, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_until(process, text):
    printed = ""
    while text not in printed:
        line = process.stdout.readline()
        assert line, printed + process.stderr.read()
        printed += line
    return printed


def test_it_tells_the_whole_story_in_80_columns(scratch):
    with demo("--once") as process:
        printed, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    beats = [
        "simulated",
        "$ dgxlens lint",
        "error tool-calls-gated-on-reasoning",
        "$ dgxlens proxy",
        "<|tool_call>call:exec{",
        "200 wrong",
        "tool-call-leaked",
        "tool-calls-gated-on-reasoning",
        "+ pip install vllm==0.31.0",
        "$ dgxlens lint",
        "runs   du -sh *",
        "The leak is gone",
    ]
    assert re.search(".*".join(map(re.escape, beats)), printed, re.DOTALL), printed
    assert [line for line in printed.splitlines() if len(line) > 80] == []
    assert "\x1b" not in printed


def test_the_commands_that_it_invites_work_and_ctrl_c_ends_it(scratch):
    with demo() as process:
        invitation = read_until(process, "Ctrl-C").partition("another terminal:")[2]
        assert len(left_in(scratch)) > 2, "the folder and its processes should be in sight"
        commands = invitation.partition("Ctrl-C")[0]
        environment = os.environ | {"no_proxy": "*"}
        tried = subprocess.run(
            ["sh", "-ec", commands], env=environment, capture_output=True, text=True
        )
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 0
    assert tried.returncode == 0, tried.stderr
    assert '"content":"The disk is half full."' in tried.stdout
    assert "Finding tool-call-leaked" in tried.stdout


@pytest.mark.parametrize(
    ("number", "moment"),
    [(signal.SIGINT, "$ dgxlens proxy"), (signal.SIGTERM, "3. "), (signal.SIGHUP, "$ python")],
)
def test_a_signal_in_mid_story_leaves_nothing_behind(scratch, number, moment):
    with demo() as process:
        read_until(process, moment)
        os.killpg(process.pid, number)
        printed, errors = process.communicate()
    reached_the_end_first = "Ctrl-C" in printed
    assert errors == ""
    assert process.returncode == 128 + number or reached_the_end_first


def test_a_reader_that_leaves_leaves_nothing_behind(scratch):
    with demo("--once") as process:
        read_until(process, "$ dgxlens proxy")
        process.stdout.close()
        assert process.stderr.read() == ""


def test_it_fails_if_the_linter_accepts_the_incident(scratch, monkeypatch, capsys):
    monkeypatch.setattr(story, "INCIDENT", FIXED)
    assert main(["demo", "--once"]) == 2
    assert "`dgxlens lint --strict serve.sh` ended unexpectedly with 0" in capsys.readouterr().err


def test_it_fails_if_nothing_leaks(scratch, monkeypatch, capsys):
    monkeypatch.setattr(story, "AGENTS", agents.AGENTS[:2])
    assert main(["demo", "--once"]) == 2
    assert "Expected that one agent gets a tool call as text" in capsys.readouterr().err


def test_a_service_that_dies_is_reported_with_its_last_words(scratch):
    with Stage(80) as stage:
        stage.start(["python", "-c", "raise SystemExit('no port')"])
        with pytest.raises(StoryBroke, match="with 1:\nno port"):
            stage.wait_for_a_signal()
