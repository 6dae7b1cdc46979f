"""A server's spec and a profile -> the image, arguments and request fields to install."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dgxlens_lint.deployment._profiles import PROFILES, Profile, gpus_for
from dgxlens_lint.deployment._values import AUTO, VariableError
from dgxlens_lint.deployment.spec import DEFAULTS, ServerSpec
from dgxlens_lint.knowledge import Family, family_of
from dgxlens_lint.knowledge.releases import Release
from dgxlens_lint.knowledge.reported import image_named

_SERVER_SETS_SKIP_SINCE = "0.33.0"
_TIMES_REQUESTS_SINCE = "0.25.0"
_RETAINS_SPARSELY_SINCE = "0.29.0"
_RETENTION = "--prefix-cache-retention-interval"
# With thinking off, vLLM's template adds an empty thought that these models' own does not.
_OWN_TEMPLATE = re.compile(r"gemma[-_ ]?4[-_ ]?e[24]b", re.IGNORECASE)

# Flags that the sidecar, the client settings or the gate rely on, and what to do instead.
_RESERVED = {
    "--host": "vLLM stays on loopback, behind the sidecar. Set wirelog_listen_address",
    "--uds": "vLLM stays on loopback, behind the sidecar. Set wirelog_listen_address",
    "--port": "Set vllm_port",
    "--model": "Set vllm_model",
    "--served-model-name": "Set vllm_served_model_name",
    "--config": "The gate cannot lint a file on the host. List its flags in vllm_extra_args",
    "--api-key": "The sidecar checks keys, on every route. Set wirelog_api_keys",
    "--hf-token": "A command line is for all to read. Set vllm_hf_token",
}
_OF_A_CLUSTER = dict.fromkeys(
    ("--nnodes", "--node-rank", "--master-addr", "--master-port", "--headless"),
    "vllm_cluster sets it",
) | dict.fromkeys(
    ("--tensor-parallel-size", "--pipeline-parallel-size"),
    "In a cluster, set vllm_tensor_parallel_size. Below the nodes' number, they form a pipeline",
)
MASTER_PORT = 29501


class Rank(NamedTuple):
    number: int
    nodes: int
    head: str
    """Its address on the link."""


class Plan(NamedTuple):
    profile: str
    image: str
    release: str
    model: str
    served_name: str
    port: int
    memory_share: float | None
    tensor_parallel_size: int
    """In a cluster, this node's part of it."""
    arguments: tuple[str, ...]
    """What follows `vllm serve`."""
    request: Mapping[str, Any]
    """The fields that the client settings add to each request."""
    origins: Mapping[str, str]
    """The role variable behind each flag, each request field, "model", "image" and "release".

    A flag that `vllm_extra_args` repeats is that variable's, as the last one given counts.
    """
    gpus: tuple[int, ...] | None = None
    """None is all."""
    nodes: int = 1


class _Flag(NamedTuple):
    name: str
    value: object
    """None leaves the flag out."""
    origin: str


def plan_for(
    variables: Mapping[str, Any], profile: str, gpus: int = 1, gpu_memory_gb: float | None = None
) -> Plan:
    """For the linter, which may not know the variables that a plan is not made of."""
    given = {name: variables.get(name, default) for name, default in DEFAULTS.items()}
    return plan_of(ServerSpec.parse(given), profile, gpus, gpu_memory_gb)


def plan_of(
    spec: ServerSpec,
    profile: str,
    gpus: int = 1,
    gpu_memory_gb: float | None = None,
    rank: Rank | None = None,
) -> Plan:
    """Decides each `auto`. Raises VariableError."""
    suits, release = PROFILES[profile], spec.version
    image = f"{suits.repository}:v{release}" if spec.image == AUTO else spec.image
    model = suits.model if spec.model == AUTO else spec.model
    family = family_of(model)
    share = spec.gpu_memory_utilization
    if share == AUTO:
        share = suits.memory_share
    parallel = spec.tensor_parallel_size
    if parallel == AUTO and rank:  # Attention heads come in powers of two, as good as always.
        parallel = gpus_for(model, gpus, None) * (rank.nodes if rank.nodes.bit_count() == 1 else 1)
    elif parallel == AUTO:
        parallel = gpus_for(model, gpus, gpu_memory_gb * share if gpu_memory_gb and share else None)
    revision = None if spec.model_revision == AUTO else spec.model_revision
    request = _request(spec, family)
    takes_template = _image_has_templates(image, release, suits) and not _OWN_TEMPLATE.search(model)
    flags = [
        _Flag("--host", "127.0.0.1", "vllm_port"),
        _Flag("--port", spec.port, "vllm_port"),
        _Flag("--revision", revision, "vllm_model_revision"),
        _Flag("--served-model-name", spec.served_model_name, "vllm_served_model_name"),
        _Flag("--gpu-memory-utilization", share, "vllm_gpu_memory_utilization"),
        _Flag("--tensor-parallel-size", parallel, "vllm_tensor_parallel_size"),
        *(_rank_flags(rank, parallel) if rank else ()),
        _Flag("--max-model-len", spec.max_model_len, "vllm_max_model_len"),
        *_parser_flags(spec, family, takes_template),
        *_request_defaults(request, release),
        *_speed_flags(spec, family, image),
    ]
    extra = _checked(spec.extra_args, _RESERVED | (_OF_A_CLUSTER if rank else {}))
    flags += [
        _Flag(name, value, "vllm_model")
        for name, value in suits.flags
        if model == suits.model and name not in _flag_names(extra)
    ]
    return Plan(
        profile=profile,
        image=image,
        release=release,
        model=model,
        served_name=spec.served_model_name,
        port=spec.port,
        memory_share=share,
        tensor_parallel_size=parallel // rank.nodes
        if rank and not parallel % rank.nodes
        else parallel,
        nodes=rank.nodes if rank else 1,
        arguments=(model, *_words(flags), *(family.flags if family else ()), *extra),
        request=request,
        gpus=None if spec.gpus == "all" else spec.gpus,
        origins={
            "model": "vllm_model",
            "release": "vllm_version",
            "image": "vllm_version" if spec.image == AUTO else "vllm_image",
            "chat_template_kwargs": "vllm_enable_thinking",
            "skip_special_tokens": "vllm_skip_special_tokens",
            **{flag.name: flag.origin for flag in flags},
            **dict.fromkeys(_flag_names(extra), "vllm_extra_args"),
        },
    )


def _rank_flags(rank: Rank, parallel: int) -> Iterator[_Flag]:
    stages = rank.nodes if parallel % rank.nodes else None
    yield _Flag("--pipeline-parallel-size", stages, "vllm_tensor_parallel_size")
    yield _Flag("--nnodes", rank.nodes, "vllm_cluster")
    yield _Flag("--node-rank", rank.number, "vllm_cluster")
    yield _Flag("--master-addr", rank.head, "vllm_cluster")
    yield _Flag("--master-port", MASTER_PORT, "vllm_cluster")
    yield _Flag("--headless", True if rank.number else None, "vllm_cluster")


def _request(spec: ServerSpec, family: Family | None) -> dict[str, Any]:
    thinking = spec.enable_thinking
    switch = family.template_kwargs(thinking) if family else {"enable_thinking": thinking}
    skip = {"skip_special_tokens": spec.skip_special_tokens}
    return {"chat_template_kwargs": switch, **skip} if switch else skip


def _parser_flags(spec: ServerSpec, family: Family | None, with_template: bool) -> Iterator[_Flag]:
    usual = {
        "--reasoning-parser": family.reasoning_parser if family else None,
        "--tool-call-parser": family.tool_parser if family else None,
        "--chat-template": family.chat_template if family and with_template else None,
    }
    for name, auto in usual.items():
        field = name.removeprefix("--").replace("-", "_")
        variable, given = f"vllm_{field}", getattr(spec, field)
        value = auto if given == AUTO else given
        yield _Flag(name, value, variable)
        if name == "--tool-call-parser":
            yield _Flag("--enable-auto-tool-choice", True if value else None, variable)


def _request_defaults(request: Mapping[str, Any], release: str) -> Iterator[_Flag]:
    """Have the server assume as much of the client settings as its release can."""
    switch = request.get("chat_template_kwargs")
    yield _Flag("--default-chat-template-kwargs", switch and _json(switch), "vllm_enable_thinking")
    if Release(release).is_from(_SERVER_SETS_SKIP_SINCE):
        skip = _json({"skip_special_tokens": request["skip_special_tokens"]})
        yield _Flag("--override-generation-config", skip, "vllm_skip_special_tokens")


def _speed_flags(spec: ServerSpec, family: Family | None, image: str) -> Iterator[_Flag]:
    """The sidecar explains a slow turn by what the first two make the server tell."""
    yield _Flag("--enable-prompt-tokens-details", True, "vllm_version")
    tagged = image_named(image).release
    if not tagged and spec.image != AUTO and spec.version == DEFAULTS["vllm_version"]:
        return  # nothing says which release that image holds, and an unknown flag stops vLLM
    release, given = Release(tagged or spec.version), _flag_names(spec.extra_args)
    if release.is_from(_TIMES_REQUESTS_SINCE) and "--disable-log-stats" not in given:
        yield _Flag("--enable-per-request-metrics", True, "vllm_version")
    # By default a sliding window resumes far before a change, and OpenClaw makes one every turn.
    # It was measured for Gemma 4's window alone. Unlike a number, None suits any kind of layer.
    is_gemma = family is not None and family.name == "gemma-4"
    if is_gemma and release.is_from(_RETAINS_SPARSELY_SINCE) and _RETENTION not in given:
        yield _Flag(_RETENTION, "None", "vllm_model")


def _image_has_templates(image: str, release: str, suits: Profile) -> bool:
    official = re.search(rf"(^|/){re.escape(suits.repository)}[:@]", image)
    return bool(official) and Release(release).is_from(suits.templates_since)


def _checked(words: Sequence[str], not_allowed: Mapping[str, str]) -> Sequence[str]:
    if words and not words[0].startswith("-"):
        raise VariableError("vllm_extra_args", "must begin with a flag, such as --max-num-seqs.")
    for name in _flag_names(words):
        for reserved, instead in not_allowed.items():
            if len(name) > 2 and reserved.startswith(name):  # vLLM accepts abbreviations
                raise VariableError("vllm_extra_args", f"must not hold {reserved}. {instead}.")
    return words


def _words(flags: list[_Flag]) -> Iterator[str]:
    for name, value, _ in flags:
        if value is not None:
            yield from (name,) if value is True else (name, str(value))


def _flag_names(words: Sequence[str]) -> list[str]:
    return [re.split(r"[=.]", word)[0].replace("_", "-") for word in words if word[:2] == "--"]


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
