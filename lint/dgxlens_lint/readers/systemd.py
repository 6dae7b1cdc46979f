"""systemd units, with their drop-ins and environment files, and Podman's Quadlets."""

import re
from collections import defaultdict
from collections.abc import Iterator

from dgxlens_lint.readers import docker_run, process
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import ServerConfig
from dgxlens_lint.syntax import env_file, words
from dgxlens_lint.text import Text, joined

_LINE_BREAK = re.compile(r"\\[ \t]*\n(?:[ \t]*[#;][^\n]*\n)*")
_SETTING = re.compile(
    rf"^[ \t]*(\w+|--?\w[\w.-]*)[ \t]*=?((?:{_LINE_BREAK.pattern}|[^\n])*+)", re.MULTILINE
)
_PART = re.compile(
    r"""'(?P<single>(?:\\.|[^'\\])*)'|"(?P<double>(?:\\.|[^"\\])*)"|(?:\\.|[^'"\\\s])+"""
)
_WORD = re.compile(rf"(?:{re.sub(r'[?]P<[a-z]+>', '?:', _PART.pattern)})++")
_SUBSTITUTION = re.compile(r"\$\$|%%|%[a-zA-Z]|\$\{(\w+)\}")
_QUADLET_OPTIONS = {
    "ContainerName": "--name",
    "Entrypoint": "--entrypoint",
    "EnvironmentFile": "--env-file",
    "HostName": "--hostname",
    "Mount": "--mount",
    "Network": "--network",
    "PublishPort": "--publish",
    "Volume": "--volume",
}


def read(text: Text, reading: Reading) -> Iterator[ServerConfig]:
    settings = _settings_of(text, reading)
    environment: dict[str, Text] = {}
    for line in settings["Environment"]:
        pairs = (_substituted(word, None).cut("=") for word in _words(line))
        environment |= {name: value for name, value in pairs if value is not None}
    is_whole = True
    for line in settings["EnvironmentFile"]:
        path = _substituted(line[1:] if line.startswith("-") else line, None)
        if (content := reading.find(path)) is None:
            is_whole = False
            reading.note(path, f"{path} is not in sight, so what it sets was not seen")
        environment |= env_file.variables(content or Text(), "systemd")
    for line in settings["ExecStart"]:
        outer = process.on_host(line, reading)._replace(
            environment=environment,
            environment_is_whole=is_whole,
            cut_off=next(iter(settings["--"]), None),
            is_partial=bool(settings["--"]),
        )
        command = line[len(line) - len(line.lstrip("@-:+!")) :]
        yield from process.servers_of(list(_arguments(command, environment)), outer, reading)


def _settings_of(unit: Text, reading: Reading) -> dict[str, list[Text]]:
    """Under "--" are the lines that begin with a flag, and so belong to no setting."""
    settings: dict[str, list[Text]] = defaultdict(list)
    drop_ins = sorted(reading.path.with_name(f"{reading.path.name}.d").glob("*.conf"))
    for text in (unit, *filter(None, map(reading.use, drop_ins))):
        for found in _SETTING.finditer(text):
            name = text[found.start(1) : found.end(1)]
            value = text[found.start(2) : found.end(2)].without(_LINE_BREAK, " ").trimmed()
            if name.startswith("-"):
                settings["--"].append(name)
            else:
                settings[name] = [*settings[name], value] if value else []
    return settings


def _arguments(command: Text, environment: dict[str, Text]) -> Iterator[Text]:
    """`$NAME` by itself is split into words, and `${NAME}` never is."""
    for word in _words(command):
        if not re.fullmatch(r"\$\w+", word):
            yield _substituted(word, environment)
        else:
            yield from _words(_value(word, word[1:], environment))


def _words(line: Text) -> Iterator[Text]:
    """Unlike a shell, systemd undoes backslash escapes within single quotes too."""
    for word in _WORD.finditer(line):
        parts = _PART.finditer(line, word.start(), word.end())
        spans = (part.span(part.lastgroup or 0) for part in parts)
        yield joined(words.unescaped(line[start:end]) for start, end in spans)


def _substituted(word: Text, environment: dict[str, Text] | None) -> Text:
    def substitute(at: Text, found: re.Match[str]) -> Text:
        if at.startswith("$") and environment is None:
            return at
        if found[1]:
            return _value(at, found[1], environment or {})
        return at[1:] if at in ("$$", "%%") else at.unknown(f"systemd fills in {at}")

    return word.replaced(_SUBSTITUTION, substitute)


def _value(at: Text, name: str, environment: dict[str, Text]) -> Text:
    return environment.get(name, at.unknown(f"${name} is set outside these files"))


def read_quadlet(text: Text, reading: Reading) -> Iterator[ServerConfig]:
    """A `.container` unit, as the `podman run` that it stands for."""
    settings = _settings_of(text, reading)

    def words_of(lines: list[Text]) -> list[Text]:
        return [word for line in lines for word in _arguments(line, {})]

    if not settings["Image"]:
        return
    words = [
        word
        for name, option in _QUADLET_OPTIONS.items()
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
    for server in docker_run.servers_of(words, ServerConfig(text[:0]), reading):
        yield server._replace(
            environment={**environment, **server.environment},
            environment_is_whole=server.environment_is_whole and not settings["Secret"],
            cut_off=stray or server.cut_off,
            is_partial=bool(stray) or server.is_partial,
        )
