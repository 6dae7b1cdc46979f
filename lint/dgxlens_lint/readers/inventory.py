"""Ansible inventories, INI or YAML, with their group_vars and host_vars: each host's variables."""

import ast
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint.findings import Unchecked
from dgxlens_lint.readers.project import Project
from dgxlens_lint.syntax import words, yaml_tree
from dgxlens_lint.syntax.tree import Node, Unreadable
from dgxlens_lint.text import Text

VARS_FOLDERS = ("group_vars", "host_vars")

_SUFFIXES = ("", ".yml", ".yaml", ".json", ".ini")

Variables = dict[str, Node]


class Host(NamedTuple):
    name: str
    groups: frozenset[str]
    variables: Variables


class Inventory(NamedTuple):
    hosts: list[Host]
    files: set[Path]
    unchecked: list[Unchecked]


def folder_of(path: Path) -> Path:
    """The folder of the inventory that a file is a part of."""
    return next((one.parent for one in path.parents[:2] if one.name in VARS_FOLDERS), path.parent)


def inventory_in(project: Project, folder: Path) -> Inventory:
    """A folder's inventory files. Where it has only variables, each set of them is a host."""
    inventory = Inventory([], set(), [])
    # Variables beside a playbook, above the inventories, apply to all of them.
    above = [one for one in folder.parents[:2] if _has_only_variables(project, one)]
    for path, groups in project.once(_sources, folder):
        inventory.files.add(path)
        inventory.hosts.extend(groups.resolve([folder, *above], project, inventory))
    if not inventory.hosts:
        inventory.hosts.extend(_implied(folder).resolve([folder], project, inventory))
    return inventory


def has_sources(project: Project, folder: Path) -> bool:
    return bool(project.once(_sources, folder))


def _has_only_variables(project: Project, folder: Path) -> bool:
    has_variables = any(os.path.isdir(folder / name) for name in VARS_FOLDERS)
    return has_variables and not has_sources(project, folder)


def variables_in(text: Text, unchecked: list[Unchecked]) -> Variables:
    if text.startswith("$ANSIBLE_VAULT"):
        unchecked.append(Unchecked.at(text, "it is encrypted, so its variables were not seen"))
        return {}
    return yaml_tree.document(text).fields


class _Groups:
    def __init__(self) -> None:
        self.parents: dict[str, set[str]] = defaultdict(set)
        self.memberships: dict[str, set[str]] = defaultdict(set)
        self.of_group: dict[str, Variables] = defaultdict(dict)
        self.of_host: dict[str, Variables] = defaultdict(dict)

    def resolve(
        self, folders: list[Path], project: Project, inventory: Inventory
    ) -> Iterator[Host]:
        """In Ansible's order: the later overrides the earlier."""
        for host, direct in self.memberships.items():
            groups = {"all", *direct, *(one for group in direct for one in self._ancestors(group))}
            order = sorted(groups, key=lambda one: (one != "all", len(self._ancestors(one)), one))
            layers = [self.of_group[group] for group in order]
            for names in (order[:1], order[1:]):
                paths = [folder / "group_vars" / name for folder in folders for name in names]
                layers += [_loaded(path, project, inventory) for path in paths]
            layers.append(self.of_host[host])
            layers += [
                _loaded(folder / "host_vars" / host, project, inventory) for folder in folders
            ]
            variables = {name: node for layer in layers for name, node in layer.items()}
            yield Host(host, frozenset(groups), variables)

    def add_yaml(self, name: str, group: Node) -> None:
        self.of_group[name] |= group["vars"].fields
        for host, variables in group["hosts"].items():
            self.memberships[host].add(name)
            self.of_host[host] |= variables.fields
        for child, node in group["children"].items():
            self.parents[child].add(name)
            self.add_yaml(child, node)

    def add_ini(self, text: Text) -> None:
        group, kind = "ungrouped", ""
        for found in re.finditer(r"^[ \t]*([^\s#;].*?)[ \t]*$", text, re.MULTILINE):
            line = text[found.start(1) : found.end(1)]
            if header := re.match(r"\[([^]:]+):?(\w*)\]", line):
                group, kind = header.groups()
            elif kind == "children":
                self.parents[line.split()[0]].add(group)
            elif kind == "vars":
                self.of_group[group] |= _ini_pair(line)
            else:
                host, *pairs = words.split(line.cut(" #")[0])
                self.memberships[host].add(group)
                self.of_host[host] |= {k: v for pair in pairs for k, v in _ini_pair(pair).items()}

    def _ancestors(self, group: str) -> set[str]:
        found: set[str] = set()
        pending = [group]
        while pending:
            new = self.parents[pending.pop()] - found
            found |= new
            pending += new
        return found - {"all"}


def _sources(project: Project, folder: Path) -> list[tuple[Path, _Groups]]:
    sources = []
    for path in _listing(folder):
        groups = _Groups()
        try:
            text = (
                project.read(path)
                if path.suffix.lower() in _SUFFIXES and path.is_file()
                else Text()
            )
            if path.suffix.lower() in ("", ".ini") and re.search(
                r"^\[[\w:-]+\]", text, re.MULTILINE
            ):
                is_settings = path.name.startswith(".") or re.match(
                    r"(tox|pytest|mypy)\.", path.name
                )
                groups.add_ini(Text() if is_settings else text)
            elif re.search(r"^\s+\"?(hosts|children)\"?:", text, re.MULTILINE):
                for name, group in yaml_tree.document(text).items():
                    groups.add_yaml(name, group)
        except Unreadable:
            continue  # Its own reading says so, if it matters.
        sources += [(path, groups)] if groups.memberships else []
    return sources


def _implied(folder: Path) -> _Groups:
    groups = _Groups()
    names = {kind: [_stem(path) for path in _listing(folder / kind)] for kind in VARS_FOLDERS}
    common = {"all", "gpu_hosts"} & set(names["group_vars"])
    for group in set(names["group_vars"]) - common:
        groups.parents[group] = set(common)
    for host in names["host_vars"]:
        groups.memberships[host] = set(common)
    for group in sorted(groups.parents):
        groups.memberships[f"any of {group}"] = {group}
    groups.memberships["any host"] = common
    return groups


def hidden_files(folder: Path, host: str, groups: Iterable[str]) -> Iterator[tuple[Path, str]]:
    """The host's files of variables that Ansible passes over in silence, each with the reason."""
    stems = [folder / "group_vars" / name for name in sorted({"all", *groups})]
    for found in map(_spellings, [*stems, folder / "host_vars" / host]):
        for path in found[1:]:
            cure = "Move it into that folder" if found[0].is_dir() else "Merge the two"
            yield path, f"{path} is never read, as Ansible stops at {found[0]}. {cure}."


def _spellings(stem: Path) -> list[Path]:
    """Those that exist. Ansible reads only the first, be it a folder or a file."""
    return [path for suffix in _SUFFIXES[:-1] if os.path.exists(path := Path(f"{stem}{suffix}"))]


def _loaded(stem: Path, project: Project, inventory: Inventory) -> Variables:
    variables: Variables = {}
    for path in [*_spellings(stem)[:1], *_listing(stem)]:
        if (path.suffix.lower() in _SUFFIXES or path == stem) and os.path.isfile(path):
            inventory.files.add(path)
            loaded, unchecked = project.once(_file, path)
            variables |= loaded
            inventory.unchecked.extend(unchecked)
    return variables


def _file(project: Project, path: Path) -> tuple[Variables, list[Unchecked]]:
    unchecked: list[Unchecked] = []
    return variables_in(project.read(path), unchecked), unchecked


def _ini_pair(pair: Text) -> Variables:
    """Ansible reads a value as a Python literal where it is one."""
    name, value = pair.cut("=")
    if value is None:
        return {}
    value = value.trimmed()
    try:
        with warnings.catch_warnings(action="ignore"):
            literal = ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, MemoryError):
        literal = value
    return {name.trimmed(): Node.of(literal, value)}


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []


def _stem(path: Path) -> str:
    return path.stem if path.suffix.lower() in _SUFFIXES else path.name
