"""OpenClaw's openclaw.json: one client for each model, and for each agent that differs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from dgxlens_lint.readers.clients._config import (
    assigned,
    context,
    expanded,
    field,
    picked,
    variables_beside,
)
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Api, Client, Context, Unsent
from dgxlens_lint.syntax import json_tree
from dgxlens_lint.syntax.tree import ABSENT, Node, Unreadable
from dgxlens_lint.text import Text

_APIS: dict[str, tuple[Api, str]] = {
    "openai-completions": ("chat", "/chat/completions"),
    "openai": ("chat", "/chat/completions"),  # Its old name.
    "openai-responses": ("responses", "/responses"),
    "anthropic-messages": ("messages", "/v1/messages"),
}
_DEFAULT_CONTEXT = Context(200_000, "contextWindow")
_VARIABLE = r"(?<!\$)\$\{([A-Z_][A-Z0-9_]*)\}"
_INCLUDE = "$include"
_MOST_INCLUDES = 200
_OFF = ("off", "none", "disabled", "false")
_MOVE = 'move it to agents.defaults.models["%s"].params.extra_body'


def read(config: Node, reading: Reading) -> Iterator[Client]:
    try:
        config = picked(config, "models", "agents", "env", _INCLUDE)
        config = _included(config, reading.folder, reading, [])
    except Unreadable as error:
        if "claw" in str(reading.path).lower() or config["agents"] or config["models"]:
            reading.note(error.at, f"cannot be read: {error}")
        return
    if not (config["models"]["providers"].is_mapping or config["agents"]["defaults"]):
        return
    own = assigned(config["env"], config["env"]["vars"])
    variables = {str(name): node.text for name, node in own.items() if node.text}
    config = expanded(config, _VARIABLE, variables | variables_beside(reading))
    agents = config["agents"]
    entries = [*agents["entries"].items(), *((one["id"].at, one) for one in agents["list"])]
    defaults, listed = agents["defaults"], _listed_models(config)
    uses = [
        (name, reference, agent)
        for name, agent in entries
        for reference in _references(agent, defaults)
    ]
    taken = {reference for _, reference, agent in uses if _has_own_settings(agent)}
    taken -= {reference for _, reference, agent in uses if not _has_own_settings(agent)}
    # A model that no agent starts with can still be chosen in a chat.
    models = [*listed, *(key for key, _ in defaults["models"].items())]
    models += [*_references(ABSENT, defaults), *(reference for _, reference, _ in uses)]
    for at, reference, agent in (
        *((one, one, ABSENT) for one in dict.fromkeys(models) if one not in taken),
        *(use for use in uses if _has_own_settings(use[2])),
    ):
        yield from _client(config, at, reference, listed.get(reference, ABSENT), agent, reading)


def _included(node: Node, folder: Path, reading: Reading, seen: list[Path]) -> Node:
    if node.is_list:
        return Node([_included(one, folder, reading, seen) for one in node], node.at)
    if not node.is_mapping:
        return node
    whole = ABSENT
    for name in node[_INCLUDE].texts:
        path = Path(os.path.normpath(folder / name))
        seen.append(path)
        if len(seen) > _MOST_INCLUDES:
            raise Unreadable(name, f"it has over {_MOST_INCLUDES} includes, or they form a circle")
        if (text := reading.use(path)) is None:
            raise Unreadable(name, f"{name}, which it includes, is not in sight")
        whole = _merged(whole, _included(json_tree.document(text), path.parent, reading, seen))
    own = {k: _included(one, folder, reading, seen) for k, one in node.items() if k != _INCLUDE}
    return _merged(whole, Node(own, node.at)) if own or not whole else whole


def _merged(below: Node, above: Node) -> Node:
    """Includes are merged at every depth, and their lists are joined."""
    if below.is_list and above.is_list:
        return Node([*below, *above], above.at)
    if not (below.is_mapping and above.is_mapping):
        return above
    return assigned(below, Node({k: _merged(below[k], one) for k, one in above.items()}, above.at))


def _listed_models(config: Node) -> dict[Text, Node]:
    """By their references. An id that starts with its provider's name is its own reference."""
    listed = {}
    for name, provider in config["models"]["providers"].items():
        for entry in provider["models"]:
            if model := entry["id"].text:
                is_whole = model.lower().startswith(f"{name.lower()}/")
                listed[model if is_whole else model.derive(f"{name}/") + model] = entry
    return listed


def _references(agent: Node, defaults: Node) -> Iterator[Text]:
    """The models that an agent starts with, falls back on or has settings for."""
    models = assigned(defaults["models"], agent["models"])
    aliases = {one["alias"].at.lower(): key for key, one in models.items() if one["alias"]}
    names = [key for key, _ in agent["models"].items()]
    for choice in (
        agent["model"] or defaults["model"],
        *(agent[job]["model"] or defaults[job]["model"] for job in ("heartbeat", "subagents")),
    ):
        names += [*choice.texts, *choice["primary"].texts, *choice["fallbacks"].texts]
    yield from dict.fromkeys(aliases.get(name.lower(), name) for name in names)


def _has_own_settings(agent: Node) -> bool:
    return any(agent[key] for key in ("params", "models", "thinkingDefault"))


def _client(
    config: Node, at: Text, reference: Text, entry: Node, agent: Node, reading: Reading
) -> Iterator[Client]:
    name, model = reference.cut("/")
    provider, defaults = config["models"]["providers"][name], config["agents"]["defaults"]
    url = (entry["baseUrl"] or provider["baseUrl"]).text
    if not (model and (url or name == "vllm")):
        return
    declared = (entry["api"] or provider["api"]).text or Text("openai")
    if declared not in _APIS:
        if not re.search("ollama|google|bedrock|copilot|azure|chatgpt", declared):
            reading.note(declared, f"what OpenClaw sends with the api {declared} is not known")
        return
    api, route = _APIS[declared]
    by_model = [defaults["models"][reference]["params"], agent["models"][reference]["params"]]
    layers = [defaults["params"], *by_model, agent["params"]]
    params = assigned(*layers)
    level = agent["thinkingDefault"] or assigned(*by_model)["thinking"]
    own = _own_fields(name, entry, params, level or defaults["thinkingDefault"], api)
    limits = assigned(provider, entry)  # Old configs have them at the provider.
    yield Client(
        at=at,
        body=_body(params, own) if api == "chat" else own,
        model=entry["id"].text or model,
        url=url,
        api=api,
        route="/messages" if api == "messages" and re.search("/v1/*$", url or "") else route,
        sends_tools=entry["compat"]["supportsTools"].value is not False,
        is_for_vllm="vllm" in name.lower(),
        sets_thinking_itself=api == "messages" and entry["reasoning"].value is True,
        context=context(limits, "contextTokens")
        or context(limits, "contextWindow")
        or (_DEFAULT_CONTEXT if entry else None),
        unsent=list(_unsent(layers, [provider["params"], entry["params"]], api, reference)),
    )


def _own_fields(provider: str, entry: Node, params: Node, level: Node, api: Api) -> Node:
    """What OpenClaw makes of its thinking level, which a session starts with."""
    compat, reasons = entry["compat"], entry["reasoning"].value is True
    style = compat["thinkingFormat"].text
    if not style and provider == "vllm" and (old := params["qwenThinkingFormat"].text):
        style, reasons = old.derive("qwen-chat-template" if "chat" in old else "qwen"), True
    is_qwen = style in ("qwen", "qwen-chat-template")
    is_nemotron = provider == "vllm" and re.search(r"(?i)\bnemotron-3\b", entry["id"].at)
    # Its vllm provider starts these with thinking off.
    usual = "medium" if reasons and not (provider == "vllm" and (is_qwen or is_nemotron)) else "off"
    at = level.at if level else style or entry["id"].at
    effort = level.at.lower() if level else usual
    is_on = reasons and effort not in _OFF
    kept = {"preserve_thinking": True} if provider == "vllm" else {}
    fields: dict[str, object] = {}
    if api == "responses" and is_on:
        fields["reasoning"] = {"effort": effort}
    elif api == "chat" and reasons and style == "qwen":
        fields["enable_thinking"] = is_on
    elif api == "chat" and reasons and is_qwen:
        fields["chat_template_kwargs"] = {"enable_thinking": is_on} | kept
    elif api == "chat" and is_nemotron and not is_on:
        fields["chat_template_kwargs"] = {"enable_thinking": False, "force_nonempty_content": True}
    elif api == "chat" and reasons and compat["supportsReasoningEffort"].value is True:
        fields["reasoning_effort"] = effort if is_on else "none"
    return Node.of(fields, at)


def _body(params: Node, own: Node) -> Node:
    kwargs = params["chat_template_kwargs"] or params["chatTemplateKwargs"]
    return assigned(
        own,
        field("response_format", params["response_format"] or params["responseFormat"]),
        field("chat_template_kwargs", assigned(own["chat_template_kwargs"], kwargs))
        if kwargs.fields
        else ABSENT,
        _extra_body(params),
    )


def _extra_body(params: Node) -> Node:
    return params["extra_body"] or params["extraBody"]


def _unsent(layers: list[Node], of_provider: list[Node], api: Api, model: str) -> Iterator[Unsent]:
    for params in filter(None, of_provider):
        why = "OpenClaw takes no request fields from models.providers"
        yield Unsent(assigned(params, _extra_body(params)), why, _MOVE % model)
    for params in filter(None, layers):
        if api != "chat":
            why = f"OpenClaw adds no fields to requests of the {api} API"
            yield Unsent(assigned(params, _extra_body(params)), why, 'use "openai-completions"')
            continue
        why = "OpenClaw sends only a few of the keys of params as they are"
        flat = picked(params, "skip_special_tokens", "enable_thinking")
        yield Unsent(flat, why, "move it into params.extra_body")
        why = f"The extra_body at {_extra_body(assigned(*layers)).at.place} replaces this one whole"
        yield Unsent(_extra_body(params), why, "repeat it there", is_overridden=True)
