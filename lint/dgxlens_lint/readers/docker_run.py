"""`docker run`, and podman's and nerdctl's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dgxlens_lint.knowledge.reported import image_named
from dgxlens_lint.readers import container
from dgxlens_lint.readers.container import Container, Mount
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import ServerConfig
from dgxlens_lint.syntax import env_file
from dgxlens_lint.text import UNKNOWN, Text

_TAKES_NO_VALUE = re.compile(
    r"-[ditPq]+|--(rm|rmi|detach|interactive|tty|init|privileged|read-only|replace|publish-all|quiet"
    r"|no-healthcheck|no-hosts|oom-kill-disable|sig-proxy|env-host|use-api-socket)"
)
_LONG = {"-e": "--env", "-p": "--publish", "-v": "--volume", "--net": "--network"}
_SECRET_NAME = re.compile(r"\w*(TOKEN|API_KEY|SECRET|PASSWORD)=")


def servers_of(
    words: Sequence[Text], outer: ServerConfig, reading: Reading
) -> Iterator[ServerConfig]:
    options, rest = _options(words)
    if not rest:
        return
    image, command = rest[0], rest[1:]
    environment, is_whole = _environment(options, outer, reading)
    on_host = "host" in options["--network"]
    server = ServerConfig(
        at=image,
        image=image,
        environment=environment,
        environment_is_whole=is_whole and not options[UNKNOWN],
        hosts=[*options["--name"], *options["--hostname"], "localhost"],
        network="host" if on_host else "private",
        ports=[container.published(mapping) for mapping in options["--publish"]],
        secrets=[word for word in options["--env"] if _SECRET_NAME.match(word)],
    )
    mounts = [mount for mapping in options["--volume"] for mount in container.bind(mapping)]
    mounts += [mount for fields in options["--mount"] for mount in _mount(fields)]
    entrypoint = None
    if options["--entrypoint"]:
        entrypoint = [word for word in options["--entrypoint"][-1:] if word]
    for found in container.servers_of(Container(server, command, entrypoint, mounts), reading):
        # Options that are not in sight may replace the entrypoint.
        yield found._replace(doubled_command=(), lacks_command=False) if options[UNKNOWN] else found


def _options(words: Sequence[Text]) -> tuple[dict[str, list[Text]], Sequence[Text]]:
    """Docker's own options, those that are not known under UNKNOWN; and the rest, image first."""
    options: dict[str, list[Text]] = defaultdict(list)
    index = 0
    while index < len(words):
        word = words[index]
        if word == UNKNOWN and _image_follows(words[index + 1 :]):
            options[UNKNOWN].append(word)
        elif not word.startswith("-"):
            break
        elif not _TAKES_NO_VALUE.fullmatch(word):
            name, value = word.cut("=")
            if not word.startswith("--") and len(word) > 2:
                name, value = word[:2], word[3:] if word[2] == "=" else word[2:]
            if value is None:
                index += 1
                value = words[index] if index < len(words) else Text()
            options[_LONG.get(name, name)].append(value)
        index += 1
    return options, words[index:]


def _image_follows(words: Sequence[Text]) -> bool:
    return any(image_named(word).starts_vllm is not None for word in words) or any(
        word in ("-e", "-v", "-p", "--name", "--rm", "--gpus", UNKNOWN) for word in words[:1]
    )


def _environment(
    options: dict[str, list[Text]], outer: ServerConfig, reading: Reading
) -> tuple[dict[str, Text], bool]:
    environment: dict[str, Text] = {}
    files = [reading.find(path) for path in options["--env-file"]]
    for text in filter(None, files):
        environment |= env_file.variables(text, "docker")
    for word in options["--env"]:
        name, value = word.cut("=")
        passed = outer.environment.get(name, name.unknown(f"${name} is set outside these files"))
        environment[name] = passed if value is None else value
    return environment, None not in files


def _mount(text: Text) -> list[Mount]:
    source = re.search(r"(?:^|,)(?:source|src)=([^,]*)", text)
    target = re.search(r"(?:^|,)(?:target|dst|destination)=([^,]*)", text)
    return [Mount(target[1], text[source.start(1) : source.end(1)])] if source and target else []
