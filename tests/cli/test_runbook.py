"""docs/runbook.md, command by command. A restart of the simulator stands in for its deploy."""

import contextlib
import re
import shlex
from pathlib import Path

from tests.cli.host import RIGHT_FIX, Host, simulator
from tests.cli.test_open import deploy

RUNBOOK = Path(__file__).parents[2] / "docs/runbook.md"
EXCHANGE, INCIDENT = "c6d9d21a872a-1", "inc-925571"


def commands(page):
    """Each with the exit status and the output that the page shows."""
    for block in re.findall(r"```console\n(.*?)```", page.replace("\\\n", ""), re.DOTALL):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = entry.partition("\n")
            yield command, int(command.partition("# exit ")[2] or 0), shown


def plain(text):
    return " ".join(re.sub(r"\d\d:\d\d:\d\d", "TIME", text).split())


def test_each_command_does_what_the_page_shows(dgxlens, tmp_path):
    with contextlib.ExitStack() as stack:
        host = Host(simulator, tmp_path, stack)
        deploy("spark", host.sidecar.admin_url, host.sidecar.admin_token)
        incident, page = INCIDENT, RUNBOOK.read_text().replace(EXCHANGE, host.leak())
        for command, status, shown in commands(page):
            _, *words = shlex.split(command.replace(INCIDENT, incident), comments=True)
            if words == ["deploy"]:
                host.deploy(RIGHT_FIX)
                continue
            ran = dgxlens(*words)
            assert ran.status == status, ran.out + ran.err
            incident = ran.out.split()[0] if words[:2] == ["incident", "open"] else incident
            for part in re.split(r"\n|\.\.\.", shown.replace(INCIDENT, incident)):
                assert plain(part) in plain(ran.out), command
    assert incident != INCIDENT
