"""Make a unit run with the files that are now on disk.

A handler is forgotten when a play dies between the change and the restart. This module instead
notes what each unit was started with, so the next play finishes the job.
"""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import json
import os
import urllib.request
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: dgxlens_service
short_description: Enable a unit and restart or reload it if its files changed
description:
  - Returns C(action), which is C(restart), C(reload), C(enable) or null.
  - Returns C(healthy) as true if there was nothing to do and C(url) answers.
options:
  unit: {description: The unit's name., type: str, required: true}
  text: {description: What the unit's file is to hold., type: str}
  url: {description: Answers 200 while it is healthy., type: str}
  restart_on: {description: What it reads at start., type: list, elements: path}
  reload_on: {description: What a reload reads again., type: list, elements: path}
"""

NOTES = Path("/var/lib/dgxlens/applied")


def digest(paths: list[str]) -> str:
    """A link counts by where it points, and a folder by all that is in it."""
    total = hashlib.sha256()
    for top in map(Path, paths):
        for path in sorted(top.rglob("*")) if top.is_dir() and not top.is_symlink() else [top]:
            if path.is_symlink():
                total.update(repr((path, os.readlink(path))).encode())
            elif path.is_file():
                total.update(repr((path, path.read_bytes())).encode())
    return total.hexdigest()


def answers(url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError, http.client.HTTPException), direct.open(url, timeout=5):
        return True
    return False


def write_unit(module: AnsibleModule, path: Path) -> list[dict[str, str]]:
    """Returns the diff."""
    before, text = path.read_text("utf-8") if path.exists() else "", module.params["text"]
    if text in (None, before):
        return []
    if not module.check_mode:
        draft = path.with_suffix(".draft")
        draft.write_text(text, "utf-8")
        draft.chmod(0o644)
        draft.replace(path)
    return [
        {"before": before, "after": text, "before_header": str(path), "after_header": str(path)}
    ]


def main() -> None:
    paths = {"type": "list", "elements": "path", "default": []}
    module = AnsibleModule(
        {
            "unit": {"required": True},
            "text": {},
            "url": {},
            "restart_on": paths,
            "reload_on": paths,
        },
        supports_check_mode=True,
    )
    unit = module.params["unit"]
    note, file = NOTES / unit, f"/etc/systemd/system/{unit}"
    diff = write_unit(module, Path(file))
    wanted = {
        "restart": digest([file, *module.params["restart_on"]]),
        "reload": digest(module.params["reload_on"]),
    }
    try:
        applied = json.loads(note.read_text())
    except (OSError, ValueError):
        applied = {}

    def unit_is(state: str) -> bool:
        return bool(module.run_command(["systemctl", f"is-{state}", unit])[0] == 0)

    def lost_its_rule() -> bool:
        """As when the host's firewall was reloaded. A start adds it again."""
        programs = ["iptables", *["ip6tables"] * Path("/proc/net/if_inet6").exists()]
        used = (name for name in programs if f"{name} -w -I" in (module.params["text"] or ""))
        tag = f"--comment {unit.removesuffix('.service')} "
        return any(tag not in module.run_command([name, "-w", "-S"])[1] for name in used)

    action: str | None
    is_stale = applied.get("restart") != wanted["restart"] or (diff and module.check_mode)
    if is_stale or not unit_is("active") or lost_its_rule():
        action = "restart"
    elif applied.get("reload") != wanted["reload"]:
        action = "reload"
    else:
        action = None if unit_is("enabled") else "enable"
    if action and not module.check_mode:
        for words in dict.fromkeys([("daemon-reload",), ("enable", unit), (action, unit)]):
            module.run_command(["systemctl", *words], check_rc=True)
        NOTES.mkdir(mode=0o700, exist_ok=True)
        note.write_text(json.dumps(wanted))
    healthy = not action and bool(module.params["url"]) and answers(module.params["url"])
    module.exit_json(changed=bool(action or diff), action=action, healthy=healthy, diff=diff)


if __name__ == "__main__":
    main()
