"""Folders and files in one round trip, where `copy` takes up to three for each."""

from __future__ import annotations

import os
import secrets
import shlex
import stat
import tempfile
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: dgxlens_files
short_description: Make folders, and write files whole
description:
  - Goes by the order of the options below, and of each list. Text gets a final newline.
  - Any entry may have C(uid), which is also its group, and C(mode).
  - C(validate) is a command in which %s stands for the new file. It runs only if the text
    changed, and the file goes live only if it succeeds.
options:
  folders:
    description: Each with C(path). Mode 0700.
    type: list
    elements: dict
  generate:
    description: >-
      Each with C(path), which gets a random secret if C(anew) is true. Else it keeps its own, and
      if it has none it takes C(copy), the controller's, or a random one. They are returned in
      C(generated) by file name, so the task needs C(no_log). C(notes) tells of each that differed
      from its copy. Mode 0600.
    type: list
    elements: dict
  secrets:
    description: Each with C(path), C(content) and perhaps C(validate). Never shown. Mode 0600.
    type: list
    elements: dict
  files:
    description: The same, but shown by --diff. Mode 0644.
    type: list
    elements: dict
  prune:
    description: Patterns, such as /etc/x/*.yml. Files that match and are not listed are removed.
    type: list
    elements: str
"""

_RESTORED = "{} was missing on the host, and has been restored from the controller's copy."
_REPLACED = "{} had changed on the host, and has now replaced the controller's copy."


class Module(AnsibleModule):  # type: ignore[misc]
    def log(self, msg: str, log_args: object = None) -> None:
        """Ansible would copy every file's text into the host's journal."""


class Changes:
    def __init__(self, module: AnsibleModule) -> None:
        self.module = module
        self.paths: list[str] = []
        self.notes: list[str] = []
        self.diffs: list[dict[str, str]] = []

    def make_folder(self, entry: dict[str, Any]) -> None:
        path = Path(entry["path"])
        if not path.is_dir():
            self.paths.append(str(path))
            if self.module.check_mode:
                return
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir(mode=int(entry["mode"], 8))
            path.mkdir(mode=0o700)
        self._set_access(path, entry)

    def generate(self, entry: dict[str, Any]) -> str:
        path = Path(entry["path"])
        own, copy = (_text_of(path) or "").strip("\ufeff \t\r\n"), entry["copy"]
        value = ("" if entry["anew"] else own or copy) or secrets.token_hex(24)
        if copy and not entry["anew"] and own != copy:
            self.notes.append((_REPLACED if own else _RESTORED).format(path))
        self.write({**entry, "content": value, "validate": None}, shown=False)
        return value

    def write(self, entry: dict[str, Any], shown: bool) -> None:
        path, text = Path(entry["path"]), entry["content"]
        text += "" if text.endswith("\n") else "\n"
        before = _text_of(path)
        if before == text:
            self._set_access(path, entry)
            return
        self._note(path, before or "", text, shown)
        if self.module.check_mode:
            return
        # Not beside the live file under a name that a pattern of its service could match.
        descriptor, draft = tempfile.mkstemp(prefix=".", suffix=".draft", dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(text.encode("utf-8", "surrogateescape"))
                file.flush()
                os.fsync(descriptor)
            _give(Path(draft), entry)
            self._validate(entry["validate"], draft, path)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)

    def prune(self, pattern: str, listed: set[Path]) -> None:
        for path in sorted(Path("/").glob(pattern.lstrip("/"))):
            if path.is_file() and path not in listed:
                self._note(path, "", "", shown=False)
                if not self.module.check_mode:
                    path.unlink()

    def _validate(self, command: str | None, draft: str, path: Path) -> None:
        if command:
            words = [word.replace("%s", draft) for word in shlex.split(command)]
            status, out, err = self.module.run_command(words, expand_user_and_vars=False)
            if status:
                said = f"{out}{err}".strip()
                self.fail(f"The new {path} was refused, and the old one stays:\n{said}")

    def _set_access(self, path: Path, entry: dict[str, Any]) -> None:
        now = path.stat()
        owner = os.geteuid() if entry["uid"] is None else entry["uid"]
        if (now.st_uid, stat.S_IMODE(now.st_mode)) != (owner, int(entry["mode"], 8)):
            self.paths.append(str(path))
            if not self.module.check_mode:
                _give(path, entry)

    def _note(self, path: Path, before: str, after: str, shown: bool) -> None:
        self.paths.append(str(path))
        names = {"before_header": str(path), "after_header": str(path)}
        self.diffs.append(
            {**names, "before": before, "after": after}
            if shown
            else {"prepared": f"{path} changes. Its text is not shown."}
        )

    def fail(self, message: str) -> None:
        self.module.fail_json(msg=message, changed=bool(self.paths), invocation={})


def _text_of(path: Path) -> str | None:
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        return None


def _give(path: Path, entry: dict[str, Any]) -> None:
    uid = entry["uid"]
    os.chown(path, *((os.geteuid(), -1) if uid is None else (uid, uid)))
    path.chmod(int(entry["mode"], 8))


def _entries(mode: str, **more: dict[str, Any]) -> dict[str, Any]:
    options = {"path": {"type": "path", "required": True}, "uid": {"type": "int"}, **more}
    options["mode"] = {"default": mode}
    return {"type": "list", "elements": "dict", "default": [], "options": options, "no_log": False}


def main() -> None:
    module = Module(
        {
            "folders": _entries("0700"),
            "generate": _entries(
                "0600", anew={"type": "bool", "default": False}, copy={"default": ""}
            ),
            "secrets": _entries("0600", content={"required": True, "no_log": True}, validate={}),
            "files": _entries("0644", content={"required": True}, validate={}),
            "prune": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    given, changes = module.params, Changes(module)
    listed = {Path(one["path"]) for kind in ("generate", "secrets", "files") for one in given[kind]}
    try:
        for entry in given["folders"]:
            changes.make_folder(entry)
        generated = {Path(one["path"]).name: changes.generate(one) for one in given["generate"]}
        for kind in ("secrets", "files"):
            for entry in given[kind]:
                changes.write(entry, shown=kind == "files")
        for pattern in given["prune"]:
            changes.prune(pattern, listed)
    except OSError as error:
        changes.fail(f"{error.filename}: {error.strerror}")
    module.exit_json(
        changed=bool(changes.paths),
        paths=list(dict.fromkeys(changes.paths)),
        diff=changes.diffs if module._diff else [],
        generated=generated,
        notes=changes.notes,
        invocation={},
    )


if __name__ == "__main__":
    main()
