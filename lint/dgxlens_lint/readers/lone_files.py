"""Files that nothing in sight loads: one for vLLM's `--config`, or a `.env`, read by its names."""

import re
from collections.abc import Iterator

from dgxlens_lint.knowledge.releases import Release, flags_of
from dgxlens_lint.readers import process
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import ServerConfig
from dgxlens_lint.syntax import env_file
from dgxlens_lint.syntax.tree import Node
from dgxlens_lint.text import Text

_ONLY_FOR_SERVING = ("parser", "served_model_name", "tool_choice", "default_chat_template")


def read_config(config: Node, reading: Reading) -> Iterator[ServerConfig]:
    keys = [key for key, _ in config.items()]
    flags = flags_of(Release("latest"))
    known = [key for key in keys if f"--{key.replace('_', '-').partition('.')[0]}" in flags]
    # Settings for vLLM's Python API share many names, but are written with underscores.
    is_for_serving = any(
        "-" in key or any(map(key.__contains__, _ONLY_FOR_SERVING)) for key in known
    )
    is_sglangs = "model-path" in config or "model_path" in config
    if len(known) * 2 > len(keys) and (is_for_serving or reading.is_named) and not is_sglangs:
        yield ServerConfig(
            keys[0],
            config=config,
            network="host" if "host" in config else "private",
            hosts=["localhost"],
            find_file=reading.find,
        )


def read_env(text: Text, reading: Reading) -> Iterator[ServerConfig]:
    variables = env_file.variables(text, "compose")
    model = variables.get("VLLM_MODEL")
    arguments = variables.get("VLLM_EXTRA_ARGS", variables.get("VLLM_ARGS"))
    image = variables.get("VLLM_IMAGE")
    if arguments is None and not (model and image):
        return
    outer = ServerConfig(
        at=model or arguments or text[:0],
        image=image,
        environment=variables,
        find_file=reading.find,
        is_partial=arguments is None or any(re.search("PARSER|THINK", name) for name in variables),
    )
    yield from process.serving(
        [*filter(None, [model]), *process.loose_words(arguments or Text())], outer
    )
