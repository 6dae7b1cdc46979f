"""The variables of our own `vllm` role: in an inventory, or in a plain file of variables."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from dgxlens_lint.deployment import DEFAULTS, PROFILES, VariableError, boolean, plan_for
from dgxlens_lint.readers import inventory, plan
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Port, Server
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import UNKNOWN, Text

GROUP = "gpu_hosts"

_OTHERS = ("vllm_profile", "vllm_managed", "vllm_lint_waivers", "wirelog_port", "ansible_host")
_BEAR_ON_NO_RULE = (
    "vllm_port",
    "vllm_served_model_name",
    "vllm_tensor_parallel_size",
    "vllm_max_model_len",
)


def are_set(variables: Mapping[str, Node]) -> bool:
    return any(name in variables for name in DEFAULTS if name != "vllm_port")


def read_inventory(folder: Path, reading: Reading) -> Iterator[Server]:
    found = reading.project.once(inventory.inventory_in, folder)
    reading.related |= found.files
    reading.unchecked += found.unchecked
    if not reading.project.is_first_to_ask(folder):
        return
    ours = [host for host in found.hosts if GROUP in host.groups]
    for host in ours or [host for host in found.hosts if are_set(host.variables)]:
        at = host.name if isinstance(host.name, Text) else reading.project.read(reading.path)[:0]
        yield from read(host.variables, at, reading, host.name)


def read(
    variables: Mapping[str, Node], at: Text, reading: Reading, host: str = ""
) -> Iterator[Server]:
    nodes = _rendered(variables)
    places = {name: place for name in DEFAULTS if (place := variables.get(name, ABSENT).at.place)}
    values = {name: node.plain() for name, node in nodes.items()}
    unresolved = [
        name for name in DEFAULTS if UNKNOWN in json.dumps(values.get(name), ensure_ascii=False)
    ]
    for name in unresolved:
        reading.note(
            variables[name].at,
            f"{name} is not known: {nodes[name].at.why_unknown or 'a part is not'}",
        )
        if name in _BEAR_ON_NO_RULE:
            del values[name]
    unseen = Server(at, is_partial=True)
    try:
        if not boolean("vllm_managed", values.get("vllm_managed", True)):
            reading.note(
                nodes["vllm_managed"].at, "vLLM is started by hand; a deploy lints its flags"
            )
            yield unseen
        elif set(unresolved) - {"vllm_extra_args", *_BEAR_ON_NO_RULE}:
            yield unseen
        else:
            yield _server(values, {**places, "": at.place} if at.place else places, host)
    except VariableError as error:
        yield unseen._replace(
            refusal=variables.get(error.variable, Node(None, at)).at.derive(str(error))
        )


def _server(values: dict[str, object], places: Mapping[str, object], host: str) -> Server:
    profile = str(values.get("vllm_profile", "")).lower()
    # Profiles differ in nothing that a rule minds, but for a Spark's memory.
    planned = plan_for(values, profile if profile in PROFILES else "generic")
    listed = values.get("vllm_lint_waivers")
    waivers = [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
    return plan.server_of(planned, places)._replace(  # type: ignore[arg-type]
        hosts=[host, str(values.get("ansible_host", host))],
        ports=[Port("sidecar", str(values.get("wirelog_port", 8001)), str(planned.port))],
        waivers={str(one.get("rule")): str(one["reason"]) for one in waivers if one.get("reason")},
    )


def _rendered(variables: Mapping[str, Node]) -> dict[str, Node]:
    nodes = {name: variables[name] for name in (*DEFAULTS, *_OTHERS) if name in variables}
    if not any("{{" in str(node.plain()) or "{%" in str(node.plain()) for node in nodes.values()):
        return nodes
    from dgxlens_lint.syntax.ansible_jinja import Templar  # Jinja is slow to import.

    templar = Templar(
        {name: Node.of(value, Text()) for name, value in DEFAULTS.items()} | dict(variables)
    )
    return {name: templar.node(node) for name, node in nodes.items()}
