"""The variables of the Ansible roles, with their defaults."""

import inspect
import json

import yaml

from dgxlens.deploy.preflight import CHECKS
from dgxlens_lint.deployment import PROFILES, weights_gb
from tools.reference import ROOT
from tools.reference._markdown import table

ROLES = ("vllm", "wirelog", "preflight", "exporters", "prometheus", "alertmanager", "grafana")
OPENING = """\
# Role variables

Set them in `inventory/group_vars/gpu_hosts.yml`, for one host in the inventory, or for one run with
`-e`. Keep secrets in Ansible Vault or the environment, never after `-e`.
"""
_PROFILES = """\
## Profiles

`spark` is chosen for a GB10, `dgx` for any other DGX, `generic` for any other NVIDIA GPU, and `cpu`
for a host with none. A profile gives these defaults.
"""
_CHECKS = """\
## Preflight's checks

A deploy reports all of a host's problems, each with its fix, before it changes anything. It
installs Docker and NVIDIA's container toolkit where they are missing, and never a driver. A further
check, `token`, never fails: it notes a download without a Hugging Face token.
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
    return "\n".join([OPENING, *map(_section, ROLES), _PROFILES, _profiles(), _CHECKS, _checks()])


def _profiles() -> str:
    rows = [
        (
            f"`{name}`",
            f"`{one.repository}`",
            f"`{one.model}`",
            f"{weights_gb(one.model)} GB",
            str(one.memory_share or ""),
            " ".join(f"`{flag} {value}`" for flag, value in one.flags),
        )
        for name, one in PROFILES.items()
    ]
    return table(
        ("Profile", "Image", "Model", "Weights, about", "Memory share", "Flags for that model"),
        rows,
    )


def _checks() -> str:
    rows = [(f"`{name}`", inspect.getdoc(check).splitlines()[0]) for name, check in CHECKS.items()]
    return table(("Check", "It fails when"), rows)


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
