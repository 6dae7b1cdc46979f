"""Codex's config.toml, and its profiles: NAME.config.toml beside it, laid over it."""

import os
from collections.abc import Iterator

from dgxlens_lint.readers.clients._config import context, field
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Client, Context, Unsent
from dgxlens_lint.syntax.tree import ABSENT, Node

_MAIN = "config.toml"
_DEFAULT_CONTEXT = Context(272_000, "model_context_window")
_OLD = "Codex 0.177 refuses %s, so it was read as older releases read it"


def read(config: Node, reading: Reading) -> Iterator[Client]:
    main = reading.folder / _MAIN
    if reading.path.name.endswith(f".{_MAIN}") and os.path.isfile(main):
        from dgxlens_lint.syntax import toml_tree

        base = toml_tree.document(reading.project.read(main))
        yield from _client(base.overlaid(config), config, reading)
        return
    if not (config["model_providers"] or config["openai_base_url"]):
        return
    if config["profile"]:
        reading.note(config["profile"].at, _OLD % "the key profile")
    else:
        yield from _client(config, config, reading)
    for name, profile in config["profiles"].items():
        for client in _client(config.overlaid(profile), profile, reading):
            reading.note(name, _OLD % f"--profile {name} while [profiles.{name}] is here")
            yield client


def _client(config: Node, own: Node, reading: Reading) -> Iterator[Client]:
    name = config["model_provider"].text or "openai"
    provider = config["model_providers"][name]
    url = (config["openai_base_url"] if name == "openai" else provider["base_url"]).text
    if not url:
        return
    is_chat = provider["wire_api"].text == "chat"
    if is_chat:
        reading.note(provider["wire_api"].at, _OLD % 'wire_api = "chat"')
    effort = field("effort", config["model_reasoning_effort"])
    why, fix = "Codex adds no fields to a request", "set it on the server"
    yield Client(
        at=(own["model"] or own["model_provider"] or own).at,
        body=ABSENT if is_chat else field("reasoning", effort),
        model=config["model"].text,
        url=url,
        api="chat" if is_chat else "responses",
        route="/chat/completions" if is_chat else "/responses",
        sends_tools=True,
        is_for_vllm="vllm" in f"{name} {provider['name'].at}".lower(),
        context=_context(config),
        unsent=[
            Unsent(fields, why, fix)
            for holder in (config, provider)
            for fields in (holder, holder["extra_body"])
        ],
    )


def _context(config: Node) -> Context | None:
    """Codex compacts before the lower of the two. A catalog may state the window instead."""
    usual = None if config["model_catalog_json"] else _DEFAULT_CONTEXT
    window = context(config, "model_context_window") or usual
    compaction = context(config, "model_auto_compact_token_limit")
    return compaction if window and compaction and compaction.tokens < window.tokens else window
