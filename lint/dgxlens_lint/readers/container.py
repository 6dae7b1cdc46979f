"""An image with its entrypoint and command -> the servers that it starts."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dgxlens_lint.knowledge import family_of
from dgxlens_lint.knowledge.reported import image_named
from dgxlens_lint.readers import launches, process
from dgxlens_lint.readers.launches import program, vllm_arguments
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import FileFinder, Port, ServerConfig
from dgxlens_lint.text import Text

_NAMES_THE_MODEL = re.compile(r"--(model|config)(=|$)")
_PROGRAMS = re.compile(r"python[\d.]*|vllm|serve|.*\.(sh|py)")


class Mount(NamedTuple):
    target: str
    source: Text
    """A path on the host, or with `is_content` the file itself."""
    is_content: bool = False


class Container(NamedTuple):
    outer: ServerConfig
    command: Sequence[Text] = ()
    entrypoint: Sequence[Text] | None = None
    """None leaves the image's own."""
    mounts: Sequence[Mount] = ()


def servers_of(container: Container, reading: Reading) -> Iterator[ServerConfig]:
    outer = container.outer
    outer = outer._replace(find_file=outer.find_file or _finder(container.mounts, reading))
    paths = [one.source.derive(one.target) for one in container.mounts]
    paths += [one.source for one in container.mounts if not one.is_content]
    outer = outer._replace(patch=outer.patch or process.patch_in(paths))
    for server in _started(container, outer, reading):
        yield server._replace(
            model_hints=[*server.model_hints, *_mounted_models(server, container)]
        )


def published(mapping: str) -> Port:
    """From `[address:][outside:]inside[/protocol]`."""
    *address, outside, inside = ["", *mapping.partition("/")[0].split(":")]
    return Port(":".join(address[1:]), outside, inside)


def bind(mapping: Text) -> list[Mount]:
    """From `source:target[:options]`."""
    source, rest = mapping.cut(":")
    return [Mount(rest.partition(":")[0], source)] if rest else []


def _started(container: Container, outer: ServerConfig, reading: Reading) -> Iterator[ServerConfig]:
    words = [*(container.entrypoint or ()), *container.command]
    image = image_named(outer.image or "")
    if not words:
        return
    if (container.entrypoint is None and image.starts_vllm) or container.entrypoint == [
        "vllm",
        "serve",
    ]:
        outer = outer._replace(declared_at=[*outer.declared_at, *(container.entrypoint or ())[:1]])
        yield from _under_entrypoint(list(container.command), outer, reading)
        return
    if words[0] == "serve" and words[1:]:  # As if the entrypoint were `vllm`.
        words = words[1:]
    if not _are_arguments(words):
        yield from process.servers_of(words, outer, reading)
    elif image.starts_vllm is not None and words[0].is_known:
        yield from process.serving(words, outer._replace(at=words[0], lacks_command=True))
    elif any(map(launches.ONLY_VLLM_HAS.match, words)) or re.search(
        r"vllm(-openai.*)?$", image.repository
    ):
        # An image of the user's own is taken to start vLLM, and may add flags of its own.
        has_model = not words[0].startswith("-") or any(map(_NAMES_THE_MODEL.match, words))
        is_partial = container.entrypoint is not None or not has_model
        yield from process.serving(words, outer._replace(is_partial=is_partial))


def _under_entrypoint(
    words: list[Text], outer: ServerConfig, reading: Reading
) -> Iterator[ServerConfig]:
    name = program(words[0]) if words else ""
    if name in process.SHELLS:
        inner = list(process.servers_of(words, outer, reading)) or [outer._replace(is_partial=True)]
        yield from (server._replace(doubled_command=words[:1]) for server in inner)
    else:
        start = (vllm_arguments(words) or 1) if _PROGRAMS.fullmatch(name) else 0
        is_other_program = start == 1 and name != "serve"
        arguments = () if is_other_program else words[start:]
        server = outer._replace(doubled_command=words[:start], is_partial=is_other_program)
        yield from process.serving(arguments, server)


def _are_arguments(words: Sequence[Text]) -> bool:
    """Whether a command begins with a flag or a model, and so with no program."""
    first = words[0]
    if vllm_arguments(words) is not None:
        return False
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", first)
    is_model = (
        is_hub_id
        or re.match(r"/(mnt/)?(models?|weights)\b", first)
        or ("/" in first and family_of(first))
    )
    is_script = first.endswith((".sh", ".py")) or "bin/" in first
    is_flag = first.startswith("-") and not re.fullmatch(r"-[a-z]?c", first)
    return is_flag or bool(is_model and not is_script) or not first.is_known


def _finder(mounts: Sequence[Mount], reading: Reading) -> FileFinder:
    def find(path: Text) -> Text | None:
        if posixpath.basename(path) in reading.written:
            return reading.find(path)
        for mount in sorted(mounts, key=lambda mount: -len(mount.target)):
            rest = _within(mount.target, path)
            if rest is not None:
                return mount.source if mount.is_content else reading.find(str(mount.source) + rest)
        # The image's own examples are not in the project, whatever there has the same name.
        return (
            None
            if path.startswith(("/vllm-workspace/examples/", "examples/"))
            else reading.find(path)
        )

    return find


def _mounted_models(server: ServerConfig, container: Container) -> list[Text]:
    words = server.words
    paths = [*words[:1], *(words[i + 1] for i, word in enumerate(words[:-1]) if word == "--model")]
    paths += [word[len("--model=") :] for word in words if word.startswith("--model=")]
    return [
        mount.source
        for mount in container.mounts
        if not mount.is_content and any(_within(mount.target, path) == "" for path in paths)
    ]


def _within(folder: str, path: str) -> str | None:
    """The rest of a path that is in the folder, or is it."""
    folder, path = posixpath.normpath(folder), posixpath.normpath(path)
    return path[len(folder) :] if f"{path}/".startswith(f"{folder}/") else None
