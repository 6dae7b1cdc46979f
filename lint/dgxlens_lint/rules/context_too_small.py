"""The client refuses to start with a context this short.

Hermes Agent needs 64,000 tokens. It goes by `context_length` in its config, and without that by
what the server reports, which is `--max-model-len`.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SERVER = """\
vllm serve meta-llama/Llama-3.1-8B-Instruct --served-model-name llama --max-model-len %d \\
  --enable-auto-tool-choice --tool-call-parser llama3_json
"""
_CLIENT = """\
model:
  default: llama
  base_url: http://localhost:8000/v1
"""
FAILS = {"serve.sh": _SERVER % 32768, "config.yaml": _CLIENT}
PASSES = {"serve.sh": _SERVER % 65536, "config.yaml": _CLIENT}


def check(setup: Setup) -> Iterator[Fault]:
    if not (client := setup.client):
        return
    least, own, most = client.least_context, client.context, setup.max_model_len
    settings = ["--max-model-len"] if most and most < least else []
    if own and own.tokens < least:
        at, why = own.at, f"its {own.setting} is {own.tokens:,}"
        settings.insert(0, own.setting)
    elif settings and not own:
        at, why = None, f"the server at {setup.server.at.place} reports {most:,}"
    else:
        return
    yield Fault(
        "error",
        at or client.at,
        f"This client does not start with a context under {least:,} tokens, and {why}.",
        f"raise {' and '.join(settings)} to {least} or more",
        basis=f"{own.tokens if own else most} against {least}",
    )
