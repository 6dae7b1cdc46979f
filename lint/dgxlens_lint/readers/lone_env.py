"""A `.env` file that nothing in sight loads. It can only be read by its names."""

import re
from collections.abc import Iterator

from dgxlens_lint.readers import process
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Server
from dgxlens_lint.syntax import env_file
from dgxlens_lint.text import Text


def read(text: Text, reading: Reading) -> Iterator[Server]:
    variables = env_file.variables(text, "compose")
    model = variables.get("VLLM_MODEL")
    arguments = variables.get("VLLM_EXTRA_ARGS", variables.get("VLLM_ARGS"))
    image = variables.get("VLLM_IMAGE")
    if arguments is None and not (model and image):
        return
    outer = Server(
        at=model or arguments or text[:0],
        image=image,
        environment=variables,
        find_file=reading.find,
        is_partial=arguments is None or any(re.search("PARSER|THINK", name) for name in variables),
    )
    yield from process.serving(
        [*filter(None, [model]), *process.loose_words(arguments or Text())], outer
    )
