"""Finding vLLM in a command line, behind whatever starts it: sudo, nohup, uv run, python -m."""

from collections.abc import Sequence

from dgxlens_lint.text import Text

_MODULE = "vllm.entrypoints.openai.api_server"
_COMMANDS = ("vllm", "vllm.entrypoints.cli.main")


def vllm_arguments(words: Sequence[Text]) -> int | None:
    """The index at which vLLM's own arguments begin, if the command starts a server."""
    for index, word in enumerate(words):
        if word == _MODULE or word.endswith(_MODULE.replace(".", "/") + ".py"):
            return index + 1
        if index and word == "serve" and program(words[index - 1]) in _COMMANDS:
            return index + 1
    return None


def program(word: str) -> str:
    return word.rpartition("/")[2]
