"""Write the flags and parsers of whichever vLLM is importable, as JSON: probe_flags.py FILE

It runs in vLLM's environment. What a flag accepts is found by handing its converter samples.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

SPECIAL_WORDS = ("", "None", "auto")


def vllm_parser() -> Any:
    """The parser of the `vllm` command, with `serve` on it."""
    os.environ.update(VLLM_NO_USAGE_STATS="1", HF_HUB_OFFLINE="1", VLLM_TARGET_DEVICE="cpu")
    import vllm.platforms

    cpu = "vllm.platforms.cpu.CpuPlatform"
    vllm.platforms.resolve_current_platform_cls_qualname = lambda: cpu
    from vllm.platforms.cpu import CpuPlatform

    vllm.platforms.current_platform.__class__ = CpuPlatform  # Some releases choose one at import.
    CpuPlatform.import_kernels = lambda *_: None  # Parsing needs none.
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser(prog="vllm")
    ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))
    return parser


def flags() -> list[dict[str, Any]]:
    serve = vllm_parser()._subparsers._group_actions[0].choices["serve"]
    names: dict[argparse.Action, list[str]] = {}
    for name, action in serve._option_string_actions.items():
        names.setdefault(action, []).append(name)
    return [describe(action, spellings) for action, spellings in names.items()]


def describe(action: argparse.Action, spellings: list[str]) -> dict[str, Any]:
    if action.nargs == 0:
        negations = [name for name in spellings if negates(action, name)]
        flag = {"names": [name for name in spellings if name not in negations], "takes": "nothing"}
        return flag | ({"negations": negations} if negations else {})
    flag = {"names": spellings, "takes": kind_of_value(action)}
    if action.nargs:
        flag["values"] = action.nargs
    if action.choices:
        flag["choices"] = sorted(str(choice) for choice in action.choices)
    elif flag["takes"] != "text" and (also := [w for w in SPECIAL_WORDS if accepts(action, w)]):
        flag["also"] = also
    return flag


def negates(action: argparse.Action, name: str) -> bool:
    if not isinstance(action, argparse.BooleanOptionalAction):
        return False
    result = argparse.Namespace()
    action(argparse.ArgumentParser(), result, None, name)
    return getattr(result, action.dest, None) is False


def kind_of_value(action: argparse.Action) -> str:
    if action.choices:
        return "text"
    if accepts(action, "word"):
        return "text" if accepts(action, "{word}") else "text or JSON"
    for sample, kind in (("{}", "JSON"), ("1k", "size"), ("0.5", "number"), ("7", "integer")):
        if accepts(action, sample):
            return kind
    return "JSON"  # An object with required keys.


def accepts(action: Any, sample: str) -> bool:
    try:
        (action.type or str)(sample)
    except Exception:  # Converters raise whatever they like.
        return False
    return True


def parsers() -> dict[str, dict[str, str]]:
    """Each parser's name and its class, which tells aliases apart from other parsers."""
    from vllm.reasoning import ReasoningParserManager

    try:
        from vllm.tool_parsers import ToolParserManager
    except ImportError:  # Before 0.13.0.
        from vllm.entrypoints.openai.tool_parsers import ToolParserManager

    managers = {"reasoning": ReasoningParserManager, "tool": ToolParserManager}
    return {
        kind: {name: class_name for name, (_, class_name) in sorted(manager.lazy_parsers.items())}
        for kind, manager in managers.items()
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({"flags": flags(), "parsers": parsers()}))
