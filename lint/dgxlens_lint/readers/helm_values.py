"""Helm values for vLLM's production stack, turned into the command that its chart builds."""

from collections.abc import Iterator

from dgxlens_lint.readers import process
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import ServerConfig
from dgxlens_lint.syntax.tree import Node
from dgxlens_lint.text import Text

_CONFIG_FLAGS = {
    "maxModelLen": "--max-model-len",
    "dtype": "--dtype",
    "tensorParallelSize": "--tensor-parallel-size",
    "maxNumSeqs": "--max-num-seqs",
    "gpuMemoryUtilization": "--gpu-memory-utilization",
    "runner": "--runner",
    "convert": "--convert",
}
_SPEC_FLAGS = {"toolCallParser": "--tool-call-parser", "chatTemplate": "--chat-template"}


def read(values: Node, reading: Reading) -> Iterator[ServerConfig]:
    for spec in values["servingEngineSpec"]["modelSpec"]:
        if spec["enabled"].value is False or not (model := spec["modelURL"].text):
            continue
        repository, tag = spec["repository"].text, spec["tag"].text
        template = spec["chatTemplateConfigMap"].text
        if template and (name := spec["chatTemplate"].text):
            reading.written[name] = template
        outer = ServerConfig(
            at=spec["name"].text or model,
            image=tag.derive(f"{repository}:{tag}") if repository and tag else repository,
            find_file=reading.find,
        )
        yield from process.serving([model, *_flags(spec)], outer)


def _flags(spec: Node) -> Iterator[Text]:
    if spec["enableTool"].value:
        yield spec.key("enableTool").derive("--enable-auto-tool-choice")
    for holder, flags in ((spec, _SPEC_FLAGS), (spec["vllmConfig"], _CONFIG_FLAGS)):
        for key, flag in flags.items():
            if value := holder[key].text:
                yield from (holder.key(key).derive(flag), value)
    yield from spec["vllmConfig"]["extraArgs"].words
