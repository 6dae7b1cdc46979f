"""Dockerfiles: the last stage's image, entrypoint and command."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from dgxlens_lint.arguments import strict_json
from dgxlens_lint.knowledge.reported import image_named
from dgxlens_lint.readers import container, process
from dgxlens_lint.readers.container import Container, Mount
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import ServerConfig
from dgxlens_lint.syntax import words
from dgxlens_lint.text import Text, joined

# An instruction goes on past a backslash, and past the comments and blank lines after that.
_LINE_BREAK = re.compile(r"\\[ \t]*\n(?:[ \t]*(?:#[^\n]*)?\n)*")
_INSTRUCTION = re.compile(
    rf"^[ \t]*([A-Za-z]+)[ \t]+((?:{_LINE_BREAK.pattern}|[^\n])*+)", re.MULTILINE
)
_INSTALLS_THE_PROJECT = re.compile(r"uv sync|poetry install|-r \S*requirements\.txt")
_BARE_VARIABLE = re.compile(r"(?<==)\$[^\s\"']+(?=\s|$)")


def read(text: Text, reading: Reading) -> Iterator[ServerConfig]:
    if built := build(text, reading):
        yield from container.servers_of(built, reading)


def build(
    text: Text, reading: Reading, given: Mapping[str, Text] | None = None, target: str | None = None
) -> Container | None:
    """The container that the image runs by default. `given` are the build's arguments."""
    stages: dict[str, _Stage] = {}
    preamble = stage = _Stage(Container(ServerConfig(text[:0])), given or {}, {})
    for name, rest, heredoc in _instructions(text):
        if name != "FROM":
            stage.apply(name, rest, heredoc, reading)
            continue
        parts = [
            one for one in words.expand_words(rest, preamble.variables) if not one.startswith("--")
        ]
        if parts:
            base = (
                stages[parts[0]].built
                if parts[0] in stages
                else Container(ServerConfig(parts[0], image=parts[0]))
            )
            stage = stages[parts[-1]] = _Stage(base, given or {}, preamble.variables)
    return None if stage is preamble else stages.get(target or "", stage).built


class _Stage:
    def __init__(
        self, base: Container, given: Mapping[str, Text], preamble: words.Variables
    ) -> None:
        self.built = base
        self.variables: words.Variables = dict(base.outer.environment)
        self._given = given
        self._preamble = preamble
        self._has_own_command = False
        self._workdir = "/"

    def apply(self, name: str, rest: Text, heredoc: Text | None, reading: Reading) -> None:
        built = self.built
        if name == "ARG":
            self._argument(rest)
        elif name == "ENV":
            self._environment(rest)
        elif name == "WORKDIR":
            self._workdir = posixpath.join(self._workdir, words.expand_word(rest, self.variables))
        elif name in ("COPY", "ADD"):
            self.built = built._replace(mounts=[*built.mounts, *self._copied(rest, heredoc)])
        elif name == "RUN" and re.search(r"\b(pip3?|uv|poetry|vllm)\b", heredoc or rest):
            is_script = heredoc and re.match(r"(--\S+\s+)*<<", rest)
            self._install(
                rest + "\n" + heredoc if heredoc and not is_script else heredoc or rest, reading
            )
        elif name == "CMD":
            self.built, self._has_own_command = built._replace(command=_command(rest)), True
        elif name == "ENTRYPOINT":
            command = built.command if self._has_own_command else ()
            self.built = built._replace(entrypoint=_command(rest), command=command)

    def _argument(self, rest: Text) -> None:
        for word in words.expand_words(rest, self.variables):
            name, default = word.cut("=")
            value = self._given.get(name, self._preamble.get(name) if default is None else default)
            if value is not None:
                self.variables[name] = value

    def _environment(self, rest: Text) -> None:
        parts = words.expand_words(_quoted_values(rest), self.variables)
        if parts and "=" not in parts[0]:
            parts = [parts[0] + "=" + joined(parts[1:], " ")]
        values = {str(name): value or Text() for name, value in (part.cut("=") for part in parts)}
        self.variables.update(values)
        outer = self.built.outer
        self.built = self.built._replace(
            outer=outer._replace(environment={**outer.environment, **values})
        )

    def _copied(self, rest: Text, heredoc: Text | None) -> Iterator[Mount]:
        listed = strict_json(rest).texts or words.expand_words(rest, self.variables)
        *sources, target = [word for word in listed if not word.startswith("--")] or [Text()]
        path = posixpath.join(self._workdir, target)
        if heredoc is not None:
            yield Mount(path, heredoc, is_content=True)
        elif "--from" not in rest:
            for source in sources:
                is_into_folder = (
                    target.endswith(("/", ".")) and "." in source.rpartition("/")[2][1:]
                )
                yield Mount(
                    posixpath.join(path, posixpath.basename(source)) if is_into_folder else path,
                    source,
                )

    def _install(self, script: Text, reading: Reading) -> None:
        from dgxlens_lint.readers.shell import Shell  # Slow to import, and exec forms need none.

        outer = self.built.outer
        shell = Shell(outer, reading)
        shell.variables.update(self.variables)
        options = re.match(r"(--\S+\s+)*", script)
        shell.follow(script[options.end() if options else 0 :])
        outer = shell.outer
        is_bare = not (outer.release or image_named(outer.image or "").release)
        if is_bare and _INSTALLS_THE_PROJECT.search(script):
            outer = outer._replace(release=process.on_host(script, reading).release)
        self.built = self.built._replace(outer=outer)


def _instructions(text: Text) -> Iterator[tuple[str, Text, Text | None]]:
    position = 0
    while found := _INSTRUCTION.search(text, position):
        position, rest = found.end(), text[found.start(2) : found.end(2)]
        rest = rest.without(_LINE_BREAK).trimmed()
        heredoc = None
        if (marker := re.search(r"""<<-?["']?(\w+)""", rest)) and (
            end := re.compile(rf"^\t*{marker[1]}$", re.MULTILINE).search(text, position)
        ):
            heredoc, position = text[position + 1 : end.start()], end.end()
        yield found[1].upper(), rest, heredoc


def _quoted_values(rest: Text) -> Text:
    """Docker does not split what a variable gives, as a shell would."""
    return rest.replaced(_BARE_VARIABLE, lambda value, _: value.derive('"') + value + '"')


def _command(rest: Text) -> list[Text]:
    """Whatever is not a JSON list of strings is for a shell."""
    listed = strict_json(rest)
    return listed.texts if listed.is_list else [rest.derive("/bin/sh"), rest.derive("-c"), rest]
