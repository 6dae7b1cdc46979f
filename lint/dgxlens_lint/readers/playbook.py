"""Other people's Ansible: plays and roles that start vLLM in a container, a shell or a unit."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from dgxlens_lint.readers import compose, container, inventory, process, role_variables
from dgxlens_lint.readers.container import Container
from dgxlens_lint.readers.inventory import Host, Variables
from dgxlens_lint.readers.project import Project, Reading
from dgxlens_lint.records import Client, ServerConfig
from dgxlens_lint.syntax import words, yaml_tree
from dgxlens_lint.syntax.ansible_jinja import Templar
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import Text, joined

_MOST_INCLUDES = 12
_MOST_ITEMS = 50
_TASK_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers")
_MAY_MATTER = re.compile(r"vllm|--\w|\{\{", re.IGNORECASE)
_OURS = ("vllm", "wirelog")


# Reads a file that a play writes, whatever its kind.
_ReadFile = Callable[[str, Text, Reading], Iterator[ServerConfig | Client]]


def read(document: Node, reading: Reading, read_file: _ReadFile) -> Iterator[ServerConfig | Client]:
    """A playbook, or a role's tasks with only the role's own variables."""
    if not any("hosts" in play for play in document):
        folder = reading.folder.parent if reading.folder.name == "tasks" else reading.folder
        run = _Run(reading, Host("", frozenset(), {}))
        run.role(folder, {}, document)
        yield from run.records(read_file)
    for play in (play for play in document if "hosts" in play):
        for host in _hosts(play, reading):
            run = _Run(reading, host)
            run.play(play)
            records = list(run.records(read_file))
            own = play["vars"].fields
            if not records and role_variables.are_set(own) and _names_our_role(play):
                variables = host.variables | own
                records += role_variables.read_servers(variables, play.at, reading, host.name)
            yield from records


def _names_our_role(play: Node) -> bool:
    names = [(role["role"] or role).at for role in play["roles"]]
    return (
        any(name.rpartition(".")[2] in _OURS for name in names)
        or "gpu_hosts" in play["hosts"].texts
    )


def _hosts(play: Node, reading: Reading) -> list[Host]:
    patterns = {part for text in play["hosts"].texts for part in re.split(r"[:,]\s*", text)}
    for folder in reading.path.parents[:3]:
        hosts = reading.project.once(_hosts_under, folder)
        if matching := [host for host in hosts if patterns & {host.name, *host.groups}]:
            return matching
    return [Host("", frozenset(), {})]


def _hosts_under(project: Project, folder: Path) -> list[Host]:
    folders = [
        folder,
        *folder.glob("inventor*"),
        *folder.glob("inventor*/*"),
        *folder.glob("env*/*"),
    ]
    folders = [one for one in folders if one.is_dir() and one.name not in inventory.VARS_FOLDERS]
    listed = [one for one in folders if inventory.has_sources(project, one)] or folders[:1]
    return [host for one in listed for host in project.once(inventory.inventory_in, one).hosts]


class _Run:
    """One play on one host."""

    def __init__(self, reading: Reading, host: Host) -> None:
        self.reading = reading
        self.host = host
        self.defaults: Variables = {}
        self.facts: Variables = {}
        self.outer = process.on_host(Text(), reading)._replace(hosts=[host.name, "localhost"])
        self.servers: list[ServerConfig] = []
        self.files: dict[str, Text] = {}
        self.templars: list[Templar] = []
        self.depth = 0

    def play(self, play: Node) -> None:
        variables = play["vars"].fields
        for path in play["vars_files"]:
            variables |= self._variables(
                self.reading.folder / self._templar(variables).node(path).at
            )
        for role in play["roles"]:
            parameters = role.fields | role["vars"].fields
            self._named_role((role["role"] or role["name"] or role).at, variables | parameters)
        for key in _TASK_LISTS:
            self._tasks(play[key], variables, self.reading.folder)

    def role(self, folder: Path, variables: Variables, tasks: Node | None = None) -> None:
        self.defaults |= self._variables(folder / "defaults/main.yml")
        variables = variables | self._variables(folder / "vars/main.yml")
        self._tasks(tasks or self._yaml(folder / "tasks/main.yml"), variables, folder)

    def records(self, read_file: _ReadFile) -> Iterator[ServerConfig | Client]:
        self.reading.written |= {name.rpartition("/")[2]: text for name, text in self.files.items()}
        records: list[ServerConfig | Client] = [*self.servers]
        for name, text in self.files.items():
            records += read_file(name, text, self.reading)
        for record in records:
            if isinstance(record, ServerConfig):
                release = record.release or (None if record.image else self.outer.release)
                record = record._replace(hosts=[*record.hosts, self.host.name], release=release)
            yield record
        # Its vllm_* variables are then this play's, and not our role's.
        for templar in self.templars if records else ():
            sources = (
                templar.variables[name].at.source for name in templar.values if "vllm" in name
            )
            self.reading.claimed |= {source.path for source in sources if source}

    def _named_role(self, name: str, variables: Variables) -> None:
        homes = (
            self.reading.folder / "roles",
            self.reading.folder / "../roles",
            self.reading.folder / "../..",
        )
        folder = next((home / name for home in homes if os.path.isdir(home / name / "tasks")), None)
        if folder:
            self.role(folder, variables)

    def _tasks(self, tasks: Node, variables: Variables, home: Path) -> None:
        self.depth += 1
        for task in tasks if self.depth <= _MOST_INCLUDES else ():
            scope = variables | task["vars"].fields
            for item in self._items(task, scope):
                templar = self._templar(scope | item)
                if all(templar.evaluate(condition) for condition in task["when"].texts):
                    self._task(task, templar, scope | item, home)
        self.depth -= 1

    def _items(self, task: Node, variables: Variables) -> list[Variables]:
        loop = task["loop"] or task["with_items"]
        items = self._templar(variables).node(loop)
        name = task["loop_control"]["loop_var"].text or "item"
        if not items.is_list:
            return [{}]
        if len(values := list(items)) > _MOST_ITEMS:
            self.reading.note(loop.at, f"a loop is followed only for its first {_MOST_ITEMS} turns")
        return [{name: item} for item in values[:_MOST_ITEMS]]

    def _task(self, task: Node, templar: Templar, variables: Variables, home: Path) -> None:
        for key, node in task.items():
            match key.rpartition(".")[2]:
                case "block" | "always":
                    self._tasks(node, variables, home)
                case "include_tasks" | "import_tasks":
                    name = templar.node(node["file"] or node).at
                    self._tasks(
                        self._yaml(home / "tasks" / name) or self._yaml(home / name),
                        variables,
                        home,
                    )
                case "include_role" | "import_role":
                    self._named_role(templar.node(node["name"]).at, variables)
                case "include_vars":
                    name = templar.node(node["file"] or node).at
                    self.facts |= self._variables(home / "vars" / name) | self._variables(
                        home / name
                    )
                case "set_fact":
                    self.facts |= templar.node(node).fields
                case "pip":
                    self._pip(templar.node(node))
                case "template" | "copy":
                    self._write(key, templar.node(node), templar, home)
                case "docker_container" | "podman_container":
                    self.servers += container.servers_of(
                        _container(templar.node(node), task), self.reading
                    )
                case "docker_compose" | "docker_compose_v2":
                    self.servers += compose.read(templar.node(node["definition"]), self.reading)
                case "shell" | "command" | "raw" if _MAY_MATTER.search(str(node.plain())):
                    self._command(templar.node(node))

    def _command(self, node: Node) -> None:
        script = node["cmd"].text or node.text
        if node["argv"]:
            self.servers += process.servers_of(node["argv"].texts, self.outer, self.reading)
        elif script and "vllm" in script:
            self.outer = process.with_installs(
                words.split(script) if "pip" in script else (), self.outer
            )
            self.servers += process.servers_in_script(script, (), self.outer, self.reading)

    def _pip(self, node: Node) -> None:
        names, version = node["name"].texts, node["version"].text
        pins = [name + "==" + version for name in names] if version else names
        self.outer = process.with_installs([Text("install"), *pins], self.outer)

    def _write(self, module: str, node: Node, templar: Templar, home: Path) -> None:
        is_template = module.endswith("template")
        text, source, target = node["content"].text, node["src"].text, node["dest"].text
        if source and source.is_known:
            folder = home / ("templates" if is_template else "files")
            text = self.reading.use(folder / source) or self.reading.use(home / source)
            if text and is_template:
                template, text = text, templar.text(text)
                if len(text) == 1 and not text.is_known and "vllm" in template:
                    self.reading.note(template, text.why_unknown)
        if text and target:
            self.files[f"{target}{source}" if target.endswith("/") else target] = text
            self.reading.written[target.rpartition("/")[2]] = text

    def _templar(self, variables: Variables) -> Templar:
        self.templars.append(Templar(self.defaults | self.host.variables | variables | self.facts))
        return self.templars[-1]

    def _yaml(self, path: Path) -> Node:
        text = self.reading.use(path) or self.reading.use(path.with_suffix(".yaml"))
        return yaml_tree.document(text) if text else ABSENT

    def _variables(self, path: Path) -> Variables:
        text = self.reading.use(path) or self.reading.use(Path(str(path).replace(".yml", ".yaml")))
        return inventory.variables_in(text or Text(), self.reading.unchecked)


def _container(module: Node, task: Node) -> Container:
    if module["state"].text in ("absent", "stopped"):
        return Container(ServerConfig(task.at))
    ports = module["published_ports"] or module["ports"] or module["publish"]
    outer = ServerConfig(
        at=(task["name"] or task).at,
        image=module["image"].text,
        environment={str(name): node.at for name, node in module["env"].items()},
        environment_is_whole=not module["env_file"] and not module["env"].text,
        hosts=[module["name"].at, "localhost"],
        network="host"
        if (module["network_mode"] or module["network"]).text == "host"
        else "private",
        ports=[container.published(mapping) for mapping in ports.texts],
    )
    command = compose.command_words(module["command"])
    if module["command_handling"].text == "compatibility":
        command = words.split(joined(command, " "))
    entrypoint = compose.command_words(module["entrypoint"]) if module["entrypoint"] else None
    mounts = [mount for mapping in module["volumes"].texts for mount in container.bind(mapping)]
    return Container(outer, command, entrypoint, mounts)
