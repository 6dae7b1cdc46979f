"""Files that plainly start vLLM, in a form that no reader takes. They must not pass in silence."""

import re
from pathlib import Path

from dgxlens_lint.text import Text

REASON = "this seems to start vLLM, in a form that is not read; pipe its command to dgxlens lint -"

_SUFFIXES = re.compile(
    r"\.(mk|just|conf|cfg|toml|py|tf|hcl|nomad|nix|ps1|bat|cmd|zsh|fish|pbs|plist|j2|tpl|tmpl)"
)
_PROSE = re.compile(r"readme|changelog|changes|notes?|todo|install|news|history|faq", re.IGNORECASE)
_MAKEFILE = re.compile(r"(gnu)?makefile|\.?justfile|.*\.(mk|just)", re.IGNORECASE)
_SERVES = r"""\bvllm["', ]+serve\b|vllm\.entrypoints\.openai\.api_server(?![\w.]| import)"""
_COMMAND = re.compile(_SERVES)
_COMMAND_OR_IMAGE = re.compile(rf"{_SERVES}|vllm/vllm-openai|nvcr\.io/nvidia/vllm")
_COMMAND_IN_PYTHON = re.compile(rf"""(?<=["'])(?:{_SERVES}|vllm/vllm-openai)""")
_RUNS_PROGRAMS = re.compile(r"\b(subprocess|os\.(system|exec|popen)|containers\.(run|create))")
_ONLY_MENTION = re.compile(r"(^|\s)(#|//)|^\s*;|\b(echo|printf|p?grep|pkill)\b[^;&|]*$|`$")


def may_be_launcher(path: Path) -> bool:
    return bool(_SUFFIXES.fullmatch(path.suffix.lower()))


def is_makefile(path: Path) -> bool:
    return bool(_MAKEFILE.fullmatch(path.name))


def start_in(text: Text, path: Path) -> Text | None:
    """Where it starts vLLM, outside comments and prose."""
    if "vllm" not in text or "\0" in text or _PROSE.fullmatch(path.name):
        return None
    if path.suffix == ".py" and not _RUNS_PROGRAMS.search(text):
        return None
    # In YAML an image by itself, as in a Kustomize overlay, starts nothing.
    patterns = {".py": _COMMAND_IN_PYTHON, ".yaml": _COMMAND, ".yml": _COMMAND}
    for found in patterns.get(path.suffix.lower(), _COMMAND_OR_IMAGE).finditer(text):
        before = str(text[max(0, found.start() - 200) : found.start()]).rpartition("\n")[2]
        if not _ONLY_MENTION.search(before):
            return text[found.start() : found.end()]
    return None
