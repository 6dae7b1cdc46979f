"""Which reader a file is for: by its name first, and then by the shape of what it holds.

Readers are imported as they are needed, since most runs need one or two.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from dgxlens_lint.readers import launches
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Client, ServerConfig
from dgxlens_lint.syntax.tree import Node, Unreadable
from dgxlens_lint.text import Text

Kind = Literal[
    "shell",
    "yaml",
    "json",
    "toml",
    "dockerfile",
    "systemd",
    "quadlet",
    "env",
    "ini",
    "makefile",
    "python",
    "supervisord",
]

_BY_NAME: dict[Kind, str] = {
    "yaml": r"\.ya?ml$",
    "json": r"\.json[c5]?$",
    "toml": r"\.toml$",
    "shell": r"\.(sh|bash|sbatch|slurm|pbs)$",
    "python": r"\.py$",
    "makefile": r"^(gnu)?makefile($|\.(?!md$))|\.mk$",
    "systemd": r"\.service$",
    "quadlet": r"\.container$",
    "dockerfile": r"(^|\.)(docker|container)file($|[.-](?!.*ignore|md$))",
    "env": r"^\.env($|\.)|\.env$",
    "ini": r"\.ini$",
}
_BY_CONTENT: dict[Kind, str] = {
    "shell": r"\A#!.*\b(ba|da|k|z|a)?sh\b|^#(SBATCH|PBS|BSUB) ",
    "python": r"\A#!.*(python|uv run)",
    "quadlet": r"^\[Container\]",
    "systemd": r"^\[Service\]",
    "dockerfile": r"^FROM \S+",
    "ini": r"^\[[\w:-]+\]$",
    "json": r"\A(\s|//.*\n)*+\{",
    "yaml": r"\A(\s*(#.*|---)\n)*+\s*(- )?[\w-]+:(\s|$)",
}
_NAMES_VLLM = r"vllm|(tool.call|reasoning).parser|max.model.len|gpu.memory.util|tensor.parallel"
_MAY_MATTER = (
    rf"(?m){_NAMES_VLLM}|served.model|template.kwargs|enable_thinking|skip_special|api.?base"
    r"|base_?url|openai-completions|\$include"
    r"|^model(_provider|_reasoning_effort|_context_window)? *="
    r'|gpu_hosts|inferenceservice|"messages"|^\W*hosts:|^services:'
)
_SURELY_MATTERS = (
    rf"vllm(/| serve|\.entry)|vllm_\w+:|{_NAMES_VLLM[5:]}|chat_template_kwargs"
    r"|openai-completions|@ai-sdk/|model_providers|custom_providers|anthropic_base_url"
    r"|base_?url\W{1,4}http\S{1,200}/v1\b"
)
_SAMPLE = re.compile(r"\.(example|sample|template|dist|in|j2|tpl|tmpl)$")
_PROSE_OR_DATA = (
    r"(readme|changelog|changes|notes?|todo|news|history|faq|license|\.dgxlens-lint.*)"
    r"|.*\.(mdx?|rst|adoc|tex|html?|css|log|out|err|[ct]sv|jsonl|lock|patch|diff|svg|map|pdf"
    r"|png|jpe?g|gif|webp|ico|mp[34]|wav|woff2?|zip|t?gz|xz|zst|tar|whl|so|pyc|bin|pt|pth|npy"
    r"|safetensors|gguf|parquet|db|sqlite)"
)
# A comment may name the chip in passing, and a file that names another card is for that one.
_NAMES_SPARK = re.compile(r"dgx.?spark|\bsparks\b|^[^#\n]*(\bgb10\b|sm_?121)", re.MULTILINE)
_NAMES_ANOTHER_CARD = r"\b(rtx|[345]0[6-9]0(?=\W*(x|s\b|cards?\b))|[ahb][12]00|l40s?)"


def read(text: Text, reading: Reading) -> list[ServerConfig | Client]:
    if _is_template(text, reading.path):
        return _from_template(text, reading) if re.search(_MAY_MATTER, text.lower()) else []
    kind = _kind_of(text, reading)
    records = _read_as(kind, text, reading) if kind else []
    if not records and kind in ("json", "yaml", "toml", "env"):
        from dgxlens_lint.readers import clients

        clients.note_unread(text, reading)
    return records


def _read_as(kind: Kind, text: Text, reading: Reading) -> list[ServerConfig | Client]:
    if not (reading.is_named or re.search(_MAY_MATTER, text.lower())):
        return []
    if "\0" in text:
        raise Unreadable(text, "it is not text")
    reading.is_script = kind == "shell"
    records = list(_records(kind, text, reading))
    if not (records and _is_for_a_spark(text.lower(), reading.path)):
        return records
    # Our role learns from the host itself whether it is a Spark.
    return [
        one._replace(is_on_spark=True)
        if isinstance(one, ServerConfig) and not one.variables
        else one
        for one in records
    ]


def _is_template(text: Text, path: Path) -> bool:
    is_a_charts = "templates" in path.parts and re.search(r"\{\{-? *(\.Values|include)\b", text)
    return bool(is_a_charts or (_SAMPLE.search(path.name) and re.search(r"\{\{ |\{%", text)))


def _from_template(text: Text, reading: Reading) -> list[ServerConfig | Client]:
    """What cannot be read of it is listed with the other launches that were missed."""
    from dgxlens_lint.readers import template

    try:
        text = template.outline(text, reading)
        kind = _kind_of(text, reading)
        records = _read_as(kind, text, reading) if kind else []
    except Unreadable:
        return []
    reading.is_script = False
    # What was left out may hold flags, or another entrypoint.
    return [
        one._replace(is_partial=True, doubled_command=(), lacks_command=False, cut_off=None)
        for one in records
        if isinstance(one, ServerConfig) and one.words
    ]


def _kind_of(text: Text, reading: Reading) -> Kind | None:
    name = _SAMPLE.sub("", reading.path.name)
    if name.endswith((".conf", ".ini")) and "[program:" in text:
        return "supervisord"
    return _by_name(reading.path.parent / name) or _by_content(text, reading)


def _is_for_a_spark(text: str, path: Path) -> bool:
    is_named = _NAMES_SPARK.search(text) and not re.search(_NAMES_ANOTHER_CARD, text)
    return bool(is_named or re.search("spark|gb10", path.name.lower()))


def read_embedded(name: str, text: Text, reading: Reading) -> Iterator[ServerConfig | Client]:
    """A file that another holds or writes, such as a unit that a play renders."""
    kind = _by_name(Path(name)) or ("shell" if re.match(_BY_CONTENT["shell"], text) else None)
    if kind in (None, "env", "ini") or not re.search(_MAY_MATTER, text.lower()):
        return
    try:
        records = list(_records(kind, text, reading))
    except Unreadable as error:
        reading.note(error.at, f"{name} cannot be read: {error}")
        return
    # A config file counts only where a command loads it.
    yield from (one for one in records if isinstance(one, Client) or one.words)


def may_matter(path: Path) -> bool:
    return not re.fullmatch(_PROSE_OR_DATA, path.name.lower())


def is_config(path: Path) -> bool:
    """Whether its name alone says that it is of a kind that starts servers."""
    return _by_name(path) not in (None, "json", "toml", "python")


def is_about_vllm(text: str) -> bool:
    """Whether a file that cannot be read is worth a word."""
    return bool(re.search(_SURELY_MATTERS, text.lower()) or launches.COMMAND.search(text))


def _is_in_vars_folder(path: Path) -> bool:
    return not {"group_vars", "host_vars"}.isdisjoint(path.parts[-3:-1])


def _is_inventory(document: Node) -> bool:
    keys = {key for _, group in document.items() for key, _ in group.items()}
    return bool(keys) and keys <= {"hosts", "children", "vars"}


def _by_name(path: Path) -> Kind | None:
    if _is_in_vars_folder(path):
        return "yaml"
    name = path.name.lower()
    return next((kind for kind, pattern in _BY_NAME.items() if re.search(pattern, name)), None)


def _by_content(text: Text, reading: Reading) -> Kind | None:
    found = (
        kind for kind, pattern in _BY_CONTENT.items() if re.search(pattern, text, re.MULTILINE)
    )
    kind = next(found, None)
    if not reading.is_named:
        is_sure = kind in ("shell", "python") or (kind == "ini" and not reading.path.suffix)
        return kind if is_sure else None
    return kind or ("env" if "VLLM_EXTRA_ARGS=" in text and " serve " not in text else "shell")


def _records(kind: Kind | None, text: Text, reading: Reading) -> Iterator[ServerConfig | Client]:
    if kind == "shell":
        from dgxlens_lint.readers import shell

        earlier = set(reading.written)
        yield from shell.read(text, reading)
        for name in sorted(reading.written.keys() - earlier):
            yield from read_embedded(name, reading.written[name], reading)
    elif kind == "makefile":
        from dgxlens_lint.readers import makefile

        yield from makefile.read(text, reading)
    elif kind == "python":
        if launches.COMMAND.search(text) or launches.sign_in(text):
            from dgxlens_lint.readers import python

            yield from python.read(text, reading)
    elif kind == "systemd":
        from dgxlens_lint.readers import systemd

        yield from systemd.read(text, reading)
    elif kind == "quadlet":
        from dgxlens_lint.readers import systemd

        yield from systemd.read_quadlet(text, reading)
    elif kind == "dockerfile":
        from dgxlens_lint.readers import dockerfile

        yield from dockerfile.read(text, reading)
    elif kind == "env":
        from dgxlens_lint.readers import lone_files

        yield from lone_files.read_env(text, reading)
    elif kind == "json":
        from dgxlens_lint.syntax import json_tree

        yield from _structured([json_tree.document(text)], reading)
    elif kind == "toml":
        from dgxlens_lint.readers import clients
        from dgxlens_lint.syntax import toml_tree

        yield from clients.read(toml_tree.document(text), reading)
    elif kind == "yaml":
        from dgxlens_lint.syntax import yaml_tree

        documents = yaml_tree.documents(text)
        records = list(_structured(documents, reading))
        yield from records
        if not any(isinstance(one, ServerConfig) for one in records):
            yield from _commands(documents, text, reading)
    elif kind == "supervisord":
        from dgxlens_lint.readers import commands

        yield from commands.read_supervisord(text, reading)
    else:
        yield from _inventory(reading)


def _structured(documents: list[Node], reading: Reading) -> Iterator[ServerConfig | Client]:
    from dgxlens_lint.readers import clients

    for document in documents:
        if document["apiVersion"] and document["kind"]:
            from dgxlens_lint.readers import kubernetes

            yield from kubernetes.read(document, documents, reading)
            for name, node in document["data"].items():
                embedded = read_embedded(name, node.at, reading) if not name.endswith(".sh") else ()
                yield from (one for one in embedded if isinstance(one, Client))
        elif document.is_list and any("hosts" in one or "name" in one for one in document):
            from dgxlens_lint.readers import playbook

            yield from playbook.read(document, reading, read_embedded)
        elif found := clients.read(document, reading):
            yield from found
        else:
            yield from _settings(document, reading)


def _settings(document: Node, reading: Reading) -> Iterator[ServerConfig]:
    if _is_in_vars_folder(reading.path) or _is_inventory(document):
        yield from _inventory(reading)
    elif document["services"].is_mapping:
        from dgxlens_lint.readers import compose

        yield from compose.read(document, reading)
    elif document["servingEngineSpec"]:
        from dgxlens_lint.readers import helm_values

        yield from helm_values.read(document, reading)
    elif any(key.startswith("vllm_") for key, _ in document.items()):
        from dgxlens_lint.readers import role_variables

        variables = document.fields
        is_a_roles_own = "roles" in reading.path.parts[-4:-2] and not reading.is_named
        if role_variables.are_set(variables) and not is_a_roles_own:
            yield from role_variables.read_servers(variables, document.at, reading)
    elif reading.is_named or reading.path.suffix != ".json":  # vLLM loads only YAML.
        from dgxlens_lint.readers import lone_files

        yield from lone_files.read_config(document, reading)


def _commands(documents: list[Node], text: Text, reading: Reading) -> Iterator[ServerConfig]:
    """For YAML that is not Compose's, Kubernetes' own or Ansible's, whose readers know better."""
    is_taken = _is_in_vars_folder(reading.path) or any(
        document["services"].is_mapping
        or any("hosts" in play for play in document)
        or (document["kind"] and re.search(r"containers:|kind: *\w*(Runtime|Map)", text))
        for document in documents
    )
    if launches.may_start(text) and not is_taken:
        from dgxlens_lint.readers import commands

        for document in documents:
            yield from commands.read(document, reading)


def _inventory(reading: Reading) -> Iterator[ServerConfig]:
    from dgxlens_lint.readers import inventory, role_variables

    return role_variables.read_inventory(inventory.folder_of(reading.path), reading)
