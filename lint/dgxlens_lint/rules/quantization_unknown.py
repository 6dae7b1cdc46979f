"""This release has no quantization method of that name, so the server does not start.

`nvfp4` and `int4` are names of formats, not of methods, and `bitsandbytes` has left vLLM. A
quantized checkpoint names its own method, so the flag is seldom needed. Some checkpoints also
override whatever it says. It is therefore an error only where the weights are known not to be of
that kind, and no plugin may bring the method.
"""

import re
from collections.abc import Iterator

from dgxlens_lint.findings import Unchecked
from dgxlens_lint.knowledge import sources
from dgxlens_lint.rules._advice import to_remove
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.rules._slips import is_slip

_SCRIPT = "docker run --gpus all vllm/vllm-openai:v0.31.0 Qwen/Qwen3-8B --quantization %s\n"
FAILS = _SCRIPT % "nvfp4"
PASSES = _SCRIPT % "fp8"

_FLAG = "--quantization"
_MAY_OVERRIDE = (
    r"(?i)fp[48]|awq|gptq|int[48]|w\d+a\d+|\d-?bit|modelopt|quant|round|gpt-oss|deepseek-v4|inkling"
)


def check(setup: Setup) -> Iterator[Fault | Unchecked]:
    given, release = setup.arguments.value(_FLAG), setup.release
    if not (given and given.is_known) or "$" in given or given.lower() == "none":
        return
    name = given.lower()
    if sources.has(release, "quantizations", name) is not False:
        return
    is_plain = _has_plain_weights(setup)
    if is_plain is False:
        reason = f"{_FLAG} {given} is no method of {release}, but the checkpoint may override it"
        yield setup.unchecked(given, reason)
        return
    is_as_shipped = setup.image and setup.image.starts_vllm and not setup.server.is_patched
    is_certain = is_as_shipped and release.is_measured and is_plain
    like = [one for one in sources.names_in(release, "quantizations") if is_slip(name, one)]
    others = sources.releases_with("quantizations", name)
    history = f" It is in vLLM {others[0]} to {others[-1]}." if others else ""
    yield Fault(
        error_if(is_certain),
        given,
        f"{release} has no quantization method {given}, so it"
        f" {'will' if is_certain else 'may'} not start.{history}",
        f"did you mean {like[0]}?"
        if len(like) == 1 and not re.search(r"\d", name)
        else f"{to_remove(setup, _FLAG)}, and serve a checkpoint that is already quantized",
    )


def _has_plain_weights(setup: Setup) -> bool | None:
    """Whether its checkpoint names no method that could override the flag."""
    if setup.model_config:
        return not re.search(r"'quantization_config'(?!.*bitsandbytes)", str(setup.model_config))
    names, model = " ".join(setup.model_names), setup.arguments.model or ""
    if re.search(r"(?i)bnb|gguf", names):
        return True
    if re.search(_MAY_OVERRIDE, names):
        return False
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", model)
    return True if re.search(r"(?i)(bf|fp)16", names) or (is_hub_id and setup.family) else None
