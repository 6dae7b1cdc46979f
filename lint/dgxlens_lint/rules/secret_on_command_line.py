"""A key or token is written out in the command.

Every user of the host can read it with `ps`, and everyone with the file can too. vLLM takes both
from its environment: `VLLM_API_KEY` and `HF_TOKEN`. The report never prints the value.
"""

import re
from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import Text

FAILS = "vllm serve meta-llama/Llama-3.1-8B-Instruct --api-key 9f2c41d07be3\n"
PASSES = """\
export VLLM_API_KEY=$(cat /run/secrets/vllm)
vllm serve meta-llama/Llama-3.1-8B-Instruct
"""

_VARIABLES = {"--api-key": "VLLM_API_KEY", "--hf-token": "HF_TOKEN"}
_PLACEHOLDER = re.compile(r"^$|^empty$|^none$|[<>]|\.\.\.|xxx|your[-_]", re.IGNORECASE)


def check(setup: Setup) -> Iterator[Fault]:
    for flag, variable in _VARIABLES.items():
        given = setup.arguments[flag]
        if not given or all(word.place != given.word.place for word in setup.server.words):
            continue  # In a config file, it is not on the command line.
        if any(_is_written_out(value, given.word) for value in given.values):
            yield _fault(given.word, flag, f"set {variable} in the environment instead")
    for word in setup.server.secrets:
        name, value = word.cut("=")
        if value is not None and _is_written_out(value, name):
            yield _fault(name, name, f"pass -e {name} with no value, or use --env-file")


def _is_written_out(value: Text, name: Text) -> bool:
    return value.is_known and value.source is name.source and not _PLACEHOLDER.search(value)


def _fault(at: Text, name: str, fix: str) -> Fault:
    return Fault(
        "warning", at, f"The value of {name} is on the command line, where ps shows it.", fix
    )
