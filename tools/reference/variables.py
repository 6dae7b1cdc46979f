"""The variables of the Ansible roles, with their defaults."""

import json

import yaml

from tools.reference import ROOT

ROLES = ("vllm", "wirelog", "preflight", "exporters", "prometheus", "alertmanager", "grafana")
OPENING = """\
# Role variables

Set them in `inventory/group_vars/gpu_hosts.yml`, for one host in the inventory, or for one run with
`-e`. Keep secrets in Ansible Vault or the environment, never after `-e`. `make generated` writes
this page from each role's `meta/argument_specs.yml`.
"""
COMPUTED = {
    "vllm_hf_token": "`$HF_TOKEN`",
    "wirelog_public_name": "",
    "exporters_gpu_port": "`9401`, or `9400` if `existing`",
    "exporters_gpu_address": "that port on loopback",
    "grafana_existing_token": "`$GRAFANA_TOKEN`",
    "alertmanager_managed": "as `prometheus_managed`",
}


def text() -> str:
    return "\n".join([OPENING, *map(_section, ROLES)])


def _section(role: str) -> str:
    folder = ROOT / "roles" / role
    spec = yaml.safe_load((folder / "meta/argument_specs.yml").read_text())["argument_specs"][
        "main"
    ]
    defaults = yaml.safe_load((folder / "defaults/main.yml").read_text())
    lines = [f"## {role}", "", f"{spec['short_description']}.", ""]
    lines += ["| Variable | Default | Meaning |", "|---|---|---|"]
    for name, option in spec["options"].items():
        if name in defaults:
            default = COMPUTED.get(name, _shown(defaults[name]))
            lines.append(f"| `{name}` | {default} | {option['description']} |")
    if others := [
        f"`{name}`" for name in spec["options"] if name[0] != "_" and name not in defaults
    ]:
        lines += ["", f"It also reads {', '.join(others)}."]
    return "\n".join([*lines, ""])


def _shown(value: object) -> str:
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"
