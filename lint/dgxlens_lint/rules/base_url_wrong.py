"""The client's base URL leads to a route that vLLM does not have.

Most clients append only `/chat/completions`, so their base URL must end in `/v1`. Claude Code
appends `/v1/messages`, so its must not. vLLM answers anything else with 404. It is only a warning
where the port is not the server's own, since a gateway between may take either form.
"""

import re
from collections.abc import Iterator

from dgxlens_lint.address import address_of
from dgxlens_lint.rules._fault import Fault, error_if, replace
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import UNKNOWN

_SERVER = "vllm serve meta-llama/Llama-3.1-8B-Instruct --served-model-name llama\n"
_CLIENT = """\
model_list:
  - model_name: chat
    litellm_params:
      model: openai/llama
      api_base: http://localhost:8000%s
"""
FAILS = {"serve.sh": _SERVER, "litellm.yaml": _CLIENT % ""}
PASSES = {"serve.sh": _SERVER, "litellm.yaml": _CLIENT % "/v1"}

# Any other path is a gateway's, or that of --root-path.
_SLIPS = r"(/v1)*(/chat/completions|/completions|/responses|/messages|/models)?"


def check(setup: Setup) -> Iterator[Fault]:
    client = setup.client
    address = address_of(client.url) if client else None
    if not (client and client.url and client.route and client.is_for_vllm and address):
        return
    right = "" if client.route.startswith("/v1/") else "/v1"
    if address.path == right or not re.fullmatch(_SLIPS, address.path) or UNKNOWN in address.host:
        return
    is_in_sight = bool(setup.server.words or setup.server.config)
    is_certain = is_in_sight and address.port in setup.ports and not setup.arguments["--middleware"]
    mended = client.url.rstrip("/").removesuffix(address.path) + right
    yield Fault(
        error_if(is_certain),
        client.url,
        f"This client will ask for {address.path}{client.route}, which vLLM answers with 404.",
        "end the URL in /v1" if right else "end the URL after the port, without /v1",
        replace(client.url, mended) if is_certain else None,
    )
