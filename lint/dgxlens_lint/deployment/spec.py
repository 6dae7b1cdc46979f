"""One vLLM server, as the role's variables describe it.

This is the only place where a setting is declared. `make generated` writes the role's defaults,
its argument specs and their reference page from it.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple

from dgxlens_lint.deployment import _values as read
from dgxlens_lint.deployment._profiles import PROFILES
from dgxlens_lint.deployment._values import AUTO, Auto

DEFAULT_SERVER = "default"


class Setting(NamedTuple):
    read: Callable[[str, Any], Any]
    description: str = ""
    """Empty for those of the wirelog role, which describes its own."""
    is_secret: bool = False


class PlanSetting(Setting):
    """One that the image, the arguments or the client settings are made of."""


class ServerSpec(NamedTuple):
    """A field is the variable `vllm_FIELD`, unless its name begins with `wirelog_`."""

    name: str = DEFAULT_SERVER
    managed: Annotated[
        bool,
        Setting(
            read.boolean,
            "False leaves a hand-started vLLM alone, lints its flags and puts the sidecar in"
            " front.",
        ),
    ] = True
    profile: Annotated[
        str,
        Setting(
            read.one_of(AUTO, *PROFILES),
            "The [kind of host](#profiles). `auto` chooses from the host's facts.",
        ),
    ] = AUTO
    version: Annotated[
        str,
        PlanSetting(
            read.release,
            "The vLLM release. With `vllm_image`, the release inside that image. The default is the"
            " newest that measured clean and is also reported to work on real hardware.",
        ),
    ] = "0.31.0"
    image: Annotated[
        str, PlanSetting(read.name, "`auto` is the official image of that release.")
    ] = AUTO
    model: Annotated[
        str,
        PlanSetting(
            read.name,
            "A Hugging Face id, or an absolute path on the host. `auto` is the profile's. The"
            " parsers follow from the model's name, so keep that in a folder's name.",
        ),
    ] = AUTO
    model_revision: Annotated[
        str | None,
        PlanSetting(
            read.optional_name,
            "A commit or tag of the model on Hugging Face. `auto` is its main branch. The server"
            " keeps to the commit that was first fetched.",
        ),
    ] = AUTO
    model_size_gb: Annotated[
        float | Auto,
        Setting(
            read.gigabytes,
            "The memory that the weights take, for preflight. `auto` is the size of their files.",
        ),
    ] = AUTO
    served_model_name: Annotated[
        str,
        PlanSetting(read.name, "The name that clients ask for. It stays when the model changes."),
    ] = "default"
    reasoning_parser: Annotated[
        str | None,
        PlanSetting(
            read.optional_name, "`auto` follows the model's family; `none` passes no parser."
        ),
    ] = AUTO
    tool_call_parser: Annotated[
        str | None,
        PlanSetting(
            read.optional_name, "`auto` follows the model's family; `none` turns tool calls off."
        ),
    ] = AUTO
    enable_thinking: Annotated[
        bool, PlanSetting(read.boolean, "Goes into the server's defaults and the client settings.")
    ] = True
    skip_special_tokens: Annotated[
        bool,
        PlanSetting(
            read.boolean,
            "Goes into the client settings and, from vLLM 0.33.0, the server's defaults.",
        ),
    ] = False
    chat_template: Annotated[
        str | None,
        PlanSetting(
            read.optional_name,
            "`auto` is the family's template if the image holds it, else the model's own; `none` is"
            " the model's own. An absolute path outside `/vllm-workspace` is a file on the host.",
        ),
    ] = AUTO
    gpus: Annotated[
        tuple[int, ...] | Literal["all"],
        PlanSetting(
            read.gpus, "The GPUs that vLLM may use, by `nvidia-smi`'s numbers, such as `[0, 1]`."
        ),
    ] = "all"
    gpu_memory_utilization: Annotated[
        float | Auto | None,
        PlanSetting(read.share, "vLLM's share of the GPU's memory. `auto` is the profile's."),
    ] = AUTO
    tensor_parallel_size: Annotated[
        int | Auto,
        PlanSetting(
            read.count,
            "`auto` is the fewest GPUs that hold the model with room to spare, or all if its size"
            " is not known.",
        ),
    ] = AUTO
    max_model_len: Annotated[
        str | None, PlanSetting(read.optional_name, "`auto` is the longest context that fits.")
    ] = AUTO
    port: Annotated[
        int,
        PlanSetting(
            read.port,
            "vLLM's port, on loopback. A rollback does not restore it, so change it in a deploy of"
            " its own.",
        ),
    ] = 8000
    extra_args: Annotated[
        tuple[str, ...],
        PlanSetting(
            read.arguments,
            "More arguments for `vllm serve`, as a list or one string. They come last and are"
            " linted with the rest. A flag that the sidecar or the client settings rely on, such"
            " as `--port` or `--api-key`, is refused, with the variable to use instead.",
        ),
    ] = ()
    environment: Annotated[
        Mapping[str, str],
        Setting(
            read.environment,
            "More environment variables for vLLM. They are treated as secrets.",
            is_secret=True,
        ),
    ] = MappingProxyType({})
    start_timeout: Annotated[
        int, Setting(read.seconds, "Seconds to wait for the model to load.")
    ] = 2700
    verify: Annotated[
        str,
        Setting(
            read.one_of("enforce", "report"),
            "`enforce` [takes a bad deploy back](../upgrade.md); `report` leaves it in place,"
            " as when you reproduce a fault on purpose.",
        ),
    ] = "enforce"
    rehearse: Annotated[
        str,
        Setting(
            read.enforcement,
            "`enforce` takes back a deploy that [does worse on the recorded"
            " traffic](../upgrade.md); `report` leaves it in place; `off` sends nothing.",
        ),
    ] = "enforce"
    verify_interval: Annotated[
        int,
        Setting(
            read.seconds,
            "Seconds between two verifies on the host's timer, which gives way to real traffic and"
            " rolls nothing back. 0 removes the timer, as for a server that takes no chat.",
        ),
    ] = 3600
    drain_timeout: Annotated[
        int, Setting(read.seconds, "Seconds that open requests get to end before a restart.")
    ] = 300
    redeploy: Annotated[
        bool,
        Setting(
            read.boolean,
            "For one run, after `-e`. True deploys settings that were rolled back by hand.",
        ),
    ] = False
    take_over: Annotated[
        str,
        Setting(
            read.text,
            "The name of a hand-started container on `vllm_port`. The deploy replaces it, and keeps"
            " it, stopped, as the rollback target. One that was started with `--rm` is refused."
            " Stop any unit of your own that would restart it.",
        ),
    ] = ""
    lint_waivers: Annotated[
        tuple[Any, ...],
        Setting(read.entries, "Rules that the gate lets pass, each as `{rule: ID, reason: TEXT}`."),
    ] = ()
    client_configs: Annotated[
        tuple[str, ...],
        Setting(
            read.entries,
            "Your clients' config files on the controller, to lint against this server.",
        ),
    ] = ()

    wirelog_port: Annotated[int, Setting(read.port)] = 8001
    wirelog_admin_port: Annotated[int, Setting(read.port)] = 8002
    wirelog_upstream_key: Annotated[str, Setting(read.text, is_secret=True)] = ""

    @classmethod
    def parse(cls, variables: Mapping[str, Any]) -> "ServerSpec":
        """Variables that are not given take their defaults. Raises VariableError."""
        fields = {
            field_of(variable): setting.read(variable, variables[variable])
            for variable, setting in SETTINGS.items()
            if variable in variables
        }
        return cls(name=variables.get("name", DEFAULT_SERVER), **fields)


def field_of(variable: str) -> str:
    return variable.removeprefix("vllm_")


def default_of(variable: str) -> Any:
    """As it is written in YAML."""
    value = ServerSpec._field_defaults[field_of(variable)]
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, tuple) else value


SETTINGS: Mapping[str, Setting] = {
    field if field.startswith("wirelog_") else f"vllm_{field}": hint.__metadata__[0]
    for field, hint in ServerSpec.__annotations__.items()
    if field != "name"
}
"""By the variable's name. An entry of `vllm_instances` may set each."""

DEFAULTS = {
    name: default_of(name) for name, one in SETTINGS.items() if isinstance(one, PlanSetting)
}
"""Of the variables that a plan is made of."""
