"""The variables of our own `vllm` role: in an inventory, or in a plain file of variables."""

import difflib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from dgxlens_lint.deployment import (
    DEFAULTS,
    INSTANCES,
    PROFILES,
    VariableError,
    boolean,
    plan_for,
    servers_of,
)
from dgxlens_lint.readers import inventory, plan
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Port, ServerConfig
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import UNKNOWN, Place, Source, Text

GROUP = "gpu_hosts"

_ONLY_OURS = {"vllm_enable_thinking", "vllm_skip_special_tokens"}
_OTHERS = (
    "vllm_profile",
    "vllm_managed",
    "vllm_lint_waivers",
    "wirelog_port",
    "wirelog_admin_port",
    "ansible_host",
    INSTANCES,
)
_PREFIXES = (
    "vllm_hf_",
    "vllm_client_",
    "vllm_start_",
    "vllm_environment",
    "vllm_verify",
    "vllm_rehearse",
    "vllm_take_over",
    "vllm_drain",
)
_BEAR_ON_NO_RULE = {
    "vllm_port",
    "vllm_served_model_name",
    "vllm_tensor_parallel_size",
    "vllm_max_model_len",
    "vllm_model_revision",
    "vllm_gpus",
}


def are_set(variables: Mapping[str, Node]) -> bool:
    """Other roles name their variables vllm_model and so on too, among many that ours lacks."""
    in_entries = {str(name) for entry in variables.get(INSTANCES, ABSENT) for name in entry.fields}
    ours = ((variables.keys() | in_entries) & DEFAULTS.keys()) - {"vllm_port"}
    foreign = [name for name in variables if name.startswith("vllm_") and not _is_ours(name)]
    return bool(ours & _ONLY_OURS) or (bool(ours) and len(foreign) < min(len(ours), 3))


def _is_ours(name: str) -> bool:
    return name in DEFAULTS or name in _OTHERS or name.startswith(_PREFIXES)


def read_inventory(folder: Path, reading: Reading) -> Iterator[ServerConfig]:
    found = reading.project.once(inventory.inventory_in, folder)
    reading.related |= found.files
    reading.unchecked += found.unchecked
    if not reading.project.is_first_to_ask(folder):
        return
    ours = [host for host in found.hosts if GROUP in host.groups]
    ours = ours or [host for host in found.hosts if are_set(host.variables)]
    for host in ours:
        at = host.name if isinstance(host.name, Text) else reading.project.read(reading.path)[:0]
        yield from read_servers(host.variables, at, reading, host.name)
    hidden: dict[Path, str] = {}
    for host in ours:
        hidden.update(inventory.hidden_files(folder, host.name, host.groups))
    for path, why in hidden.items():
        at = Source(str(path), "").text
        yield ServerConfig(at, is_partial=True, refusal=at.derive(why))


def read_servers(
    variables: Mapping[str, Node], at: Text, reading: Reading, host: str = ""
) -> Iterator[ServerConfig]:
    """One for each entry of `vllm_instances`, or else the host's only one."""
    nodes = _rendered(variables) if INSTANCES in variables else {}
    listed = nodes.get(INSTANCES, ABSENT)
    if listed.plain() == UNKNOWN:
        reason = listed.at.why_unknown or "it is set outside these files"
        reading.note(listed.at, f"{INSTANCES} is not known: {reason}")
        return
    if problem := _problem_among_servers(nodes, reading):
        yield ServerConfig(at, is_partial=True, refusal=listed.at.derive(problem))
    shared = {name: node for name, node in variables.items() if name != INSTANCES}
    for entry in [entry for entry in listed if entry.is_mapping] or [ABSENT]:
        yield read(shared | entry.fields, at, reading, host)


def _problem_among_servers(nodes: Mapping[str, Node], reading: Reading) -> str | None:
    try:
        servers_of({name: node.plain() for name, node in nodes.items()})
    except VariableError as error:
        if UNKNOWN in str(error) or repr(UNKNOWN)[1:-1] in str(error):
            reading.note(nodes[INSTANCES].at, "it is not known whether these servers overlap")
        elif error.variable == INSTANCES:  # another variable's fault is told where it is set
            return str(error)
    return None


def read(variables: Mapping[str, Node], at: Text, reading: Reading, host: str = "") -> ServerConfig:
    places = {name: place for name in DEFAULTS if (place := variables.get(name, ABSENT).at.place)}
    unseen = ServerConfig(at, is_partial=True)
    for name in variables.keys() - DEFAULTS.keys():
        if "llm" in name.lower() and (
            meant := difflib.get_close_matches(name.lower(), DEFAULTS, 1, 0.9)
        ):
            reading.note(variables[name].at, f"{name} has no effect. Did you mean {meant[0]}?")
    try:
        values = _values(_rendered(variables), reading)
        server = unseen if values is None else _server(values, places, at, host)
    except VariableError as error:
        culprit = variables[error.variable].at if error.variable in variables else at
        server = unseen._replace(refusal=culprit.derive(str(error)))
    return server._replace(variable_files=frozenset(place.path for place in places.values()))


def _values(nodes: Mapping[str, Node], reading: Reading) -> dict[str, object] | None:
    """None where what the role would install cannot be told."""
    values = {name: node.plain() for name, node in nodes.items()}
    is_managed = values.get("vllm_managed", True)
    if is_managed == UNKNOWN or not boolean("vllm_managed", is_managed):
        reading.note(nodes["vllm_managed"].at, "vLLM is started by hand; a deploy lints its flags")
        return None
    unresolved = {
        name
        for name in DEFAULTS
        if UNKNOWN in json.dumps(values.get(name), ensure_ascii=False, default=str)
    }
    for name in unresolved:
        reason = nodes[name].at.why_unknown or "a part of it is set outside these files"
        reading.note(nodes[name].at, f"{name} is not known: {reason}")
    if (
        unresolved - _BEAR_ON_NO_RULE - {"vllm_extra_args"}
        or values.get("vllm_extra_args") == UNKNOWN
    ):
        return None
    return {name: one for name, one in values.items() if name not in unresolved & _BEAR_ON_NO_RULE}


def _server(
    values: dict[str, object], places: dict[str, Place], at: Text, host: str
) -> ServerConfig:
    profile = str(values.get("vllm_profile", "")).lower()
    # Profiles differ in nothing that a rule minds, but for a Spark's memory.
    planned = plan_for(values, profile if profile in PROFILES else "generic")
    listed = values.get("vllm_lint_waivers")
    waivers = [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
    return plan.server_of(planned, places, next(iter(places.values()), at.place))._replace(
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
