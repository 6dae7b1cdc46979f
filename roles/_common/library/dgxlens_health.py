"""Watch a unit for a while. The action of the same name calls this until the wait is over."""

from __future__ import annotations

import contextlib
import http.client
import re
import time
import urllib.request
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: dgxlens_health
short_description: Wait until a unit answers
description: Shows its progress meanwhile, and fails with its last lines as soon as it exits.
options:
  unit: {description: The unit's name., type: str, required: true}
  url: {description: Answers 200 once it is healthy., type: str, required: true}
  timeout: {description: Seconds to wait., type: int, required: true}
  secret_files: {description: Their contents are never shown., type: list, elements: path}
  invocation: {description: The start that is watched. The action sets it., type: str}
"""

LAST_LINES = 40
COLOURS_AND_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def answers(url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError, http.client.HTTPException), direct.open(url, timeout=5):
        return True
    return False


def state_of(module: AnsibleModule) -> tuple[bool, str]:
    """Whether the unit runs, and the id of its latest start."""
    command = ["systemctl", "show", "--property=ActiveState,InvocationID", module.params["unit"]]
    shown = dict(line.split("=", 1) for line in module.run_command(command)[1].splitlines())
    return shown["ActiveState"] == "active", shown["InvocationID"]


def last_lines(module: AnsibleModule, invocation: str) -> list[str]:
    module.run_command(["journalctl", "--sync"])
    match = f"_SYSTEMD_INVOCATION_ID={invocation}" if invocation else f"-u{module.params['unit']}"
    command = ["journalctl", match, f"--lines={LAST_LINES}", "--output=cat", "--all", "--quiet"]
    text = module.run_command(command, errors="replace")[1]
    for path in module.params["secret_files"]:
        with contextlib.suppress(OSError):
            text = text.replace(Path(path).read_text().strip() or "\0", "********")
    # A progress bar redraws its line: the last drawing counts.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return [COLOURS_AND_CONTROLS.sub("", line)[:500].rstrip() for line in lines if line.strip()]


def main() -> None:
    module = AnsibleModule(
        {
            "unit": {"required": True},
            "url": {"required": True},
            "timeout": {"required": True, "type": "int"},
            "secret_files": {"type": "list", "elements": "path", "default": [], "no_log": False},
            "invocation": {},
        }
    )
    invocation = module.params["invocation"] or state_of(module)[1]
    deadline = time.monotonic() + module.params["timeout"]
    while (alive := state_of(module) == (True, invocation)) and time.monotonic() < deadline:
        if answers(module.params["url"]):
            module.exit_json(state="healthy")
        time.sleep(0.3)
    state = "starting" if alive else "exited"
    module.exit_json(state=state, invocation=invocation, lines=last_lines(module, invocation))


if __name__ == "__main__":
    main()
