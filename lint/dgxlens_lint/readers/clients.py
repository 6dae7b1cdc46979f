"""Clients' configs: OpenClaw, opencode, Continue, LiteLLM, and a plain request body."""

from collections.abc import Iterator

from dgxlens_lint.records import Client
from dgxlens_lint.syntax.tree import ABSENT, Node
from dgxlens_lint.text import Text

_VLLM_FIELDS = ("chat_template_kwargs", "skip_special_tokens")
_LITELLM_PROVIDERS = ("hosted_vllm", "openai", "openai_like", "custom_openai")


def read(config: Node) -> Iterator[Client]:
    for reader in (_openclaw, _opencode, _continue, _litellm, _request):
        for client in reader(config):
            uses_vllm_fields = any(field in client.body for field in _VLLM_FIELDS)
            if client.model and (client.model == "AUTODETECT" or "*" in client.model):
                client = client._replace(model=None)  # Continue's and LiteLLM's "any model".
            yield client._replace(is_for_vllm=client.is_for_vllm or uses_vllm_fields)


def _openclaw(config: Node) -> Iterator[Client]:
    providers, defaults = config["models"]["providers"], config["agents"]["defaults"]
    entries = {
        entry["id"].at.derive(f"{name}/") + entry["id"].at: entry
        for name, provider in providers.items()
        for entry in provider["models"]
        if entry["id"].text
    }
    uses = [(reference, ABSENT) for reference in {**entries, **dict(defaults["models"].items())}]
    for agent in config["agents"]["list"]:
        model = agent["model"] or defaults["model"]
        if agent["params"] and (reference := model["primary"].text or model.text):
            uses.append((reference, agent["params"]))
    for reference, own in uses:
        name, model_name = reference.cut("/")
        url, entry = providers[name]["baseUrl"].text, entries.get(reference, ABSENT)
        if not (url or name == "vllm"):
            continue
        params = ABSENT
        for layer in (
            defaults["params"],
            entry["params"],
            defaults["models"][reference]["params"],
            own,
        ):
            params = params.overlaid(layer)
        yield Client(
            at=own.at if own else reference,
            body=_with_extra_body(params, "extra_body", "extraBody"),
            model=model_name,
            url=url,
            sends_tools=entry["compat"]["supportsTools"].value is not False,
            is_for_vllm="vllm" in name.lower(),
            sets_thinking_itself=bool(
                entry["compat"]["thinkingFormat"] or params["qwenThinkingFormat"]
            ),
        )


def _opencode(config: Node) -> Iterator[Client]:
    for name, provider in config["provider"].items():
        for key, model in provider["models"].items() if provider["options"]["baseURL"] else ():
            agents = [
                one for _, one in config["agent"].items() if one["model"].text == f"{name}/{key}"
            ]
            variants = [variant for _, variant in model["variants"].items()]
            for layer in (
                ABSENT,
                *variants,
                *(agent["options"] for agent in agents if agent["options"]),
            ):
                options = model["options"].overlaid(layer)
                effort = Node({Text("reasoning_effort"): options["reasoningEffort"]}, options.at)
                yield Client(
                    at=layer.at if layer else key,
                    body=effort.overlaid(options),
                    model=model["id"].text or key,
                    url=provider["options"]["baseURL"].text,
                    sends_tools=model["tool_call"].value is not False,
                    is_for_vllm="vllm" in name.lower(),
                )


def _continue(config: Node) -> Iterator[Client]:
    for model in config["models"]:
        provider, roles = model["provider"].text, model["roles"].texts
        is_compatible = provider == "vllm" or (provider == "openai" and model["apiBase"])
        if is_compatible and (not roles or {"chat", "edit", "apply"} & set(roles)):
            options = config["requestOptions"].overlaid(model["requestOptions"])
            yield Client(
                at=(model["name"] or model["title"] or model).at,
                body=options["extraBodyProperties"],
                model=model["model"].text,
                url=model["apiBase"].text,
                sends_tools="tool_use" in model["capabilities"].texts,
                is_for_vllm=provider == "vllm",
            )


def _litellm(config: Node) -> Iterator[Client]:
    for entry in config["model_list"] or config["proxy_config"]["model_list"]:
        params = entry["litellm_params"]
        provider, model = params["model"].at.cut("/")
        if declared := params["custom_llm_provider"].text:
            provider, model = declared, model if provider == declared else params["model"].at
        if provider == "hosted_vllm" or (provider in _LITELLM_PROVIDERS and params["api_base"]):
            yield Client(
                at=(entry["model_name"] or entry).at,
                body=_with_extra_body(params, "extra_body"),
                model=model,
                url=params["api_base"].text,
                is_for_vllm=provider == "hosted_vllm",
            )


def _request(body: Node) -> Iterator[Client]:
    is_fragment = (
        any(field in body for field in (*_VLLM_FIELDS, "enable_thinking")) and len(body.value) < 12
    )
    if (body["messages"].is_list and body["model"].text) or is_fragment:
        offers_tools = any(body["tools"]) and body["tool_choice"].text != "none"
        yield Client(body.at, body, body["model"].text, sends_tools=offers_tools)


def _with_extra_body(params: Node, *names: str) -> Node:
    """These clients merge an extra body into the request, over their other fields."""
    body = Node({key: node for key, node in params.items() if key not in names}, params.at)
    for name in names:
        body = body.overlaid(params[name])
    return body
