"""The inventory that `dgxlens init` writes: the hosts, and the vLLM that each is pinned to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from dgxlens.deploy import gate
from dgxlens.errors import UserError
from dgxlens_lint.deployment import DEFAULTS, PROFILES, ServerSpec, VariableError, plan_for

_HOSTS = """\
# The machines that `dgxlens deploy` provisions. Each needs SSH and sudo.
# What is set for one host here wins over group_vars/gpu_hosts.yml.
gpu_hosts:
  hosts:
{hosts}
# To watch all hosts from one other machine, name it here.
# monitoring_hosts:
#   hosts:
#     monitor.example.com:
"""

_SETTINGS = """\
# Settings for every GPU host. After an edit: dgxlens lint inventory && dgxlens deploy

# Pinned, so that upgrading dgxlens never upgrades vLLM or swaps the model.
{pins}
# These three must agree, and a deploy stops if they do not.
{switches}
# vllm_extra_args: [--max-num-seqs, "8"]
# vllm_managed: false                  # watch a vLLM that you started yourself

# wirelog_listen_address: 100.64.0.7   # one interface, such as Tailscale's, instead of all
# wirelog_public_name: spark.example.ts.net
"""

_RECEIVERS = """\
# Who is told of a fault. Until one is set, alerts reach nobody. Keep the URLs in Ansible Vault.
# After an edit: dgxlens deploy && dgxlens alert test

# alertmanager_slack_url: https://hooks.slack.com/services/...
# alertmanager_webhook_url: https://hooks.example.com/dgxlens

# A service elsewhere that raises the alarm when the pings stop, as when a host freezes.
# alertmanager_dead_mans_url: https://pings.example.com/spark
"""
_SWITCHES = ("vllm_reasoning_parser", "vllm_enable_thinking", "vllm_skip_special_tokens")


class Entry(NamedTuple):
    name: str
    connection: Mapping[str, str]
    pins: Mapping[str, str]


class Pins(NamedTuple):
    variables: Mapping[str, str]
    warnings: str
    """The linter's, if the model or release that was asked for draws any."""


def pins_for(profile: str, model: str | None, version: str | None) -> Pins:
    asked = {"vllm_model": model, "vllm_version": version}
    try:
        given = {name: value for name, value in asked.items() if value is not None}
        plan = plan_for(given, profile)
    except VariableError as error:
        raise UserError(str(error)) from None
    if "{" in plan.model:  # Ansible would take it for a template
        raise UserError(f"{plan.model!r} is not a model's name or folder.")
    pins = {
        "vllm_profile": profile,
        "vllm_version": plan.release,
        "vllm_image": plan.image,
        "vllm_model": plan.model,
    }
    verdict = gate.before_connecting(ServerSpec.parse(pins))
    if verdict.rejected:
        raise UserError(f"a deploy would refuse this, so nothing was written.\n{verdict.report}")
    # One edit then moves the image, and the release that the linter checks it as.
    pins["vllm_image"] = PROFILES[plan.profile].repository + ":v{{ vllm_version }}"
    return Pins(pins, verdict.report)


def refuse_to_overwrite(folder: Path) -> None:
    """Ansible reads every file of the folder as one inventory, so ours cannot go beside others."""
    try:
        taken = any(folder.iterdir())
    except FileNotFoundError:
        taken = folder.is_symlink()
    except OSError:
        taken = True
    if taken:
        raise UserError(
            f"./{folder} is already there, and nothing was changed. Add hosts to it by hand, or"
            " run this in another folder."
        )


def write(folder: Path, entries: Sequence[Entry]) -> list[Path]:
    first, *others = (entry.pins for entry in entries)
    shared = {name: pin for name, pin in first.items() if all(o.get(name) == pin for o in others)}
    # A Spark that is added later must not inherit a DGX's share of memory.
    shared.pop("vllm_profile", None)
    shared.pop("vllm_cluster", None)  # nor join a cluster unasked
    pins = _lines(shared)
    if not {"vllm_image", "vllm_model"} <= shared.keys():
        pins += "# The hosts differ in the rest, which is in hosts.yml.\n"
    switches = _lines({name: DEFAULTS[name] for name in _SWITCHES})
    texts = {
        folder / "hosts.yml": _HOSTS.format(hosts="".join(_host(one, shared) for one in entries)),
        folder / "group_vars/gpu_hosts.yml": _SETTINGS.format(pins=pins, switches=switches),
        folder / "group_vars/all.yml": _RECEIVERS,
    }
    try:
        (folder / "group_vars").mkdir(parents=True)
        for path, text in texts.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise UserError(f"cannot write {error.filename or folder}: {error.strerror}.") from None
    return list(texts)


def _host(entry: Entry, shared: Mapping[str, str]) -> str:
    own = {name: pin for name, pin in entry.pins.items() if name not in shared}
    connection = {
        name: int(value) if name == "ansible_port" else value
        for name, value in entry.connection.items()
    }
    text = _lines({entry.name: {**connection, **own}}).replace(": {}\n", ":\n")
    return "".join(f"    {line}\n" for line in text.splitlines())


def _lines(values: Mapping[str, object]) -> str:
    return yaml.safe_dump(dict(values), sort_keys=False, width=1000) if values else ""
