"""One command line -> the servers that it starts: itself, in a container, or in another shell.

A server is built up as the readers go inward. `outer` is what is known of it so far: its image,
ports, environment and release.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dgxlens_lint.arguments import config_path
from dgxlens_lint.readers.launches import program, vllm_arguments
from dgxlens_lint.readers.project import Project, Reading
from dgxlens_lint.records import ServerConfig
from dgxlens_lint.syntax.tree import Node, Unreadable
from dgxlens_lint.syntax.words import split
from dgxlens_lint.text import Text

SHELLS = ("sh", "bash", "dash", "zsh", "ash", "su")

_ONLY_MENTION = re.compile(
    r"echo|printf|log\w*|p?grep|pkill|which|man|cat|sed|ls|cp|scp|rsync|mv|rm|ln|chmod|chown|git"
    r"|install|test|tee|touch|shellcheck|curl|wget"
)
_ENGINES = ("docker", "podman", "nerdctl")
_RUN_A_STRING = ("ssh", "tmux", "screen", "sbatch", "script", "runuser")
_PLACEHOLDER = re.compile(
    r"\{\{[\s.\w-].*?\}\}|^<[A-Za-z][\w -]*>$|__[A-Z_]+__|@[A-Z_]+@|^\{\w+\}$"
)
_PIN = re.compile(r"vllm(\[.*\])?(?:(==|@(?=\d))|(?=>=\d))")
_UNPINNED = re.compile(r"vllm(\[.*\])?([<>~].*)?")
_PATCH = re.compile(r"(-packages/vllm/|(?<![a-z])patch(es)?(\b|_)(?!$))(?!.*\.jinja$)|\.patch$")
_FROM_SOURCE = re.compile(r"/vllm(\.git|@|-\d)")
_LOCKED = r'^name = "vllm"\nversion = "([^"]+)"'
_REQUIRED = r"^[^#\n]*?(?<![\w-])vllm(?:\[.*\])? *(?:== *|(?=>=))([\w.+>= ]*\w)"
_PINNING_FILES = {
    "uv.lock": _LOCKED,
    "poetry.lock": _LOCKED,
    "pdm.lock": _LOCKED,
    "pylock.toml": _LOCKED,
    "Pipfile.lock": r'"vllm": \{[^{}]*"version": "==([^"]+)"',
    "requirements.txt": _REQUIRED,
    "pyproject.toml": _REQUIRED,
    "environment.yml": _REQUIRED,
}
_ESCAPED_JSON = re.compile(r"""['"\\]*\{ ?\\.{0,2000}?\}['"\\]*(?=\s+--|\s*$)""")
_BARE_JSON = re.compile(r"""(?<=[\s=])\{ ?".{0,2000}?\}(?=\s+--|\s*$)""")


def on_host(at: Text, reading: Reading) -> ServerConfig:
    """A process outside any container, whose vLLM is the one that the project pins."""
    pin = reading.project.once(_pin_for, reading.folder)
    return ServerConfig(
        at, release=pin, network="host", hosts=("localhost",), find_file=reading.find
    )


def servers_of(
    words: Sequence[Text], outer: ServerConfig, reading: Reading
) -> Iterator[ServerConfig]:
    start = vllm_arguments(words)
    for index, word in enumerate(words[: None if start is None else start - 1]):
        name, rest = program(word), words[index + 1 :]
        if index <= 1 and _ONLY_MENTION.fullmatch(name):
            return
        if assignment := re.match(r"([A-Za-z_]\w*)=", word):
            environment = {**outer.environment, assignment[1]: word[assignment.end() :]}
            outer = outer._replace(environment=environment)
        elif (name in _ENGINES or not word.is_known) and (options := _run_options(rest)):
            from dgxlens_lint.readers import docker_run  # It comes back here for its command.

            yield from docker_run.servers_of(options, outer, reading)
            return
        elif name in (*_ENGINES, "kubectl"):
            outer = ServerConfig(word, find_file=outer.find_file, environment_is_whole=False)
        elif script := _script(name, word, rest, outer):
            text, arguments = script
            # What follows `sh -c SCRIPT` is only the script's own arguments.
            after = rest[rest.index(text) + 1 :] if text in rest and name in SHELLS else ()
            flag = next((one for one in after[:2] if re.match(r"--\w", one)), None)
            if flag and not re.search(r"\$\{?[@*\d]", text):
                outer = outer._replace(cut_off=flag, cut_off_by="sh -c", is_partial=True)
            yield from servers_in_script(text, arguments, outer, reading)
            return
    if start is not None:
        at = beginning(words, start)
        yield from serving(words[start:], with_installs(words[:start], outer)._replace(at=at))


def beginning(words: Sequence[Text], start: int) -> Text:
    """The word that stands for a launch. A program that a variable names may serve for several."""
    last = words[start - 1]
    if last != "serve":
        return last
    here, there = last.place, words[start - 2].place
    is_near = here and there and here.path == there.path and 0 <= here.line - there.line <= 1
    return words[start - 2] if is_near else last


def serving(arguments: Sequence[Text], outer: ServerConfig) -> Iterator[ServerConfig]:
    """The server that has these words after `vllm serve`, with the config file that they name."""
    if any(word in ("-h", "--help") or word.startswith("--help=") for word in arguments):
        return
    words = [_without_placeholder(word) for word in arguments]
    path = config_path(words)
    text = outer.find_file(path) if path and outer.find_file else None
    yield outer._replace(words=words, config=None if text is None else _config(text))


def servers_in_script(
    script: Text, arguments: Sequence[Text], outer: ServerConfig, reading: Reading
) -> list[ServerConfig]:
    from dgxlens_lint.readers.shell import Shell  # It comes back here for each command.

    try:
        return Shell(outer, reading, arguments).run(script)
    except Unreadable:
        if "vllm" in script:
            raise
        return []  # Such as a script that only waits for the GPU.


def loose_words(arguments: Text) -> list[Text]:
    """For a string that may or may not go through a shell: JSON stands, with quotes or without."""
    arguments = arguments.replaced(
        _ESCAPED_JSON, lambda at, _: at.unknown("it is quoted for a shell")
    )
    quoted = arguments.replaced(_BARE_JSON, lambda at, _: at.derive("'") + at + "'")
    try:
        return split(quoted)
    except Unreadable:
        return [arguments.unknown("its quotes do not match")]


def with_installs(words: Sequence[Text], outer: ServerConfig) -> ServerConfig:
    """What a command such as `pip install vllm==0.31.0` changes."""
    if patch := patch_in(words):
        outer = outer._replace(patch=patch)
    if not any(word in ("install", "add", "--with", "--from") or word == "uvx" for word in words):
        return outer
    replaces = any(word in ("-U", "--upgrade", "--pre", "--force-reinstall") for word in words)
    for word in words:
        if (pin := _PIN.match(word)) and (pin[2] or not (outer.release or replaces)):
            outer = outer._replace(release=word[pin.end() :])
        elif (replaces and _UNPINNED.fullmatch(word)) or _FROM_SOURCE.search(word):
            outer = outer._replace(release=word.unknown("another vLLM is installed"))
        elif re.search(r"(^|/)transformers\b", word):
            outer = outer._replace(is_patched=True)
    return outer


def patch_in(paths: Iterable[Text]) -> Text | None:
    return next((path for path in paths if " " not in path and _PATCH.search(path)), None)


def _pin_for(project: Project, folder: Path) -> Text | None:
    """From the nearest folder that has one: a release, or a bound such as `>=0.24.0`."""
    pins = []
    for name, pattern in _PINNING_FILES.items():
        with contextlib.suppress(Unreadable):
            text = project.read(folder / name)
            found = list(re.finditer(pattern, text, re.MULTILINE))
            if len({one[1] for one in found}) == 1:  # Several are for several platforms.
                pins.append(text[found[0].start(1) : found[0].end(1)])
    if pins:
        return min(pins, key=lambda pin: pin.startswith(">"))
    is_top = folder == folder.parent or not project.covers(folder.parent)
    return None if is_top else project.once(_pin_for, folder.parent)


def _run_options(words: Sequence[Text]) -> Sequence[Text]:
    """What follows `run`, if the words after the engine's name are that command."""
    start = 1 if words[:1] == ["container"] else 0
    return words[start + 1 :] if words[start : start + 1] in (["run"], ["create"]) else ()


def _script(
    name: str, word: Text, rest: Sequence[Text], outer: ServerConfig
) -> tuple[Text, Sequence[Text]] | None:
    """The shell script that this word has run, with its arguments."""
    if name in SHELLS:
        for position, option in enumerate(rest[:-1]):
            if re.fullmatch(r"-[a-z]*c[a-z]*", option):
                after = rest[position + 1 :]
                after = after[1:] if after[0] == "--" else after  # A later one is the script's $0.
                return (after[0], after[2:]) if after else None
    if name in _RUN_A_STRING:
        for one in rest:
            if "vllm" in one and " " in one:
                return one[len("--wrap=") :] if one.startswith("--wrap=") else one, ()
    if name.endswith((".sh", ".bash")) and outer.find_file and vllm_arguments(rest) is None:
        script = outer.find_file(word)
        return None if script is None else (script, rest)
    return None


def _without_placeholder(word: Text) -> Text:
    """Another tool, such as Helm or sed, fills these in before vLLM sees them."""
    if "{%" in word:
        return word  # A chat template, given inline.
    return word.replaced(_PLACEHOLDER, lambda at, _: at.unknown(f"{at} is a placeholder"))


def _config(text: Text) -> Node:
    from dgxlens_lint.syntax import yaml_tree  # Slow to import, and most scripts need none.

    return yaml_tree.document(text)
