"""Clients' configs, each read as its program reads it.

A module here gives one `Client` for each kind of request that a config leads to. The tests in
tests/lint/readers/clients hold what they give against what the real programs send.
"""

import importlib
import re
from collections import defaultdict
from collections.abc import Iterator

from dgxlens_lint.address import address_of
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Client
from dgxlens_lint.syntax.tree import Node
from dgxlens_lint.text import Text

VLLM_FIELDS = ("chat_template_kwargs", "skip_special_tokens")

# A reader is imported only for a config with one of these keys at its top.
_READERS = {
    "openclaw": ("models", "agents", "$include"),
    "opencode": ("provider",),
    "codex": (
        "model_providers",
        "model_provider",
        "openai_base_url",
        "model_reasoning_effort",
        "model",
    ),
    "hermes": ("model",),
    "claude_code": ("env",),
    "plain": ("models", "model_list", "proxy_config", "messages", "enable_thinking", *VLLM_FIELDS),
}
_BASE_URL = (
    r"""(?i)(?P<key>(?:anthropic_)?(?:base.?ur[li]|api.?base|api.?url)\w{0,9})["']?\s*[:=]\s*["']?"""
    r"""(?P<url>https?://[^\s"',]+)"""
)
_ANY_MODEL = re.compile(r"AUTODETECT|.*\*.*")  # Continue's, and LiteLLM's and OpenClaw's


def read(config: Node, reading: Reading) -> list[Client]:
    notes = len(reading.unchecked)
    clients = next(filter(None, _by_each_reader(config, reading)), [])
    reading.is_of_a_client |= len(reading.unchecked) > notes
    models = defaultdict(set)
    for client in clients:
        models[client.url].add(client.model)
    return [
        client._replace(
            model=None if _ANY_MODEL.fullmatch(client.model or "") else client.model,
            is_for_vllm=client.is_for_vllm or any(one in client.body for one in VLLM_FIELDS),
            is_one_of_several=len(models[client.url]) > 1,
        )
        for client in clients
    ]


def note_unread(text: Text, reading: Reading) -> None:
    """A file that gave no client, though it plainly points one at a server like vLLM."""
    if (
        reading.is_of_a_client
        or "http" not in text
        or not re.search(r"(?i)model|openai|anthropic|llm", text)
    ):
        return
    for found in re.finditer(_BASE_URL, text):
        line = str(text[max(0, found.start() - 200) : found.start()]).rpartition("\n")[2]
        address = address_of(found["url"])
        if not address or address.is_hosted or address.is_others or re.match(r"\s*(#|//)", line):
            continue
        is_of_vllm = address.path.endswith("/v1") and "/api/" not in address.path
        if is_of_vllm or found["key"].lower().startswith("anthropic"):
            reason = "this seems to set up a client of a model server, in a form that is not read"
            reading.is_of_a_client = True
            reading.note(text[found.start() : found.end()], reason)
            return


def _by_each_reader(config: Node, reading: Reading) -> Iterator[list[Client]]:
    for name, keys in _READERS.items():
        if any(key in config for key in keys):
            yield list(importlib.import_module(f"{__name__}.{name}").read(config, reading))
