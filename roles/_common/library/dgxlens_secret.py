"""Keep a generated secret on the host, so that every controller finds the same one."""

from __future__ import annotations

import os
import secrets
import tempfile
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: dgxlens_secret
short_description: Generate a secret once
description: Returns it as C(value), so the task needs C(no_log). Delete the file for a new one.
options:
  path: {description: The file., type: path, required: true}
  uid: {description: The only user who may read it., type: int, required: true}
"""


def main() -> None:
    module = AnsibleModule(
        {"path": {"required": True, "type": "path"}, "uid": {"required": True, "type": "int"}},
        supports_check_mode=True,
    )
    path = Path(module.params["path"])
    kept = path.read_text("utf-8-sig").strip() if path.exists() else ""
    value = kept or secrets.token_hex(24)
    if not kept:
        if module.check_mode:
            module.exit_json(changed=True, value=value)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(f"{value}\n")
        os.replace(file.name, path)
    changed = module.set_owner_if_different(str(path), str(module.params["uid"]), not kept)
    changed = module.set_mode_if_different(str(path), 0o600, changed)
    module.exit_json(changed=changed, value=value)


if __name__ == "__main__":
    main()
