"""Read how a hand-started vLLM runs. Its secrets are masked before they leave the host."""

from __future__ import annotations

import contextlib
import http.client
import json
import re
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: dgxlens_running_vllm
short_description: Describe a vLLM that dgxlens did not start
description: Returns what C(dgxlens.deploy.unmanaged_server.Running) lists.
options:
  url: {description: Where it listens., type: str, required: true}
  pids: {description: The processes behind that port., type: list, elements: int}
  key: {description: Its API key., type: str}
"""

MASK = "********"
SECRET_FLAGS = ("--api-key", "--hf-token")
SECRET_SETTING = re.compile(
    r"""^(["']?(?:api[-_]key|hf[-_]token)["']?\s*:).*(?:\n(?:[ \t]+|- ).*)*""", re.MULTILINE
)


def is_vllm(argv: list[str]) -> bool:
    return any(
        word.startswith("vllm.entrypoints.") or (Path(word).name, after) == ("vllm", "serve")
        for word, after in zip(argv, [*argv[1:], ""], strict=True)
    )


def find_process(pids: list[int]) -> tuple[int, list[str]] | None:
    for pid in pids:
        with contextlib.suppress(OSError):
            argv = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").rstrip("\0").split("\0")
            if is_vllm(argv):
                return pid, argv
    return None


def masked(argv: list[str]) -> list[str]:
    words, hiding = [], False
    for word in argv:
        name, equals, _ = word.partition("=")
        if word.startswith("--"):
            flag = name.replace("_", "-")  # vLLM takes underscores and abbreviations
            hiding = len(flag) > 4 and any(secret.startswith(flag) for secret in SECRET_FLAGS)
            words.append(f"{name}={MASK}" if hiding and equals else word)
        else:
            words.append(MASK if hiding else word)
    return words


def config_text(pid: int, argv: list[str]) -> str | None:
    """The --config file as the process sees it, which may be inside a container."""
    if "--config" in argv[:-1]:
        name = argv[argv.index("--config") + 1]
        with contextlib.suppress(OSError):
            path = Path(f"/proc/{pid}/{'root' if name.startswith('/') else 'cwd'}/{name}")
            text = path.read_text("utf-8-sig", errors="replace")
            return SECRET_SETTING.sub(rf'\1 "{MASK}"', text)
    return None


def get(url: str, key: str) -> tuple[int | None, dict[str, Any]]:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {key}"} if key else {})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(request, timeout=10) as reply:
            return reply.status, dict(json.load(reply))
    except urllib.error.HTTPError as error:
        return error.code, {}
    except (OSError, TypeError, ValueError, http.client.HTTPException):
        return None, {}


def main() -> None:
    module = AnsibleModule(
        {
            "url": {"required": True},
            "pids": {"type": "list", "elements": "int", "default": []},
            "key": {"default": "", "no_log": True},
        },
        supports_check_mode=True,
    )
    url, key = module.params["url"], module.params["key"].strip()
    process = find_process(module.params["pids"])
    status, models = get(f"{url}/v1/models", key) if module.params["pids"] else (None, {})
    served = (models.get("data") or [{}])[0]
    running = {
        "status": status,
        "release": get(f"{url}/version", key)[1].get("version") if status else None,
        "served_name": served.get("id"),
        "model": served.get("root"),
        "argv": masked(process[1]) if process else None,
        "config_text": config_text(*process) if process else None,
    }
    module.exit_json(changed=False, running=running)


if __name__ == "__main__":
    main()
