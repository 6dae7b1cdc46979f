"""Clients' configs, each with the requests that its program sends for it.

test_configs.py holds the linter to this table, and test_real_clients.py the real programs.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from dgxlens_lint._collect import collect
from dgxlens_lint._settings import Settings
from dgxlens_lint.address import address_of
from dgxlens_lint.rules import rules

HOST = "http://127.0.0.1:8000"
PATHS = {
    "openclaw": ".openclaw/openclaw.json",
    "opencode": ".config/opencode/opencode.json",
    "codex": ".codex/config.toml",
    "hermes": ".hermes/config.yaml",
    "claude-code": ".claude/settings.json",
    "litellm": "litellm.yaml",
    "continue": ".continue/config.yaml",
}
KWARGS, SKIP = "chat_template_kwargs", "skip_special_tokens"
# The fields that a rule looks at, and top_k to stand for any other.
FIELDS = (KWARGS, SKIP, "enable_thinking", "reasoning_effort", "response_format", "extra_body")
FIELDS += ("chatTemplateKwargs", "top_k")
ON, OFF = {KWARGS: {"enable_thinking": True}}, {KWARGS: {"enable_thinking": False}}
SOUND = ON | {SKIP: False}


class Config(NamedTuple):
    client: str
    main: str | dict
    sends: list[str] | None = None
    """None where only the real program is asked."""
    beside: dict[str, str] = {}  # noqa: RUF012
    runs: tuple = (None,)
    """The agent, profile or model that each run chooses."""

    @property
    def files(self):
        main = self.main if isinstance(self.main, str) else json.dumps(self.main, indent=1)
        path = Path(PATHS[self.client])
        return {str(path): main} | {str(path.parent / n): text for n, text in self.beside.items()}


def request(body=(), model="chat", path="/v1/chat/completions", tools=True):
    """What matters of one, as text that compares."""
    body = dict(body)
    fields = {name: body[name] for name in FIELDS if name in body}
    if effort := (body.get("reasoning") or {}).get("effort"):
        fields["reasoning"] = effort
    if effort := (body.get("output_config") or {}).get("effort"):
        fields["output_config"] = effort
    return json.dumps({"path": path, "model": model, "tools": tools, **fields}, sort_keys=True)


def said_by_lint(folder):
    return {
        request(
            one.body.plain() or {},
            one.model,
            address_of(one.url).path + one.route,
            one.sends_tools,
        )
        for one in collect([str(folder)], Settings()).clients
    }


def openclaw(agents, *models, name="dgx", **provider):
    listed = [{"id": "chat", "name": "Chat"} | one for one in models or [{}]]
    provider = {"baseUrl": f"{HOST}/v1", "apiKey": "key", "models": listed} | provider
    defaults = {"model": f"{name}/{listed[0]['id']}"} | agents.get("defaults", {})
    return {"models": {"providers": {name: provider}}, "agents": agents | {"defaults": defaults}}


def for_model(params, reference="dgx/chat"):
    return {"models": {reference: {"params": params}}}


def with_agent(own, shared=None):
    """One agent with settings of its own, and one that has the model's."""
    shared = for_model({"extra_body": SOUND}) if shared is None else shared
    return openclaw({"defaults": shared, "entries": {"main": {}, "ops": own}})


def qwen(enabled):
    return {KWARGS: {"enable_thinking": enabled, "preserve_thinking": True}}


BOTH = ("main", "ops")
QWEN = {"reasoning": True, "compat": {"thinkingFormat": "qwen-chat-template"}}
OPENCLAW = {
    "an agent turns thinking off": (
        with_agent({"params": {"extra_body": OFF}}),
        [request(SOUND), request(OFF)],
        {},
        BOTH,
    ),
    "an agent's entry for the model does": (
        with_agent(for_model({"extra_body": OFF})),
        [request(SOUND), request(OFF)],
        {},
        BOTH,
    ),
    "an agent's extra_body replaces the model's": (
        with_agent({"params": {"extra_body": {"top_k": 64}}}),
        [request(SOUND), request({"top_k": 64})],
        {},
        BOTH,
    ),
    "an agent's other params leave it alone": (
        with_agent({"params": {"temperature": 0.5, "extraBody": OFF}}),
        [request(SOUND)],
        {},
        BOTH,
    ),
    "an agent's params beat its entry for the model": (
        with_agent({"params": OFF} | for_model(ON), {"params": {"extraBody": {"top_k": 5}}}),
        [request({"top_k": 5}), request(OFF | {"top_k": 5})],
        {},
        BOTH,
    ),
    "params at the provider are ignored": (
        openclaw({}, {"params": {"extra_body": SOUND}}, params={"extra_body": SOUND}),
        [request()],
    ),
    "only some flat params are sent": (
        openclaw({"defaults": for_model(SOUND | {"enable_thinking": True, "top_k": 3})}),
        [request(ON)],
    ),
    "flat params in camel case": (
        openclaw(
            {
                "defaults": for_model(
                    {"chatTemplateKwargs": ON[KWARGS], "responseFormat": {"type": "json_object"}}
                )
            }
        ),
        [request(ON | {"response_format": {"type": "json_object"}})],
    ),
    "extra_body replaces flat kwargs": (
        openclaw({"defaults": for_model(ON | {"extra_body": {KWARGS: {"other": 1}}})}),
        [request({KWARGS: {"other": 1}})],
    ),
    "an agent on another model, by its alias": (
        openclaw(
            {
                "defaults": {"models": {"dgx/org/big": {"alias": "big", "params": ON}}},
                "entries": {"main": {}, "ops": {"model": {"primary": "big"}, "params": OFF}},
            },
            {},
            {"id": "org/big"},
        ),
        [request(), request(OFF, "org/big")],
        {},
        BOTH,
    ),
    "a reasoning model sends no effort": (openclaw({}, {"reasoning": True}), [request()]),
    "unless its server is said to take one": (
        openclaw(
            {"entries": {"main": {}, "ops": {"thinkingDefault": "off"}}},
            {"reasoning": True, "compat": {"supportsReasoningEffort": True}},
        ),
        [request({"reasoning_effort": "medium"}), request({"reasoning_effort": "none"})],
        {},
        BOTH,
    ),
    "the thinking level sets Qwen's switch": (
        openclaw({"entries": {"main": {}, "ops": {"thinkingDefault": "off"}}}, QWEN),
        [request(ON), request(OFF)],
        {},
        BOTH,
    ),
    "params beat the thinking level": (
        openclaw({"defaults": {"thinkingDefault": "high"} | for_model(OFF)}, QWEN),
        [request(OFF)],
    ),
    "the format qwen puts the switch at the top": (
        openclaw(
            {"defaults": for_model({"thinking": "off"})},
            QWEN | {"compat": {"thinkingFormat": "qwen"}},
        ),
        [request({"enable_thinking": False})],
    ),
    "a model without tools": (
        openclaw({}, {"compat": {"supportsTools": False}}),
        [request(tools=False)],
    ),
    "the Responses API takes no extra_body": (
        openclaw(
            {"defaults": for_model({"extra_body": SOUND})},
            {"reasoning": True},
            api="openai-responses",
        ),
        [request({"reasoning": {"effort": "medium"}}, path="/v1/responses")],
    ),
    "nor does the Messages API": (
        openclaw({"defaults": for_model({"extra_body": SOUND})}, {"api": "anthropic-messages"}),
        [request(path="/v1/messages")],
    ),
    "a base URL without /v1": (openclaw({}, baseUrl=HOST), [request(path="/chat/completions")]),
    "includes are merged at every depth": (
        "{$include: ['base.json5'], agents: {defaults: {models: {$include: 'more/models.json'}}}}",
        [request(OFF | {SKIP: False})],
        {
            "base.json5": json.dumps(openclaw({"defaults": for_model({"extra_body": SOUND})})),
            "more/models.json": json.dumps({"dgx/chat": {"params": {"extra_body": OFF}}}),
        },
    ),
    "the provider vllm starts Qwen with thinking off": (
        openclaw({"entries": {"main": {}, "ops": {"thinkingDefault": "low"}}}, QWEN, name="vllm"),
        [request(qwen(False)), request(qwen(True))],
        {},
        BOTH,
    ),
    "and Nemotron too": (
        openclaw({}, {"id": "nemotron-3-super"}, name="vllm"),
        [
            request(
                {KWARGS: {"enable_thinking": False, "force_nonempty_content": True}},
                "nemotron-3-super",
            )
        ],
    ),
}
# OpenClaw reads variables only as it starts, and its doctor migrates old keys.
OPENCLAW_AT_START = {
    "old keys, and variables": (
        openclaw(
            {
                "defaults": for_model({"qwenThinkingFormat": "chat-template"}, "vllm/chat"),
                "list": [
                    {"id": "main", "default": True},
                    {"id": "ops", "params": {"extra_body": {"top_k": 64}}},
                ],
            },
            name="vllm",
            api="openai",
            baseUrl="${DGX}/${PART}/v1",
        )
        | {"env": {"vars": {"DGX": "http://127.0.0.1:9", "PART": "block"}}},
        [
            request(qwen(False), path="/file/block/v1/chat/completions"),
            request(qwen(False) | {"top_k": 64}, path="/file/block/v1/chat/completions"),
        ],
        {".env": f"DGX={HOST}/file\n"},
        BOTH,
    ),
}


def opencode(model, npm="@ai-sdk/openai-compatible", options=(), **rest):
    options = {"baseURL": f"{HOST}/v1", "apiKey": "key", **dict(options)}
    provider = {"npm": npm, "options": options, "models": {"chat": model}}
    return {"model": "dgx/chat", "provider": {"dgx": provider}, **rest}


OPENCODE = {
    "a variant and an agent are merged in": (
        opencode(
            {"options": SOUND, "variants": {"deep": {"reasoningEffort": "high"}}},
            agent={"quick": {"mode": "primary", "options": OFF}, "terse": {SKIP: True}},
        ),
        [
            request(SOUND),
            request(SOUND | {"reasoning_effort": "high"}),
            request(SOUND | OFF),
            request(SOUND | {SKIP: True}),
        ],
        {},
        (None, "--variant=deep", "--agent=quick", "--agent=terse"),
    ),
    "fields at the provider are ignored": (
        opencode({"id": "org/big", "tool_call": False}, options=SOUND | {"extraBody": SOUND}),
        [request(model="org/big")],
    ),
    "extra_body stays wrapped, and reasoning_effort is lost": (
        opencode({"options": {"extra_body": ON, "reasoning_effort": "high"}}),
        [request({"extra_body": ON})],
    ),
    "OpenAI's own package takes the Responses API": (
        opencode({"options": SOUND}, "@ai-sdk/openai"),
        [request(path="/v1/responses")],
    ),
    "Anthropic's takes the Messages API": (
        opencode({"options": SOUND}, "@ai-sdk/anthropic"),
        [request(path="/v1/messages")],
    ),
}

CODEX_MAIN = f"""\
model = "chat"
model_provider = "dgx"
%s
[model_providers.dgx]
name = "DGX"
base_url = "{HOST}/v1"
"""
CODEX = {
    "it adds no fields": (
        CODEX_MAIN % "" + "extra_body = {chat_template_kwargs = {enable_thinking = true}}\n",
        [request(path="/v1/responses")],
    ),
    "a profile is laid over the main file": (
        CODEX_MAIN % 'model_reasoning_effort = "none"',
        [
            request({"reasoning": {"effort": "none"}}, path="/v1/responses"),
            request({"reasoning": {"effort": "high"}}, path="/v1/responses"),
            request({"reasoning": {"effort": "none"}}, "big", "/responses"),
        ],
        {
            "deep.config.toml": 'model_reasoning_effort = "high"\n',
            "big.config.toml": f'model = "big"\nmodel_providers.dgx.base_url = "{HOST}/"\n',
        },
        (None, "deep", "big"),
    ),
    "OpenAI's provider at another address": (
        f'model = "chat"\nopenai_base_url = "{HOST}/v1"\n',
        [request(path="/v1/responses")],
    ),
}
# Today's Codex refuses these, and the linter says so.
OLD_CODEX = {
    "the chat API": Config("codex", CODEX_MAIN % "" + 'wire_api = "chat"\n', [request()]),
    "a profile in the main file": Config(
        "codex",
        CODEX_MAIN % 'profile = "big"' + '[profiles.big]\nmodel = "big"\n',
        [request(model="big", path="/v1/responses")],
    ),
}


def hermes(model=(), **rest):
    usual = {"provider": "custom", "default": "chat", "base_url": f"{HOST}/v1"}
    return "\n".join(
        f"{key}: {json.dumps(value)}"
        for key, value in ({"model": usual | dict(model)} | rest).items()
    )


HERMES = {
    "extra_body at the model is ignored": (hermes({"extra_body": SOUND}), [request()]),
    "a provider at the same address lends its extra_body": (
        hermes(
            custom_providers=[
                {"name": "any", "base_url": f"{HOST}/v1/", "extra_body": OFF},
                {"name": "big", "base_url": f"{HOST}/v1", "model": "big", "extra_body": OFF},
                {"name": "own", "base_url": f"{HOST}/v1", "model": "chat", "extra_body": SOUND},
            ],
            agent={"reasoning_effort": "low", "reasoning_overrides": {"chat": "high"}},
        ),
        [request(SOUND | {"reasoning_effort": "high"})],
    ),
    "a named provider's address beats the model's": (
        hermes(
            {"provider": "custom:dgx"},
            providers={"dgx": {"api": "${DGX}/v1", "extra_body": ON}},
            agent={"reasoning_effort": False},
        ),
        [request(ON | {"reasoning_effort": "none"}, path="/named/v1/chat/completions")],
        {".env": f"DGX={HOST}/named\n"},
    ),
    "old keys at the top": (
        f"model: chat\nprovider: vllm\nbase_url: {HOST}\n",
        [request(path="/chat/completions")],
    ),
}

CLAUDE_CODE = {
    "a tier, and a base URL with /v1": (
        {
            "model": "sonnet",
            "effortLevel": "low",
            "alwaysThinkingEnabled": False,
            "env": {
                "ANTHROPIC_BASE_URL": f"{HOST}/v1",
                "ANTHROPIC_AUTH_TOKEN": "key",
                "ANTHROPIC_DEFAULT_SONNET_MODEL": "chat",
                "CLAUDE_CODE_EXTRA_BODY": json.dumps(OFF),
            },
        },
        [request(OFF | {"output_config": {"effort": "low"}}, path="/v1/v1/messages")],
    ),
}


def litellm(model, base=f"{HOST}/v1", **params):
    params = {"model": model, "api_base": base, "api_key": "key", **params}
    return {"model_list": [{"model_name": "x", "litellm_params": params}]}


LITELLM = {
    "flat fields replace those of extra_body": (
        litellm("hosted_vllm/chat", extra_body={KWARGS: {"other": 1}, SKIP: False}, **ON),
        [request(SOUND, tools=False)],
    ),
    "hosted_vllm without /v1": (
        litellm("hosted_vllm/chat", HOST),
        [request(path="/chat/completions", tools=False)],
    ),
    "hosted_vllm with the whole route": (
        litellm("hosted_vllm/chat", f"{HOST}/v1/chat/completions"),
        [request(tools=False)],
    ),
    "flat fields through openai": (
        litellm("openai/chat", **SOUND),
        [request(SOUND, tools=False)],
    ),
}


def continue_(provider, base):
    model = {"name": "x", "provider": provider, "model": "chat", "apiBase": base, "apiKey": "key"}
    model |= {"capabilities": ["tool_use"], "requestOptions": {"extraBodyProperties": SOUND}}
    return {"name": "Team", "version": "1.0.0", "schema": "v1", "models": [model]}


CONTINUE = {
    "vllm without /v1": (continue_("vllm", HOST), [request(SOUND, path="/chat/completions")]),
}

_TABLES = {
    "openclaw": OPENCLAW | OPENCLAW_AT_START,
    "opencode": OPENCODE,
    "codex": CODEX,
    "hermes": HERMES,
    "claude-code": CLAUDE_CODE,
    "litellm": LITELLM,
    "continue": CONTINUE,
}
CONFIGS = {
    f"{client}: {name}": Config(client, *row)
    for client, table in _TABLES.items()
    for name, row in table.items()
}
_SIGNS = {
    "openclaw": "openai-completions",
    "opencode": "baseURL",
    "hermes": "provider: custom",
    "litellm": "litellm_params",
    "continue": "apiBase",
}


def elsewhere():
    """The clients' configs in the cases and the rules' examples, pointed at HOST."""
    cases = Path(__file__).parents[2] / "cases"
    texts = {str(p.relative_to(cases)): p.read_text() for p in cases.rglob("*") if p.is_file()}
    for rule in rules().values():
        for kind, example in (("fails", rule.fails), ("passes", rule.passes)):
            texts |= {f"{rule.id} {kind} {name}": text for name, text in example.items()}
    return {
        f"{client}: {name}": Config(client, re.sub(r"http://[\w.-]+:\d+", HOST, text))
        for name, text in sorted(texts.items())
        for client, sign in _SIGNS.items()
        if sign in text
    }
