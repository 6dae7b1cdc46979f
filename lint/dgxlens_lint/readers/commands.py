"""Commands in other tools' files: llama-swap, Spark launchers' recipes, supervisord, any YAML."""

import re
from collections.abc import Iterator

from dgxlens_lint.readers import launches, process
from dgxlens_lint.readers.launches import vllm_arguments
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Client, ServerConfig
from dgxlens_lint.syntax import words
from dgxlens_lint.syntax.tree import ABSENT, Node, Unreadable
from dgxlens_lint.text import Text, joined

_RUNS = re.compile(
    r"(.*[_-]|)(run|cmds?|commands?|script|exec|entrypoint|start|launch|shell)", re.I
)
_ARGUMENTS = re.compile(r".*(args|arguments|flags|options|params)", re.IGNORECASE)
_MODEL = re.compile(r"(hf_?)?(model|repo|)_?(id|name|path|)", re.IGNORECASE)
_FOR_SERVING = re.compile(rf"{launches.ONLY_VLLM_HAS.pattern}|--(\S+.parser|served.model)")
_TEMPLATE_TAG = re.compile(r"\$?\{\{[\s.\w-].*?\}\}")
_MACRO = re.compile(r"\$\{([\w.-]+)\}")
_COMMENT_LINE = re.compile(r"^\s*#.*|\\$", re.MULTILINE)
_MOST_MACRO_ROUNDS = 10


def read(document: Node, reading: Reading) -> Iterator[ServerConfig]:
    if document["command"].text and (document["defaults"] or document["recipe_version"]):
        return _recipe(document, reading)
    if any(model["cmd"].text for _, model in document["models"].items()):
        return _llama_swap(document, reading)
    # The tool that reads this file decides where it runs, and with what in its environment.
    outer = ServerConfig(document.at, find_file=reading.find, environment_is_whole=False)
    return _anywhere(document, outer, reading)


def read_supervisord(text: Text, reading: Reading) -> Iterator[ServerConfig]:
    for found in re.finditer(r"^command *=(.*(?:\n[ \t]+\S.*)*)", text, re.MULTILINE):
        command = text[found.start(1) : found.end(1)].without(re.compile(r"(?m)\s[;#].*|\\$"))
        command = command.replaced(
            re.compile(r"%\(\w+\)\d*[sd]"), lambda at, _: at.unknown(f"supervisord fills in {at}")
        )
        outer = process.on_host(command, reading)._replace(environment_is_whole=False)
        yield from process.servers_of(words.split(command), outer, reading)


def _recipe(recipe: Node, reading: Reading) -> Iterator[ServerConfig]:
    """A `command` whose `{names}` are filled from `defaults`."""
    command = recipe["command"].at
    values = recipe.overlaid(recipe["defaults"])
    # Version 1 is filled in by Python's str.format. Later launchers leave the braces of JSON alone.
    is_format = recipe["recipe_version"].text == "1"
    doubles_braces = "{{" in command
    undoubled = re.search(r"""(?<!\{)\{\s*\\?["']""", command) if is_format else None

    def fill(at: Text, found: re.Match[str]) -> Text:
        if not found[1]:
            return at[:1] if doubles_braces else at
        value = values[found[1]].text
        return at.unknown(f"the launcher fills in {at}") if value is None else value

    script = command.replaced(re.compile(r"\{\{|\}\}|(?<!\$)\{(\w+)\}"), fill)
    outer = process.on_host(command, reading)._replace(
        release=None,
        image=recipe["container"].text,
        environment={str(name): node.at for name, node in recipe["env"].items()},
        is_on_spark=True,
        undoubled_brace=command[undoubled.start() :] if undoubled else None,
    )
    yield from process.servers_in_script(script, (), outer, reading)


def _llama_swap(config: Node, reading: Reading) -> Iterator[ServerConfig]:
    """It puts in its macros, drops comment lines and splits the words itself. No shell runs."""
    for name, model in config["models"].items():
        macros = {**config["macros"].fields, **model["macros"].fields, "MODEL_ID": Node(name, name)}
        command = _with_macros(model["cmd"].at, Node(macros, name)).without(_COMMENT_LINE)
        pairs = (text.cut("=") for text in model["env"].texts)
        outer = process.on_host(name, reading)._replace(
            environment={str(key): value for key, value in pairs if value is not None}
        )
        # What it sets in each request makes it the server's one client.
        body = model["filters"]["setParams"]
        clients = [Client(body.at, body, is_for_vllm=True)] if body.is_mapping else []
        for server in process.servers_of(words.split(command), outer, reading):
            yield server._replace(declared_at=[*server.declared_at, name], own_clients=clients)


def _with_macros(text: Text, macros: Node) -> Text:
    def fill(at: Text, found: re.Match[str]) -> Text:
        value = macros[found[1]].text
        return at.unknown(f"llama-swap fills in {at}") if value is None else value

    for _ in range(_MOST_MACRO_ROUNDS):
        text = words.bounded(text.replaced(_MACRO, fill), text)
    return text


def _anywhere(node: Node, outer: ServerConfig, reading: Reading) -> Iterator[ServerConfig]:
    settings = {**node["env"].fields, **node["envs"].fields}
    image = node["image"].text or outer.image
    if tag := node["image"]["tag"].text:
        image = tag.derive(f"{node['image']['repository'].text}:{tag}")
    outer = process.with_installs(process.loose_words(node["setup"].at), outer)._replace(
        image=image,
        model_hints=_models_named(node) or outer.model_hints,
        environment={**outer.environment}
        | {name: _masked(one.text) for name, one in settings.items() if one.text},
    )
    given = next((one for key, one in node.items() if _ARGUMENTS.fullmatch(key)), ABSENT)
    servers = [
        server
        for key, one in node.items()
        if _RUNS.fullmatch(key)
        for server in _started_by(one, outer, reading)
    ]
    arguments = _arguments(given)
    if arguments and not servers and _are_vllms(arguments, image):
        servers = [outer._replace(at=arguments[0])]
        arguments = arguments[vllm_arguments(arguments) or int(arguments[0] == "serve") :]
    for server in servers:
        if arguments:  # How the tool joins them to its command is its own affair.
            yield from process.serving(
                [*server.words, *arguments], server._replace(is_partial=True)
            )
        else:
            yield server
    for child in (*node, *(child for _, child in node.items())):
        if child.is_mapping or child.is_list:
            yield from _anywhere(child, outer, reading)


def _started_by(command: Node, outer: ServerConfig, reading: Reading) -> list[ServerConfig]:
    """A script, a list of scripts, or a list of words."""
    texts = [_masked(text) for text in command.texts]
    try:
        if command.is_list and texts and " " not in texts[0]:
            return list(process.servers_of(texts, outer, reading))
        script = joined(texts, "\n")
        if launches.may_start(script):
            return process.servers_in_script(script, (), outer, reading)
    except Unreadable:
        pass  # It may be no shell's, and is listed as a launch that was not read.
    return []


def _models_named(node: Node) -> list[Text]:
    holders = (node, node["model"])
    return [
        text
        for one in holders
        for key, value in one.items()
        if _MODEL.fullmatch(key)
        for text in value.texts[:1]
        if "/" in text
    ]


def _are_vllms(arguments: list[Text], image: Text | None) -> bool:
    """SGLang shares some flags, so for those the image decides."""
    flags = _FOR_SERVING if "vllm" in (image or "") else launches.ONLY_VLLM_HAS
    return any(map(flags.match, arguments))


def _arguments(given: Node) -> list[Text]:
    return [
        word
        for text in map(_masked, given.texts)
        for word in (
            process.loose_words(text)
            if text.startswith(("-", "'")) or not given.is_list
            else [text]
        )
    ]


def _masked(text: Text) -> Text:
    return text.replaced(_TEMPLATE_TAG, lambda at, _: at.unknown(f"{at} is a placeholder"))
