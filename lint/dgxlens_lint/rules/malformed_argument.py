"""The arguments do not fit together, so the server does not start.

A flag shares one list item with its value, lacks its value or has one that it does not take, or a
word belongs to no flag. No shell splits the items of a list in Compose, Kubernetes or a Dockerfile.
"""

from collections.abc import Iterator

from dgxlens_lint.arguments import Mistake
from dgxlens_lint.findings import Severity
from dgxlens_lint.rules._fault import Fault, error_if, replace
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.rules.broken_json import broken_values

_DOCKERFILE = """\
FROM vllm/vllm-openai:v0.31.0
CMD ["meta-llama/Llama-3.1-8B-Instruct", "--max-model-len%s16384"]
"""
FAILS = {"Dockerfile": _DOCKERFILE % " "}
PASSES = {"Dockerfile": _DOCKERFILE % "="}


def check(setup: Setup) -> Iterator[Fault]:
    # Unquoted JSON falls apart into stray words, and those need no findings of their own.
    strays_are_explained = any(broken_values(setup))
    for mistake in setup.arguments.mistakes:
        word = mistake.word
        if mistake.kind == "glued":
            flag, value = word.split(maxsplit=1)
            yield Fault(
                "error",
                word[: len(flag)],
                f"{flag} and what follows it are one argument, which vLLM does not know.",
                f"make them separate items, or write {flag}=VALUE",
                replace(word[: len(word) - len(value)], f"{flag}=") if " -" not in word else None,
            )
        elif mistake.kind == "no value":
            yield Fault(_severity(setup, mistake), word, f"{word} has no value.", "give it one")
        elif mistake.kind == "needless value":
            message = f"{word} takes no value, so vLLM will not start."
            yield Fault(_severity(setup, mistake), word, message, f"write {word} alone")
        elif mistake.kind == "stray" and not strays_are_explained:
            strays_are_explained = True
            yield Fault(
                _severity(setup, mistake),
                word,
                f'"{word[:40]}" belongs to no flag, so vLLM will stop: unrecognized arguments.',
                "remove it, or quote it with the value that it is part of",
            )


def _severity(setup: Setup, mistake: Mistake) -> Severity:
    # Early releases took `--enable-chunked-prefill True`.
    was_valid = (mistake.values or [mistake.word])[0].lower() in ("true", "false")
    return error_if(not was_valid or setup.knows_value_syntax)
