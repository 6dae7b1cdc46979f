"""`--config=FILE` is accepted, and the file is never read.

vLLM looks for the word `--config` by itself before it parses the arguments. In any other spelling
the server starts without a single setting from the file.
"""

from collections.abc import Iterator

from dgxlens_lint.arguments import config_path
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SETTINGS = "max-model-len: 16384\n"
_SCRIPT = "vllm serve meta-llama/Llama-3.1-8B-Instruct --config%ssettings.yaml\n"
FAILS = {"serve.sh": _SCRIPT % "=", "settings.yaml": _SETTINGS}
PASSES = {"serve.sh": _SCRIPT % " ", "settings.yaml": _SETTINGS}


def check(setup: Setup) -> Iterator[Fault]:
    given = setup.arguments["--config"]
    if given and config_path(setup.server.words) is None:
        yield Fault(
            "error",
            given.word,
            f"vLLM does not load {given.values[0]} in this spelling. Its settings are ignored.",
            f"pass --config and {given.values[0]} as two arguments",
        )
