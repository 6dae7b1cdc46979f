"""A host's variables -> its servers, as the roles loop over them and as Docker runs them."""

import difflib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from dgxlens.deploy.host import Host, cache_for
from dgxlens.errors import UserError
from dgxlens_lint.deployment import DEFAULT_SERVER, INSTANCES, Plan, boolean, entries_of, servers_of

# An entry may set these, and they stay out of what Ansible prints.
_SECRETS = ("vllm_environment", "wirelog_upstream_key")

_IN_THE_IMAGE = "/vllm-workspace/"


def servers(settings: Mapping[str, Any], instances: object) -> list[dict[str, Any]]:
    """`settings` holds each variable that may differ between servers, as the host has it."""
    for entry in entries_of(instances):
        _refuse_strangers(entry, ["name", *settings, *_SECRETS])
    return [
        {name: value for name, value in server.items() if name not in _SECRETS}
        | {"suffix": suffix_of(server["name"])}
        | {"vllm_managed": boolean("vllm_managed", server.get("vllm_managed", True))}
        for server in servers_of({**settings, INSTANCES: instances})
    ]


def secret_of(server: Mapping[str, Any], variable: str, instances: object, usual: object) -> object:
    entry = next(entry for entry in entries_of(instances) if entry["name"] == server["name"])
    return entry.get(variable, usual)


def claims(
    servers: Sequence[Mapping[str, Any]], service: str, *variables: str
) -> dict[str, dict[str, object]]:
    """For preflight: each server's service, with its ports by the variable that sets them."""
    return {
        service + server["suffix"]: {
            f"{name} of {server['name']}" if server["suffix"] else name: server[name]
            for name in variables
        }
        for server in servers
    }


def suffix_of(name: str) -> str:
    """What sets a server's units and folders apart."""
    return "" if name == DEFAULT_SERVER else f"-{name}"


def _refuse_strangers(entry: Mapping[str, Any], known: list[str]) -> None:
    for name in map(str, entry.keys() - set(known)):
        meant = [one for one in known if one.partition("_")[2] == name]
        meant = meant or difflib.get_close_matches(name, known, n=1, cutoff=0.85)
        advice = f"Did you mean {meant[0]}?" if meant else "Set it for the whole host."
        raise UserError(f"{INSTANCES}: {entry['name']} cannot have {name}. {advice}")


def docker_options(plan: Plan, host: Host) -> list[str]:
    templates = [
        value for flag, value in itertools.pairwise(plan.arguments) if flag == "--chat-template"
    ]
    on_the_host = [
        path
        for path in (plan.model, *templates[-1:])
        if path.startswith("/") and not path.startswith(_IN_THE_IMAGE)
    ]
    return [
        *([] if plan.profile == "cpu" else [_gpus_option(plan)]),
        f"--volume={cache_for(host, plan.model)['path']}:/root/.cache/huggingface",
        # Unlike --volume, --mount says so when the path is missing.
        *(f"--mount=type=bind,ro,src={path},dst={path}" for path in on_the_host),
        # The official images start `vllm serve` by themselves, and NVIDIA's do not.
        "--entrypoint=vllm",
    ]


def _gpus_option(plan: Plan) -> str:
    # Docker reads the value as CSV, so the quotes must reach it.
    return f'--gpus="device={",".join(map(str, plan.gpus))}"' if plan.gpus else "--gpus=all"
