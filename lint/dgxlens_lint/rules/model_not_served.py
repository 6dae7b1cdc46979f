"""The client asks this server for a model name that it does not answer to.

vLLM answers 404 unless the request's `model` is one of `--served-model-name`, or the model's own
name where that flag is not given. It is an error where the client has this server's own host and
port, and lists no other model there. Otherwise a gateway between may rename the model, or the entry
may be for another day's server.
"""

from collections.abc import Iterator

from dgxlens_lint.address import address_of
from dgxlens_lint.rules._fault import Fault, error_if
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
    client = setup.client
    if client and (asked := client.model) and setup.answers_to(asked) is False:
        address = address_of(client.url)
        is_direct = address and address.host in setup.server.hosts and address.port in setup.ports
        is_certain = is_direct and not (client.is_one_of_several or setup.server.is_alternative)
        names = " or ".join(setup.served_names)
        message = f"The server at {setup.server.at.place} answers 404 to the model name {asked}."
        yield Fault(error_if(is_certain), asked, message, f"ask for {names}", basis=names)
