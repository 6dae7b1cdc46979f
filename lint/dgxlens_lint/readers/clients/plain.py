"""Configs that state their requests' fields outright: Continue, LiteLLM and a request body."""

from collections.abc import Iterator

from dgxlens_lint.readers.clients import VLLM_FIELDS
from dgxlens_lint.readers.clients._config import assigned, context, expanded
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Client
from dgxlens_lint.syntax.tree import Node

_LITELLM_PROVIDERS = ("hosted_vllm", "openai", "openai_like", "custom_openai")


def read(config: Node, reading: Reading) -> Iterator[Client]:
    yield from _continue(config)
    yield from _litellm(config)
    yield from _request(config)


def _continue(config: Node) -> Iterator[Client]:
    for entry in config["models"]:
        model = expanded(entry, r"\$\{\{(.*?)\}\}", {})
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
                context=context(model["defaultCompletionOptions"], "contextLength")
                or context(model, "contextLength"),
            )


def _litellm(config: Node) -> Iterator[Client]:
    for entry in config["model_list"] or config["proxy_config"]["model_list"]:
        params = expanded(entry["litellm_params"], r"^os\.environ/(.*)", {})
        provider, model = params["model"].at.cut("/")
        if declared := params["custom_llm_provider"].text:
            provider, model = declared, model if provider == declared else params["model"].at
        is_whole = provider == "hosted_vllm" and "chat/completions" in params["api_base"].at
        is_for_chat = entry["model_info"]["mode"].text in (None, "chat")
        if provider == "hosted_vllm" or (provider in _LITELLM_PROVIDERS and params["api_base"]):
            flat = Node({key: one for key, one in params.items() if key != "extra_body"}, params.at)
            yield Client(
                at=(entry["model_name"] or entry).at,
                body=assigned(params["extra_body"], flat),
                model=model,
                url=params["api_base"].text,
                route="/chat/completions" if is_for_chat and not is_whole else "",
                is_for_vllm=provider == "hosted_vllm",
                context=context(entry["model_info"], "max_input_tokens"),
            )


def _request(body: Node) -> Iterator[Client]:
    is_fragment = (
        any(field in body for field in (*VLLM_FIELDS, "enable_thinking")) and len(body.value) < 12
    )
    if (body["messages"].is_list and body["model"].text) or is_fragment:
        offers_tools = any(body["tools"]) and body["tool_choice"].text != "none"
        yield Client(body.at, body, body["model"].text, sends_tools=offers_tools)
