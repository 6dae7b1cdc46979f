"""Finding vLLM in a command line, behind whatever starts it: sudo, nohup, uv run, python -m."""

from collections.abc import Sequence

from dgxlens_lint.text import UNKNOWN, Text

_MODULE = "vllm.entrypoints.openai.api_server"
_COMMANDS = ("vllm", "vllm.entrypoints.cli.main")


def vllm_arguments(words: Sequence[Text]) -> int | None:
    """The index at which vLLM's own arguments begin, if the command starts a server."""
    for index, word in enumerate(words):
        if word == _MODULE or word.endswith(_MODULE.replace(".", "/") + ".py"):
            return index + 1
        if index and word == "serve" and _is_vllm(words[index - 1]):
            return index + 1
    return None


def _is_vllm(word: Text) -> bool:
    """Also a program that is not known, but goes by a name such as $VLLM_BIN."""
    return program(word) in _COMMANDS or (
        word.endswith(UNKNOWN) and "vllm" in word.why_unknown.lower()
    )


def program(word: str) -> str:
    return word.rpartition("/")[2]
