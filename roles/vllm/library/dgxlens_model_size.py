"""How large a model's weights are, by its own files or by the Hub's listing."""

from __future__ import annotations

import http.client
import json
import urllib.parse
import urllib.request
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: dgxlens_model_size
short_description: Measure a model's weights
description: Returns C(size_gb), which is null if it cannot be known.
options:
  model: {description: A Hugging Face id or an absolute path., type: str, required: true}
  revision: {description: Of that id., type: str}
  hub: {description: The Hub's URL. Empty asks none., type: str}
  token: {description: For a gated or private model., type: str}
"""


def size_gb(files: dict[str, int]) -> float | None:
    """A repository may hold the weights in several formats, of which vLLM reads one."""
    for suffix in (".safetensors", ".bin", ".pt"):
        named = [name for name in files if name.endswith(suffix)]
        # Mistral's hold one consolidated file beside the usual shards.
        if weights := [name for name in named if not name.startswith("consolidated")] or named:
            return sum(files[name] for name in weights) / 1e9
    return None


def on_the_host(path: Path) -> float | None:
    if path.is_file():
        return path.stat().st_size / 1e9
    return size_gb({one.name: one.stat().st_size for one in path.glob("*") if one.is_file()})


def on_the_hub(hub: str, model: str, revision: str, token: str) -> float | None:
    path = f"{urllib.parse.quote(model)}/revision/{urllib.parse.quote(revision, safe='')}"
    try:
        request = urllib.request.Request(f"{hub.rstrip('/')}/api/models/{path}?blobs=true")
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urllib.request.urlopen(request, timeout=20) as reply:
            files = {one["rfilename"]: one["size"] for one in json.load(reply)["siblings"]}
        return size_gb({name: size for name, size in files.items() if "/" not in name})
    except (OSError, http.client.HTTPException, LookupError, TypeError, ValueError):
        return None


def main() -> None:
    module = AnsibleModule(
        {
            "model": {"required": True},
            "revision": {"default": "main"},
            "hub": {"default": "", "no_log": True},
            "token": {"default": "", "no_log": True},
        },
        supports_check_mode=True,
    )
    given = module.params
    if given["model"].startswith("/"):
        size = on_the_host(Path(given["model"]))
    else:
        asked = [given[name] for name in ("hub", "model", "revision", "token")]
        size = on_the_hub(*asked) if given["hub"] else None
    module.exit_json(changed=False, size_gb=size)


if __name__ == "__main__":
    main()
