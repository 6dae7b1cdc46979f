"""Compose files, with their `.env`, their overrides, and the Dockerfiles that they build."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from dgxlens_lint.readers import container
from dgxlens_lint.readers.container import Container, Mount
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Port, ServerConfig
from dgxlens_lint.syntax import env_file, words, yaml_tree
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import Text, joined

FILE_NAME = re.compile(r"((?:docker-)?compose)(?:[.-](.+))?\.ya?ml", re.IGNORECASE)

_APPENDED = ("ports", "volumes", "env_file", "configs")
_MOST_EXTENDS = 10
_BEFORE_OPERATOR = re.compile(
    r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*+"|(?!\d>)[^;&|<>]|<\w[\w-]*>)*+""", re.DOTALL
)


def read(document: Node, reading: Reading) -> Iterator[ServerConfig]:
    dotenv = reading.written.get(".env") or reading.use(reading.folder / ".env")
    variables: words.Variables = dict(env_file.variables(dotenv or Text(), "compose"))
    for name, service in _services(document, reading).items():
        service = _interpolated(service, variables)
        configs = _interpolated(document["configs"], variables)
        yield from container.servers_of(
            _container(name, service, configs, variables, reading), reading
        )


def _services(document: Node, reading: Reading) -> dict[Text, Node]:
    """Each service as Compose would have it, once the files beside this one are merged."""
    services = _extended(document, reading)
    name = FILE_NAME.fullmatch(reading.path.name)
    if name and not name[2]:
        for path in _siblings(reading, f"{name[1]}.override"):
            for key, service in _extended(
                yaml_tree.document(reading.use(path) or Text()), reading
            ).items():
                services[key] = _merged(services.get(key, ABSENT), service)
    elif name:
        # Such as compose.prod.yml: a service that is not whole here adds to the main file's.
        for path in _siblings(reading, name[1]):
            main = _extended(yaml_tree.document(reading.project.read(path)), reading)
            for key, service in services.items():
                is_whole = (service["image"] or service["build"]) and service["command"]
                services[key] = service if is_whole else _merged(main.get(key, ABSENT), service)
    return services


def _siblings(reading: Reading, stem: str) -> list[Path]:
    paths = [reading.folder / f"{stem}.{suffix}" for suffix in ("yaml", "yml")]
    return [path for path in paths if os.path.isfile(path)][:1]


def _extended(document: Node, reading: Reading) -> dict[Text, Node]:
    return {
        name: _with_base(one, document, reading, 0) for name, one in document["services"].items()
    }


def _with_base(service: Node, document: Node, reading: Reading, depth: int) -> Node:
    extends = service["extends"]
    name = extends["service"].text or extends.text
    if name is None or depth > _MOST_EXTENDS:
        return service
    if path := extends["file"].text:
        text = reading.use(reading.folder / path)
        if text is None:
            reading.note(path, f"{path} is not in sight, so what the service extends was not seen")
        document = yaml_tree.document(text or Text())
    return _merged(_with_base(document["services"][name], document, reading, depth + 1), service)


def _merged(base: Node, over: Node) -> Node:
    fields = dict(base.items())
    for key, node in over.items():
        if node.tag == "!reset":
            fields.pop(key, None)
        elif node.tag != "!override" and key == "environment":
            fields[key] = Node.of(_pairs(base[key]) | _pairs(node), node.at)
        elif node.tag != "!override" and key in _APPENDED and node.is_list:
            fields[key] = Node([*base[key], *node], node.at)
        else:
            fields[key] = node
    return Node(fields, over.at)


def _interpolated(node: Node, variables: words.Variables) -> Node:
    if node.is_mapping:
        return Node({key: _interpolated(one, variables) for key, one in node.items()}, node.at)
    if node.is_list:
        return Node([_interpolated(one, variables) for one in node], node.at)
    if isinstance(node.value, Text) and "$" in node.value:
        return Node.of(words.interpolate(node.value, variables, "$$"), node.at)
    return node


def _container(
    name: Text, service: Node, configs: Node, variables: words.Variables, reading: Reading
) -> Container:
    built = _built(service["build"], reading) or Container(
        ServerConfig(name, image=service["image"].text)
    )
    environment, is_whole = _environment(service, variables, reading)
    outer = built.outer._replace(
        at=name,
        environment={**built.outer.environment, **environment},
        environment_is_whole=is_whole,
        unset_is_empty=is_whole,
        declared_at=[key for key, _ in service.items()],
        hosts=[name, *service["container_name"].texts, *service["hostname"].texts, "localhost"],
        network="host" if service["network_mode"].text == "host" else "private",
        ports=[_port(node) for node in service["ports"]],
    )
    entrypoint, command = built.entrypoint, built.command
    if service["entrypoint"]:
        entrypoint, command = command_words(service["entrypoint"]), ()
    if service["command"]:
        kept, dropped = _up_to_operator(service["command"])
        command = command_words(kept)
        flag = re.search(r"(?<!\S)--[a-z]\S*", dropped)
        if flag:
            word = dropped[flag.start() : flag.end()]
            outer = outer._replace(cut_off=word, cut_off_by="operator", is_partial=True)
    return Container(outer, command, entrypoint, [*_mounts(service, configs), *built.mounts])


def command_words(node: Node) -> list[Text]:
    """A list is taken as it is. A string is split as a shell would, but no shell runs."""
    return node.words if node.is_list else words.split(joined(node.texts))


def _up_to_operator(command: Node) -> tuple[Node, Text]:
    """Compose ends a string at a shell's operator, and drops the rest in silence."""
    found = _BEFORE_OPERATOR.match(command.text or "")
    if not (found and command.text):
        return command, Text()
    return Node.of(command.text[: found.end()], command.at), command.text[found.end() :]


def _built(build: Node, reading: Reading) -> Container | None:
    if not build:
        return None
    from dgxlens_lint.readers import dockerfile  # Most services build nothing.

    context = build["context"].text or build.text or "."
    path = reading.folder / context / (build["dockerfile"].text or "Dockerfile")
    text = build["dockerfile_inline"].text or reading.use(path)
    arguments = {name: value for name, value in _pairs(build["args"]).items() if value is not None}
    return dockerfile.build(text, reading, arguments, build["target"].text) if text else None


def _environment(
    service: Node, variables: words.Variables, reading: Reading
) -> tuple[dict[str, Text], bool]:
    listed = service["env_file"]
    paths = [*listed.texts, *(text for entry in listed for text in entry["path"].texts)]
    files = [reading.find(path) for path in paths]
    environment: dict[str, Text] = {}
    for text in filter(None, files):
        environment |= env_file.variables(text, "compose")
    for name, value in _pairs(service["environment"]).items():
        passed = service.at.derive(f"${name}")
        environment[name] = words.interpolate(passed, variables) if value is None else value
    return environment, None not in files


def _pairs(node: Node) -> dict[str, Text | None]:
    """From a mapping, or from a list of `NAME=value`."""
    if node.is_mapping:
        return {key: value.text for key, value in node.items()}
    return dict(text.cut("=") for text in node.texts)


def _port(node: Node) -> Port:
    if not node.is_mapping:
        return container.published(node.text or "")
    return Port(*(node[key].text or "" for key in ("host_ip", "published", "target")))


def _mounts(service: Node, configs: Node) -> Iterator[Mount]:
    for volume in service["volumes"]:
        source, target = volume["source"].text, volume["target"].text
        yield from (
            [Mount(target, source)] if source and target else container.bind(volume.text or Text())
        )
    for use in service["configs"]:
        name = use["source"].text or use.text or ""
        path, config = use["target"].text or f"/{name}", configs[name]
        if source := config["content"].text or config["file"].text:
            yield Mount(path, source, is_content="content" in config)
