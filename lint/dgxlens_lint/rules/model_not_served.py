"""The client asks this server for a model name that it does not answer to.

vLLM answers 404 unless the request's `model` is one of `--served-model-name`, or the model's own
name where that flag is not given. This is a warning, since a gateway between may rename it.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SERVER = "vllm serve meta-llama/Llama-3.1-8B-Instruct --served-model-name llama\n"
_CLIENT = """\
model_list:
  - model_name: chat
    litellm_params:
      model: hosted_vllm/%s
      api_base: http://localhost:8000/v1
"""
FAILS = {"serve.sh": _SERVER, "litellm.yaml": _CLIENT % "llama-3"}
PASSES = {"serve.sh": _SERVER, "litellm.yaml": _CLIENT % "llama"}


def check(setup: Setup) -> Iterator[Fault]:
    asked = setup.client and setup.client.model
    if asked and setup.answers_to(asked) is False:
        names = " or ".join(setup.served_names)
        message = f"The server at {setup.server.at.place} answers 404 to the model name {asked}."
        yield Fault("warning", asked, message, f"ask for {names}")
