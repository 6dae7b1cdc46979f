"""Write the vllm role's defaults and argument specs from `ServerSpec`."""

from pathlib import Path
from typing import Any, get_type_hints

import yaml

from dgxlens.deploy.rollout import ranks
from dgxlens_lint.deployment import MASTER_PORT
from dgxlens_lint.deployment.spec import SETTINGS, ServerSpec, default_of, field_of

ROLE = Path(__file__).parents[1] / "roles/vllm"
HEADER = "---\n# `make generated` writes this from lint/dgxlens_lint/deployment/spec.py.\n"

# These hold for the whole host, so they are no part of one server's spec.
OF_THE_HOST: dict[str, dict[str, Any]] = {
    "vllm_hf_token": {
        "default": "{{ lookup('ansible.builtin.env', 'HF_TOKEN') }}",
        "type": "str",
        "no_log": True,
        "description": "The Hugging Face token. The host keeps it, so later runs need none.",
    },
    "vllm_hf_cache": {
        "default": "auto",
        "type": "str",
        "description": "A Hugging Face cache on the host. `auto` takes the login user's or root's"
        " if it holds the model, else `/var/lib/dgxlens/huggingface`.",
    },
    "vllm_cluster": {
        "default": "",
        "type": "str",
        "description": "Hosts that share this name [serve one model together](../hosts.md). The"
        " first in the inventory is the head. Their settings may differ only in `vllm_environment`"
        " and `vllm_gpus`. With 2, 4 or 8 hosts each layer is split over all GPUs, and otherwise"
        " each host gets some of the layers. On their link, the ranks meet at TCP port"
        f" {MASTER_PORT} and are watched on UDP port {ranks.PORT}.",
    },
    "vllm_instances": {
        "default": [],
        "type": "list",
        "elements": "dict",
        "no_log": True,
        "description": "[Several servers on one host](../hosts.md), each with a `name`"
        " and the variables in which it differs. Each needs its own `vllm_port`, `wirelog_port` and"
        " `wirelog_admin_port`, and either its own `vllm_gpus` or a share of the memory.",
    },
}
OTHER_INPUTS = {
    "preflight_registry": {"type": "str", "description": "The preflight role's."},
    "exporters_textfile_directory": {"type": "str", "description": "The exporters role's."},
    "wirelog_rotate": {"type": "raw", "description": "The wirelog role's."},
    "grafana_rotate": {"type": "bool", "description": "The grafana role's."},
    "_vllm_concludes_later": {
        "type": "bool",
        "description": "True leaves a failure to the play, which must import `conclude`.",
    },
}
RESULTS = (
    "The entry point `variables` gives `_vllm_servers` and `_vllm_servers_with_secrets` without a"
    " task, as dgxlens.deploy.servers lists them. After `preflight`, `_vllm_problems` says why a"
    " hand-started server will not do, and `_vllm_model_sizes` has the GB of each server's weights."
    " The facts `_vllm_misspelt` and `_vllm_notes` hold what the"
    " operator should know, `_vllm_verdicts` a line on each server,"
    " and `_vllm_rollout` how the last rollout went. `_vllm_failure` is set"
    " to one that failed, and `_vllm_unverified` if one proved nothing."
)


def files() -> dict[Path, str]:
    options = {name: _option(name) for name in SETTINGS} | OF_THE_HOST | OTHER_INPUTS
    defaults = {name: one["default"] for name, one in options.items() if "default" in one}
    main = {
        "short_description": "Serve a model with vLLM on loopback, behind the lint gate",
        "description": RESULTS,
        "options": {
            name: {key: value for key, value in one.items() if key != "default"}
            for name, one in options.items()
        },
    }
    return {
        ROLE / "defaults/main.yml": _yaml(defaults),
        ROLE / "meta/argument_specs.yml": _yaml(
            {"argument_specs": {"main": main, "preflight": main}}
        ),
    }


def _option(name: str) -> dict[str, Any]:
    """A value with several forms is `raw` to Ansible, and `ServerSpec.parse` checks it."""
    hint, setting = get_type_hints(ServerSpec)[field_of(name)], SETTINGS[name]
    return {
        "type": hint.__name__ if hint in (bool, int, str) else "raw",
        **({"no_log": True} if setting.is_secret else {}),
        "description": setting.description or "The wirelog role's.",
        **({"default": default_of(name)} if name.startswith("vllm_") else {}),
    }


def _yaml(document: object) -> str:
    return HEADER + yaml.safe_dump(document, sort_keys=False, width=90)


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
