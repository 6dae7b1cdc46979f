"""This release has no parser of that name, so the server does not start.

Names come and go between releases, reasoning and tool parsers have different ones, and some models
bring theirs as a plugin. On a release that has not been measured, a name that may be new is only a
warning.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge.releases import ParserKind, in_spans, parsers_of, releases_with_parser
from dgxlens_lint.rules._advice import to_move, to_set
from dgxlens_lint.rules._fault import Fault, error_if, replace
from dgxlens_lint.rules._setup import PARSER_FLAGS, PLUGIN_FLAGS, Setup
from dgxlens_lint.rules._slips import nearest
from dgxlens_lint.text import Text

_SCRIPT = """\
pip install vllm==0.31.0
vllm serve Qwen/Qwen3-32B --reasoning-parser qwen3 \\
  --enable-auto-tool-choice --tool-call-parser %s
"""
FAILS = _SCRIPT % "qwen3"
PASSES = _SCRIPT % "hermes"


def check(setup: Setup) -> Iterator[Fault]:
    for kind in PARSER_FLAGS:
        name = setup.parser(kind)
        may_have_plugin = setup.arguments[PLUGIN_FLAGS[kind]] or not setup.sees_every_flag
        is_built_in = name in parsers_of(setup.release, kind)
        if name and name.is_known and not (is_built_in or may_have_plugin):
            yield _fault(setup, kind, name)


def _fault(setup: Setup, kind: ParserKind, name: Text) -> Fault:
    family, release = setup.family, setup.release
    known = parsers_of(release, kind)
    suited = [one for one in (family and family.parsers(kind)) or () if one in known]
    near = nearest(name, known)
    others = releases_with_parser(kind, name)
    is_plugin = family is not None and name in family.plugin_parsers
    other_kind: ParserKind = "tool" if kind == "reasoning" else "reasoning"
    message = f"{release} has no {kind} parser named {name}, so it will not start."
    meant = suited[0] if suited else near
    fixes = [to_set(setup, PARSER_FLAGS[kind], meant)] if meant else []
    if is_plugin:
        message += " That name comes from the model's plugin."
        fixes.insert(0, f"add {PLUGIN_FLAGS[kind]} with the plugin's file")
    elif others:
        message += f" It is in vLLM {in_spans('parsers', others)}."
        fixes.append(to_move(setup, others[-1]))
    elif name in parsers_of(release, other_kind):
        message += f" That is a {other_kind} parser's name."
    # A name is not new if a past release had it, or if it is a slip for the model's own parser.
    is_slip = suited and (near == suited[0] or name in parsers_of(release, other_kind))
    is_not_new = is_plugin or others or (is_slip and release.numbers is None)
    is_certain = release.is_measured or is_not_new
    if not is_certain:
        message = f"No measured vLLM has a {kind} parser named {name}. It may be a new one."
    return Fault(
        error_if(is_certain),
        name,
        message,
        ", or ".join(fixes) or f"name a built-in parser, or add {PLUGIN_FLAGS[kind]}",
        replace(name, suited[0]) if suited and is_certain and not (is_plugin or others) else None,
    )
