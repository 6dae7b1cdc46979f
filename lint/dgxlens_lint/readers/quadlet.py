"""Podman's Quadlet: a `.container` unit, read as the `podman run` that it stands for."""

from collections.abc import Iterator

from dgxlens_lint.readers import docker_run, systemd
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Server
from dgxlens_lint.text import Text

_OPTIONS = {
    "ContainerName": "--name",
    "Entrypoint": "--entrypoint",
    "EnvironmentFile": "--env-file",
    "HostName": "--hostname",
    "Mount": "--mount",
    "Network": "--network",
    "PublishPort": "--publish",
    "Volume": "--volume",
}


def read(text: Text, reading: Reading) -> Iterator[Server]:
    settings = systemd.settings_of(text, reading)

    def words_of(lines: list[Text]) -> list[Text]:
        return [word for line in lines for word in systemd.arguments(line, {})]

    if not settings["Image"]:
        return
    words = [
        word
        for name, option in _OPTIONS.items()
        for value in words_of(settings[name])
        for word in (value.derive(option), value)
    ]
    if any(line.startswith("[") for line in settings["Entrypoint"]):
        reading.note(settings["Entrypoint"][-1], "an entrypoint in JSON is not read")
        return
    words += words_of([*settings["PodmanArgs"], *settings["Image"][-1:], *settings["Exec"][-1:]])
    pairs = (word.cut("=") for word in words_of(settings["Environment"]))
    environment = {str(name): value for name, value in pairs if value is not None}
    stray = next(iter(settings["--"]), None)
    for server in docker_run.servers_of(words, Server(text[:0]), reading):
        yield server._replace(
            environment={**environment, **server.environment},
            environment_is_whole=server.environment_is_whole and not settings["Secret"],
            cut_off=stray or server.cut_off,
            is_partial=bool(stray) or server.is_partial,
        )
