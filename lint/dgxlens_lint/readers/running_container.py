"""`docker:NAME`: a container as the Docker engine has it. Nothing is run in it."""

import io
import json
import tarfile
from collections.abc import Iterator
from typing import Any

import docker

from dgxlens_lint.findings import LintError
from dgxlens_lint.readers import container
from dgxlens_lint.readers.container import Container
from dgxlens_lint.readers.project import MOST_BYTES, Reading, text_of
from dgxlens_lint.records import FileFinder, Port, ServerConfig
from dgxlens_lint.syntax.tree import Node
from dgxlens_lint.text import Label, Text

_SECONDS_TO_ANSWER = 20


def read(name: str, reading: Reading) -> Iterator[ServerConfig]:
    at = Label(f"docker:{name}").text
    try:
        engine = docker.from_env(timeout=_SECONDS_TO_ANSWER).api
        with engine:
            state = Node.of(engine.inspect_container(name), at)
            yield from _servers(state, lambda path: _file(engine, name, state, path), reading)
    except docker.errors.NotFound:
        raise LintError(f"docker:{name}: there is no such container; see `docker ps -a`") from None
    except (docker.errors.DockerException, OSError, json.JSONDecodeError) as error:
        advice = "Is it running, and may this user use it (the docker group, or DOCKER_HOST)?"
        raise LintError(f"docker:{name}: Docker cannot be reached. {advice} {error}") from None


def _servers(state: Node, find_file: FileFinder, reading: Reading) -> Iterator[ServerConfig]:
    config, host = state["Config"], state["HostConfig"]
    pairs = (text.cut("=") for text in config["Env"].texts)
    outer = ServerConfig(
        at=state.at,
        image=config["Image"].text,
        environment={name: value for name, value in pairs if value is not None},
        find_file=find_file,
        hosts=[state["Name"].at.lstrip("/"), "localhost"],
        network="host" if host["NetworkMode"].text == "host" else "private",
        ports=[
            Port(binding["HostIp"].at, binding["HostPort"].at, inside.partition("/")[0])
            for inside, bindings in host["PortBindings"].items()
            for binding in bindings
        ],
    )
    started = Container(outer, config["Cmd"].texts, config["Entrypoint"].texts)
    yield from container.servers_of(started, reading)


def _file(engine: Any, name: str, state: Node, path: Text) -> Text | None:
    whole = path if path.startswith("/") else f"{state['Config']['WorkingDir'].at}/{path}"
    try:
        chunks, status = engine.get_archive(name, str(whole))
    except docker.errors.APIError:
        return None
    is_folder = status["mode"] >> 31
    if is_folder or status["size"] > MOST_BYTES:
        return None
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        member = archive.next()
        file = archive.extractfile(member) if member and member.isfile() else None
        return text_of(f"docker:{name}:{whole}", file.read()) if file else None
