"""What is being verified, and the probes that follow from it, in their order."""

import re
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dgxlens.calling import ModelClient
from dgxlens.errors import UserError
from dgxlens.records import Deployment
from dgxlens.verify import scenarios
from dgxlens.verify.scenarios import BASIC, FURTHER, Json, Scenario
from dgxlens_lint.knowledge import Family, family_of

_MOST_TOKENS = 1024
_LONG_THOUGHT = 4  # times as many, once the model has thought up to the limit
_USUAL_CONTEXT = 2 * _LONG_THOUGHT * _MOST_TOKENS
_NOT_FOR_CHAT = re.compile("embed|rerank|whisper|tts|moderation|dall-e", re.IGNORECASE)
_PROBES_OWN = ("messages", "model", "response_format", "stream", "tool_choice", "tools")
_MODELS_NAMED, _LONGEST_NAME = 10, 200

AT_A_TIME = 6


class Thinking(StrEnum):
    DEPLOYED = "deployed"  # as clients send it, or else as the server defaults
    ON = "on"
    OFF = "off"


class Target(Struct, frozen=True, kw_only=True):
    model: str  # its served name
    path: str = "/v1/chat/completions"
    deployment: Deployment = Deployment()  # its `request` is None if the clients are not known
    context: int = _USUAL_CONTEXT  # tokens
    is_listed: bool = True  # by the server, or by its deployment
    others: tuple[str, ...] = ()  # the server's other models
    limit_field: str = "max_tokens"
    takes_stream_options: bool = True

    def most_tokens(self, *, thinks_long: bool) -> int:
        return max(16, min(_MOST_TOKENS * (_LONG_THOUGHT if thinks_long else 1), self.context // 2))

    def adapted_to(self, refusal: str) -> "Target":
        """Without the field that the refusal names, if the probes can do without it."""
        if "max_completion_tokens" in refusal and self.limit_field == "max_tokens":
            return replace(self, limit_field="max_completion_tokens")
        return replace(self, takes_stream_options=False) if "stream_options" in refusal else self

    @property
    def family(self) -> Family | None:
        return family_of(self.deployment.model or self.model)

    @property
    def hides_thoughts(self) -> bool:
        return (self.deployment.request or {}).get("include_reasoning") is False

    @property
    def has_tool_parser(self) -> bool:
        words = (word.replace("_", "-") for word in self.deployment.arguments or ())
        return any(word.startswith("--tool-call-parser") for word in words)

    def settings(self) -> dict[Thinking, Json]:
        """The request fields of each, less those that come to the same as the deployed ones."""
        sent = self.deployment.request or {}
        sent = {name: value for name, value in sent.items() if name not in _PROBES_OWN}
        others = {
            Thinking.ON: switched(sent, self.family, thinking=True),
            Thinking.OFF: switched(sent, self.family, thinking=False),
        }
        return {Thinking.DEPLOYED: sent} | {k: each for k, each in others.items() if each != sent}


class _Model(Struct):
    id: str
    root: Any = None  # vLLM's name for the weights, where the served name is another
    max_model_len: Any = None


class _Models(Struct):
    data: list[_Model]


class _Version(Struct):
    version: str


_LISTING = _Models | list[_Model]  # some gateways send the bare list


def switched(sent: Json, family: Family | None, *, thinking: bool) -> Json:
    """These request fields, with the family's thinking switch set. Most call it enable_thinking."""
    if family and family.effort_is_the_switch:
        return sent | {"reasoning_effort": "high" if thinking else "none"}
    switch = family.template_kwargs(thinking) if family else {"enable_thinking": thinking}
    given = sent.get("chat_template_kwargs")
    kept = {
        key: value
        for key, value in (given.items() if isinstance(given, dict) else ())
        if not (family and key in family.switches)
    }
    return sent | {"chat_template_kwargs": kept | switch} if switch else sent


def discover(
    caller: ModelClient,
    model: str | None = None,
    request: Json | None = None,
    thinking: bool | None = None,
) -> Target:
    """`request` and `thinking` say what clients send, over what the server's deployment says."""
    if taken := sorted(set(_PROBES_OWN).intersection(request or {})):
        raise UserError(
            f"the probes set {', '.join(taken)} themselves. Leave that out of --request."
        )
    live = caller.server.deployment or Deployment()
    prefix, listed = _list_models(caller, needed=not (model or live.served_name))
    names = [each.id for each in listed]
    name = model or (live.served_name if live.served_name in names else None)
    name = name or min(names, key=_is_not_for_chat, default=live.served_name or "")
    entry = next((each for each in listed if each.id == name), _Model(name))
    weights = entry.root if isinstance(entry.root, str) and family_of(entry.root) else name
    live = replace(live, model=live.model or weights, release=live.release or _release(caller))

    sent = live.request if request is None else (live.request or {}) | request
    if thinking is not None:
        sent = switched(sent or {}, family_of(live.model or name), thinking=thinking)
    return Target(
        model=name,
        path=f"{prefix}/chat/completions",
        deployment=replace(live, request=sent),
        context=entry.max_model_len if type(entry.max_model_len) is int else _USUAL_CONTEXT,
        is_listed=name in (*names, live.served_name),
        others=tuple(other[:_LONGEST_NAME] for other in names if other != name)[:_MODELS_NAMED],
    )


def _is_not_for_chat(name: str) -> bool:
    return bool(_NOT_FOR_CHAT.search(name))


def _list_models(caller: ModelClient, *, needed: bool) -> tuple[str, list[_Model]]:
    """The API's prefix, and the models. Some gateways have their own in place of /v1."""
    url, answers = caller.server.url, []
    for prefix in ("/v1", ""):
        answers.append(response := caller.get(f"{prefix}/models"))
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise key_refused(caller, response.status_code)
        if response.status_code in (httpx.codes.BAD_GATEWAY, httpx.codes.SERVICE_UNAVAILABLE):
            raise UserError(
                f"{url} answers with status {response.status_code}: the model server is starting"
                " or stopped. Try again once it is up."
            )
        with suppress(ValueError, RecursionError):
            listing = msgspec.json.decode(response.content, type=_LISTING)
            models = listing.data if isinstance(listing, _Models) else listing
            if response.is_success and models:
                return prefix, models
    if answers[0].has_redirect_location:  # never followed, as the key would go along
        elsewhere = answers[0].headers["Location"].partition("?")[0][:_LONGEST_NAME]
        raise UserError(f"{url} redirects to {elsewhere!r}. Give the URL of the API itself.")
    if needed:
        raise UserError(
            f"{url}/v1/models lists no model (status {answers[0].status_code}). Check that this is"
            " an OpenAI-compatible server, or name the model with --model."
        )
    return "/v1", []


def key_refused(caller: ModelClient, status: int) -> UserError:
    problem = "refuses this API key" if caller.server.key else "wants an API key"
    return UserError(
        f"{caller.server.url} {problem} (status {status}). Give a valid one in --key-file or"
        " $DGXLENS_API_KEY."
    )


def _release(caller: ModelClient) -> str | None:
    with suppress(UserError, ValueError, RecursionError):
        return msgspec.json.decode(caller.get("/version").content, type=_Version).version[:40]
    return None


class Probe(NamedTuple):
    scenario: Scenario
    thinking: Thinking = Thinking.DEPLOYED
    streamed: bool = False
    copies: int = 1  # sent together, streamed and whole by turns
    advisory: bool = False  # its failure is only a warning

    @property
    def name(self) -> str:
        delivery = "mixed" if self.copies > 1 else "streamed" if self.streamed else "whole"
        return f"{self.scenario.name}/{self.thinking}/{delivery}"

    @property
    def is_essential(self) -> bool:
        return self.thinking is Thinking.DEPLOYED and self.scenario in BASIC

    def bodies(self, target: Target, *, thinks_long: bool = False) -> list[bytes]:
        sent = target.settings()[self.thinking]
        whole = {"model": target.model, **sent, **self.scenario.fields}
        if not sent.keys() & {"max_tokens", "max_completion_tokens"}:
            whole[target.limit_field] = target.most_tokens(thinks_long=thinks_long)
        whole.pop("stream_options", None)
        streamed = whole | {"stream": True}
        if target.takes_stream_options:
            streamed["stream_options"] = {"include_usage": True}
        return [
            msgspec.json.encode(streamed if (copy + self.streamed) % 2 else whole)
            for copy in range(self.copies)
        ]


# These two go first and alone. They show whether the server answers at all, and takes tools.
FIRST = Probe(scenarios.PLAIN, streamed=True)
FIRST_WITH_TOOLS = Probe(scenarios.TOOL_CALL)
# An engine compiles kernels at its first request, its first grammar and its first long prompt.
WARM_UP = (FIRST, Probe(scenarios.JSON_SCHEMA), Probe(scenarios.under_load(scenarios.PLAIN)))


def waves(target: Target, *, takes_tools: bool) -> list[list[Probe]]:
    """All the other probes. What one wave shows of the model is the control for the next."""

    def basic(*, streamed: bool) -> list[Probe]:
        return [
            Probe(scenario, thinking, streamed, advisory=thinking is not Thinking.DEPLOYED)
            for thinking in target.settings()
            for scenario in BASIC
        ]

    further = [Probe(each, streamed=streamed) for each in FURTHER for streamed in (False, True)]
    further.append(Probe(scenarios.REASONING_SENT_BACK, streamed=True, advisory=True))
    further += [Probe(scenarios.TEXT_AND_CALL, streamed=s, advisory=True) for s in (False, True)]
    load = scenarios.under_load(scenarios.TOOL_CALL if takes_tools else scenarios.PLAIN)
    whole = basic(streamed=False)
    control = [
        each for each in whole if each.thinking is Thinking.OFF and each.scenario.wants == "answer"
    ]
    rest = [each for each in whole if each not in control]
    every = [control, rest, basic(streamed=True), further, [Probe(load, copies=AT_A_TIME)]]
    return [
        [
            probe
            for probe in wave
            if probe not in (FIRST, FIRST_WITH_TOOLS)
            and (takes_tools or not probe.scenario.offers_tools)
        ]
        for wave in every
    ]
