"""A file for vLLM's `--config`, when no command that loads it is in sight."""

from collections.abc import Iterator

from dgxlens_lint.knowledge.releases import Release, flags_of
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Server
from dgxlens_lint.syntax.tree import Node

_ONLY_FOR_SERVING = ("parser", "served_model_name", "tool_choice", "default_chat_template")


def read(config: Node, reading: Reading) -> Iterator[Server]:
    keys = [key for key, _ in config.items()]
    flags = flags_of(Release("latest"))
    known = [key for key in keys if f"--{key.replace('_', '-').partition('.')[0]}" in flags]
    # Settings for vLLM's Python API share many names, but are written with underscores.
    is_for_serving = any(
        "-" in key or any(map(key.__contains__, _ONLY_FOR_SERVING)) for key in known
    )
    is_sglangs = "model-path" in config or "model_path" in config
    if len(known) * 2 > len(keys) and (is_for_serving or reading.is_named) and not is_sglangs:
        yield Server(
            keys[0],
            config=config,
            network="host" if "host" in config else "private",
            hosts=["localhost"],
            find_file=reading.find,
        )
