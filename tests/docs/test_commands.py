"""The pages' commands that a sidecar can answer, with the simulator as the host `spark`."""

import contextlib
import os
import re
import shutil

import pytest

from dgxlens.cli import main
from tests import real_vllm
from tests.cli.host import KEY, RIGHT_FIX, Host, simulator
from tests.cli.stage import Agent, forty_messages
from tests.cli.test_open import deploy
from tests.docs.reader import PAGES, README, ROOT, Reader, blocks, commands, files

READ_FIRST = ("README.md", "get-started.md", "lint.md")
WITH_COMMANDS = [
    pytest.param(page, id=page.name, marks=() if page.name in READ_FIRST else pytest.mark.slow)
    for page in (README, *PAGES)
    if not all(command.needs_hosts for command in commands(page))
]
SOUND_SERVER = "vllm serve meta-llama/Llama-3.1-8B-Instruct --host 127.0.0.1\n"


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("page", WITH_COMMANDS)
def test_each_command_does_what_the_page_shows(page, tmp_path, stack):
    home = tmp_path / "home"
    (home / "deploy").mkdir(parents=True)
    (home / "deploy/serve.sh").write_text(SOUND_SERVER)
    shutil.copytree(ROOT / "inventory", home / "inventory")
    for name, text in files(page):
        if not name.startswith("inventory/"):
            (home / name).write_text(text)
    budget = ["--budget", home / "budget.yml"] * (home / "budget.yml").exists()
    host = Host(simulator, tmp_path, stack, *budget)
    deploy("spark", host.sidecar.admin_url, host.sidecar.admin_token)
    for _ in range(30 * any("--against" in command.text for command in commands(page))):
        request = forty_messages(model=real_vllm.SERVED_NAME, stream=False)
        Agent("planner", host.sidecar).send(request, headers=KEY)
    meaning = {
        r"\bID\b|c6d9d21a872a-1": host.leak(),
        r"http://spark(-2)?:8000|http://127.0.0.1:8000": host.server_url,
        "http://127.0.0.1:8002": host.sidecar.admin_url,
        "read-token": host.sidecar.data / "read-token",
        "path/to/deployment": "deploy",
        r"\./report\.sh": "true",
        "dgxlens proxy": "dgxlens proxy --listen 127.0.0.1:0 --admin 127.0.0.1:0",
        "dgxlens open": "dgxlens open --no-browser",
    }
    reader = Reader(home, os.environ, stack, meaning)

    for command in commands(page):
        if command.text == "dgxlens deploy":
            host.deploy(RIGHT_FIX)
        elif command.text.startswith("dgxlens incident open"):
            opened = reader.types(command._replace(shown=command.shown.replace("inc-925571", "")))
            meaning["inc-925571"] = re.search(r"inc-\w+", opened)[0]
        elif not command.needs_hosts:
            reader.types(command)


@pytest.mark.parametrize(
    ("name", "text"),
    [one for page in PAGES for one in files(page) if one[0].startswith("inventory/")],
    ids=lambda value: value.split("\n")[:2][-1],
)
def test_each_example_of_an_inventory_passes_the_linter(name, text, tmp_path, capsys):
    shutil.copytree(ROOT / "inventory", tmp_path / "inventory")
    (tmp_path / name).write_text(text)
    (tmp_path / "serve.sh").write_text(SOUND_SERVER)
    assert main(["lint", str(tmp_path)]) == 0, capsys.readouterr().out


def test_the_linter_works_from_python_as_the_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "deploy/serve.sh").parent.mkdir()
    script.write_text(SOUND_SERVER.replace("--host", "--max-modle-len 9000 --host"))
    [(_, example)] = blocks(ROOT / "docs/lint.md", "python")
    exec(example)
    assert "unknown-flag" in capsys.readouterr().out
