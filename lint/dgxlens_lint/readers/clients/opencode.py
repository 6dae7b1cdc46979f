"""opencode's opencode.json: one client for each model, variant and agent with options."""

from collections.abc import Iterator

from dgxlens_lint.readers.clients._config import context, expanded, field
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Api, Client, Unsent
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import Text

_USUAL = "@ai-sdk/openai-compatible"
_PACKAGES: dict[str, tuple[Api, str]] = {
    _USUAL: ("chat", "/chat/completions"),
    "@ai-sdk/openai": ("responses", "/responses"),
    "@ai-sdk/anthropic": ("messages", "/messages"),
}


def read(config: Node, reading: Reading) -> Iterator[Client]:
    if not config["provider"].is_mapping:
        return
    config = expanded(config, r"\{((?:env|file):[^}]+)\}", {})
    for name, provider in config["provider"].items():
        if name in config["disabled_providers"].texts or not provider["options"]["baseURL"]:
            continue
        for key, model in provider["models"].items():
            package = (model["provider"]["npm"] or provider["npm"]).text or Text(_USUAL)
            if package not in _PACKAGES:
                reading.note(package, f"what opencode sends through {package} is not known")
                continue
            api, route = _PACKAGES[package]
            for layer in (ABSENT, *_layers(config, model, f"{name}/{key}")):
                options = model["options"].overlaid(layer)
                yield Client(
                    at=layer.at if layer else key,
                    body=_body(options, api),
                    model=model["id"].text or key,
                    url=provider["options"]["baseURL"].text,
                    api=api,
                    route=route,
                    sends_tools=True,
                    is_for_vllm="vllm" in name.lower(),
                    sets_thinking_itself=api != "chat",
                    context=context(model["limit"], "context"),
                    unsent=list(_unsent(provider["options"], options, api)),
                )


def _layers(config: Node, model: Node, reference: str) -> Iterator[Node]:
    """An agent with no model of its own takes whichever is chosen."""
    yield from (one for _, one in model["variants"].items() if not one["disabled"].value)
    for _, agent in config["agent"].items():
        # Keys of an agent that opencode does not know count as options.
        loose = {key: one for key, one in agent.items() if key.startswith(("chat_", "skip_"))}
        options = agent["options"].overlaid(Node(loose, agent.at) if loose else ABSENT)
        options = options.overlaid(field("reasoningEffort", agent["reasoningEffort"]))
        if options and (agent["model"] or config["model"]).text in (reference, None):
            yield options


def _body(options: Node, api: Api) -> Node:
    if api != "chat":
        return ABSENT
    # The SDK writes reasoning_effort last, also where it has no value for it.
    rest = {key: one for key, one in options.items() if key != "reasoning_effort"}
    return Node(rest, options.at).overlaid(field("reasoning_effort", options["reasoningEffort"]))


def _unsent(of_provider: Node, options: Node, api: Api) -> Iterator[Unsent]:
    why = "opencode takes no request fields from a provider's options"
    for fields in (of_provider, of_provider["extraBody"], of_provider["extra_body"]):
        yield Unsent(fields, why, "move it to the model's options")
    if api != "chat":
        yield Unsent(options, "This package sends only options that it knows", f"use {_USUAL}")
