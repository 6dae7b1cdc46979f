"""The arguments do not fit together, so the server does not start.

A flag shares one list item with its value, lacks its value or has one that it does not take, or a
word belongs to no flag. No shell reads the items of a list in Compose, Kubernetes or a Dockerfile,
so nothing splits them or expands their variables.
"""

import re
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
    yield from _unexpanded_variables(setup)
    yield from _late_model(setup)
    if (model := setup.arguments.model) and re.search(r"\s--?[a-z]|^vllm serve\b", model):
        message = "This whole line is one argument, which vLLM takes for the model's name."
        yield Fault("error", model, message, "make each word an item of its own")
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
                "remove the backslash: no shell reads this command"
                if word[:1].isspace()
                else "remove it, or quote it with the value that it is part of",
            )


def _unexpanded_variables(setup: Setup) -> Iterator[Fault]:
    for word in setup.server.words:
        found = re.search(r"(?:^|=)\$\{?(\w+)\}?$", word)
        if found and found[1] in setup.server.environment:
            message = f"No shell expands ${found[1]} here, so vLLM gets those very characters."
            fix = "write the value out, or run the command in a shell; in Kubernetes, write $(NAME)"
            yield Fault("error", word, message, fix)


def _late_model(setup: Setup) -> Iterator[Fault]:
    words, names = setup.server.words, setup.arguments["--served-model-name"]
    if not (names and words and words[0].startswith("--") and setup.sees_every_flag):
        return
    is_named = any(re.match(r"--(model|config)(=|$)", word) for word in words)
    if setup.is_modern and not is_named and (setup.arguments.model or len(names.values) > 1):
        message = "With --served-model-name the model must come first, or vLLM will not start."
        yield Fault("error", names.word, message, "put the model before all flags")


def _severity(setup: Setup, mistake: Mistake) -> Severity:
    # Early releases took `--enable-chunked-prefill True`.
    was_valid = (mistake.values or [mistake.word])[0].lower() in ("true", "false")
    return error_if(not was_valid or setup.is_modern)
